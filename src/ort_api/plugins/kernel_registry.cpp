#include "ort_api/plugins/kernel_registry.h"

#include "base/strings.h"
#include "ort_api/arguments.h"
#include "ort_api/table.h"
#include "ort_api/types.h"

namespace loadstone::ort_api {
namespace {

// An OrtDataType is the address of one of these.
constexpr auto kDataTypes = [] {
  std::array<ElementType, 64> types{};
  for (size_t i = 0; i < types.size(); ++i) types[i] = static_cast<ElementType>(i);
  return types;
}();

MemoryType memory_type_at(const std::map<size_t, MemoryType>& types, size_t index) {
  const auto found = types.find(index);
  return found != types.end() ? found->second : MemoryType::Default;
}

// The first of the node's operands that has this constraint or name. Null if none is present.
const ValueDescription* operand_of(const NodeDescription& node, const Schema& schema, const std::string& key) {
  for (const auto& [formal, actual] : {std::tie(schema.inputs, node.inputs), std::tie(schema.outputs, node.outputs)}) {
    for (size_t i = 0; i < std::min(formal.size(), actual.size()); ++i) {
      if (actual[i] != nullptr && (formal[i].type == key || formal[i].name == key)) return actual[i];
    }
  }
  return nullptr;
}

// A kernel with no last version serves only the version of the operator that it names, as in ONNX Runtime.
bool serves(const KernelDefinition& kernel, const NodeDescription& node, Schemas& schemas) {
  const int64_t version = schemas.since_version_of(node);
  const bool is_in_range =
      kernel.last_version != INT32_MAX && kernel.first_version <= version && version <= kernel.last_version;
  if (kernel.domain != node.domain || (kernel.first_version != version && !is_in_range)) return false;
  const Schema* schema = schemas.of(node);
  return schema == nullptr || std::ranges::all_of(kernel.types, [&](const auto& constraint) {
           const ValueDescription* operand = operand_of(node, *schema, constraint.first);
           return operand == nullptr || (operand->info.type.kind == ValueType::Kind::Tensor &&
                                         has(constraint.second, operand->info.type.element));
         });
}

template <Slot Set, Slot Get, std::string KernelDefinition::* Text>
void add_definition_text(Table& table) {
  table.add<Set>([](KernelDefinition& kernel, std::string_view text) { kernel.*Text = text; });
  table.add<Get>([](const KernelDefinition& kernel) { return (kernel.*Text).c_str(); });
}

template <Slot Set, Slot Get, std::map<size_t, MemoryType> KernelDefinition::* Types>
void add_definition_memory(Table& table) {
  table.add<Set>([](KernelDefinition& kernel, size_t index, MemoryType type) { (kernel.*Types)[index] = type; });
  table.add<Get>([](const KernelDefinition& kernel, size_t index) { return memory_type_at(kernel.*Types, index); });
}

}  // namespace

bool KernelDefinition::takes_on_host(size_t input) const {
  return memory_type_at(input_memory, input) != MemoryType::Default;
}
bool KernelDefinition::makes_on_host(size_t output) const {
  return memory_type_at(output_memory, output) != MemoryType::Default;
}

const KernelRegistry::Entry* KernelRegistry::find(const NodeDescription& node, Schemas& schemas) const {
  for (auto [next, end] = entries.equal_range(node.op_type); next != end; ++next) {
    if (serves(next->second.definition, node, schemas)) return &next->second;
  }
  return nullptr;
}

void add_kernel_registry_functions(Table& table) {
  using Definition = KernelDefinition;
  table.add<Slot::CreateKernelRegistry>([] { return std::make_unique<KernelRegistry>(); });
  table.release<Slot::ReleaseKernelRegistry, KernelRegistry>();
  table.add<Slot::KernelRegistry_AddKernel>(
      [](KernelRegistry& registry, const Definition& kernel, CreateKernelFunction create, void* state) {
        if (create == nullptr) fail_argument("a kernel needs a function that creates it.");
        registry.entries.emplace(kernel.op_type, KernelRegistry::Entry{kernel, create, state});
      });

  table.add<Slot::CreateKernelDefBuilder>([] { return std::make_unique<Definition>(); });
  table.release<Slot::ReleaseKernelDefBuilder, Definition>();
  table.add<Slot::KernelDefBuilder_Build>(
      [](const Definition& kernel) { return std::make_unique<Definition>(kernel); });
  table.release<Slot::ReleaseKernelDef, Definition>();
  add_definition_text<Slot::KernelDefBuilder_SetOperatorType, Slot::KernelDef_GetOperatorType, &Definition::op_type>(
      table);
  add_definition_text<Slot::KernelDefBuilder_SetDomain, Slot::KernelDef_GetDomain, &Definition::domain>(table);
  add_definition_text<Slot::KernelDefBuilder_SetExecutionProvider, Slot::KernelDef_GetExecutionProvider,
                      &Definition::provider>(table);
  add_definition_memory<Slot::KernelDefBuilder_SetInputMemType, Slot::KernelDef_GetInputMemType,
                        &Definition::input_memory>(table);
  add_definition_memory<Slot::KernelDefBuilder_SetOutputMemType, Slot::KernelDef_GetOutputMemType,
                        &Definition::output_memory>(table);
  table.add<Slot::KernelDefBuilder_SetSinceVersion>([](Definition& kernel, int first, int last) {
    kernel.first_version = first;
    kernel.last_version = last;
  });
  table.add<Slot::KernelDef_GetSinceVersion>([](const Definition& kernel, int& first) {
    first = kernel.first_version;
    return kernel.last_version;
  });

  table.add<Slot::GetTensorDataType>(
      [](int32_t element) { return &kDataTypes[static_cast<size_t>(element_type_from_client(element))]; });
  table.add<Slot::KernelDefBuilder_AddTypeConstraint>(
      [](Definition& kernel, std::string_view name, const ElementType* const* types, size_t count) {
        std::vector<ElementType>& allowed = kernel.types[std::string(name)] = {};
        for (const ElementType* type : pointers_of(types, count, "types")) allowed.push_back(*type);
      });
  table.add<Slot::KernelDefBuilder_AddInputOutputAliases>(
      [](Definition& kernel, const int* inputs, const int* outputs, size_t count) {
        array_of(inputs, count, "inputs");
        array_of(outputs, count, "outputs");
        for (size_t i = 0; i < count; ++i)
          kernel.aliases[static_cast<size_t>(outputs[i])] = static_cast<size_t>(inputs[i]);
      });
  // That only allows us to overwrite an input.
  table.ignore<Slot::KernelDefBuilder_AddInputOutputMutableAliases>();
  table.add<Slot::ReleaseKernelImpl>([](KernelImpl* kernel) {
    if (kernel != nullptr && kernel->release != nullptr) call_client(kernel->release, kernel);
  });
}

}  // namespace loadstone::ort_api
