// What a custom operator may ask about its node.

#include "ort_api/custom/kernels.h"
#include "ort_api/key_values.h"
#include "ort_api/memory.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

const Tensor& attribute_of(const KernelInfo& info, std::string_view name) {
  const auto found = info.node.attributes.find(name);
  if (found == info.node.attributes.end()) fail(ErrorCode::Fail, "the node has no attribute {}.", in_quotes(name));
  return found->second;
}

// Of rank 0 for one value, and of rank 1 for a list.
template <class T>
std::span<const T> attribute_of(const KernelInfo& info, std::string_view name, int64_t rank) {
  const Tensor& tensor = attribute_of(info, name);
  if (tensor.type() != kElementTypeOf<T> || tensor.rank() != rank) {
    fail(ErrorCode::Fail, "the attribute {} is {}, not {} {}.", in_quotes(name), tensor,
         rank == 0 ? "one" : "a list of", kElementTypeOf<T>);
  }
  return tensor.elements<T>();
}

template <class T, Slot One, Slot List>
void add_number_attributes(Table& table) {
  table.add<One>([](const KernelInfo& info, std::string_view name) { return attribute_of<T>(info, name, 0)[0]; });
  table.add<List>([](const KernelInfo& info, std::string_view name, T* buffer, size_t& size) {
    copy_to_buffer(attribute_of<T>(info, name, 1), buffer, size);
  });
}

void add_node_attribute_functions(Table& table) {
  add_number_attributes<float, Slot::KernelInfoGetAttribute_float, Slot::KernelInfoGetAttributeArray_float>(table);
  add_number_attributes<int64_t, Slot::KernelInfoGetAttribute_int64, Slot::KernelInfoGetAttributeArray_int64>(table);
  table.add<Slot::KernelInfoGetAttribute_string>(
      [](const KernelInfo& info, std::string_view name, char* buffer, size_t& size) {
        copy_to_buffer(attribute_of<std::string>(info, name, 0)[0], buffer, size);
      });
  table.add<Slot::KernelInfoGetAttributeArray_string>(
      [](const KernelInfo& info, std::string_view name, Allocator* allocator, char*** copies) {
        const std::span<const std::string> texts = attribute_of<std::string>(info, name, 1);
        if (copies == nullptr) return texts.size();
        *copies = copy_for_client(texts, *detail::non_null(allocator, Slot::KernelInfoGetAttributeArray_string, 2));
        return texts.size();
      });
  table.add<Slot::KernelInfoGetAttribute_tensor>(
      [](const KernelInfo& info, std::string_view name, Allocator& allocator) {
        return make_handle(copy_with(allocator, attribute_of(info, name)));
      });
}

using OperandList = std::vector<CustomNode::Operand> CustomNode::*;

const ValueInfo& operand_at(const std::vector<CustomNode::Operand>& operands, size_t index) {
  check_index(index, operands.size(), "operands");
  return operands[index].info;
}

template <OperandList List, Slot Count, Slot Name, Slot Type>
void add_operand_functions(Table& table) {
  table.add<Count>([](const KernelInfo& info) { return (info.node.*List).size(); });
  table.add<Name>([](const KernelInfo& info, size_t index, char* buffer, size_t& size) {
    copy_to_buffer(operand_at(info.node.*List, index).name, buffer, size);
  });
  table.add<Type>([](const KernelInfo& info, size_t index) {
    auto type = std::make_unique<ValueType>(operand_at(info.node.*List, index).type);
    type->kind = ValueType::Kind::Tensor;
    return type;
  });
}

template <Slot Which, std::string CustomNode::* Text>
void add_node_text(Table& table) {
  table.add<Which>(
      [](const KernelInfo& info, char* buffer, size_t& size) { copy_to_buffer(info.node.*Text, buffer, size); });
}

}  // namespace

void add_kernel_info_functions(Table& table) {
  table.add<Slot::CopyKernelInfo>([](const KernelInfo& info) {
    // A copy must not keep a library loaded, since that library may release it only when it is unloaded.
    auto host = std::make_shared<KernelHost>(*info.host);
    host->libraries.clear();
    return std::make_unique<KernelInfo>(KernelInfo{std::move(host), info.node, info.constants});
  });
  table.release<Slot::ReleaseKernelInfo, KernelInfo>();
  add_node_text<Slot::KernelInfo_GetNodeName, &CustomNode::name>(table);
  add_node_text<Slot::KernelInfo_GetOperatorDomain, &CustomNode::domain>(table);
  add_node_text<Slot::KernelInfo_GetOperatorType, &CustomNode::op_type>(table);
  table.add<Slot::KernelInfo_GetOperatorSinceVersion>([](const KernelInfo& info) { return info.node.opset; });
  add_operand_functions<&CustomNode::inputs, Slot::KernelInfo_GetInputCount, Slot::KernelInfo_GetInputName,
                        Slot::KernelInfo_GetInputTypeInfo>(table);
  add_operand_functions<&CustomNode::outputs, Slot::KernelInfo_GetOutputCount, Slot::KernelInfo_GetOutputName,
                        Slot::KernelInfo_GetOutputTypeInfo>(table);
  table.add<Slot::KernelInfoGetConstantInput_tensor>([](const KernelInfo& info, size_t index, int& is_constant) {
    is_constant = index < info.constants.size() && !info.constants[index].value.is_none();
    return is_constant != 0 ? &info.constants[index] : nullptr;
  });
  table.add<Slot::KernelInfo_GetLogger>([](const KernelInfo& info) { return &info.host->logger; });
  table.add<Slot::KernelInfo_GetConfigEntries>(
      [](const KernelInfo& info) { return std::make_unique<KeyValuePairs>(info.host->configuration); });
  table.add<Slot::KernelInfoGetAllocator>([](const KernelInfo& info, MemoryType type) {
    const KernelProvider* provider = info.host->provider;
    return provider != nullptr && type == MemoryType::Default ? &provider->default_allocator() : &host_allocator();
  });
  table.add<Slot::KernelInfo_GetEp>([](const KernelInfo& info) {
    if (info.host->provider == nullptr) fail(ErrorCode::Fail, "the node is not one of a plug-in's provider.");
    return info.host->provider->handle();
  });
  add_node_attribute_functions(table);
}

}  // namespace loadstone::ort_api
