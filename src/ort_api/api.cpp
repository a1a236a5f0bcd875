#include "ort_api/api.h"

#include "base/format.h"
#include "base/ort_release.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

// A client that is newer than we are finds a function in each of this many further slots of a table.
constexpr size_t kSpareSlots = 128;

Status* lacking(Slot slot) noexcept {
  return make_status(ErrorCode::NotImplemented, "this function of ONNX Runtime is not implemented in Loadstone.",
                     kSlots[index_of(slot)].name);
}

Status* LOADSTONE_SYSTEM_CALL too_new() noexcept {
  return make_status(ErrorCode::NotImplemented,
                     "this function of ONNX Runtime is newer than this release of Loadstone, and is not implemented.");
}

template <size_t... Indices>
void fill_with_refusals(Table& table, std::index_sequence<Indices...>) {
  const Table::Function refusals[] = {
      reinterpret_cast<Table::Function>(&detail::FixedEntry<static_cast<Slot>(Indices), lacking>::function)...};
  for (size_t i = 0; i < kSlotCount; ++i) table.set(static_cast<Slot>(i), refusals[i]);
}

template <size_t First, size_t End>
struct PartOfTable {
  std::array<Table::Function, End - First + kSpareSlots> functions;

  explicit PartOfTable(const Table& table) {
    functions.fill(reinterpret_cast<Table::Function>(&too_new));
    for (size_t i = First; i < End; ++i) functions[i - First] = table[i];
  }
};

struct Tables {
  PartOfTable<0, kFirstCompileSlot> main;
  PartOfTable<kFirstCompileSlot, kFirstDirectMlSlot> compile;
  PartOfTable<kFirstDirectMlSlot, kFirstEditorSlot> directml;
  PartOfTable<kFirstEditorSlot, kFirstPluginSlot> editor;
  PartOfTable<kFirstPluginSlot, kSlotCount> plugin;

  explicit Tables(const Table& table) : main(table), compile(table), directml(table), editor(table), plugin(table) {}
};
static_assert(std::is_trivially_destructible_v<Tables>);

const Tables& tables();

Table fill_table() {
  Table table;
  fill_with_refusals(table, std::make_index_sequence<kSlotCount>());
  for (const auto add : {add_status_functions,        add_environment_functions,
                         add_key_value_functions,     add_memory_functions,
                         add_type_functions,          add_tensor_functions,
                         add_string_functions,        add_container_functions,
                         add_sparse_functions,        add_option_functions,
                         add_provider_functions,      add_device_functions,
                         add_session_functions,       add_metadata_functions,
                         add_run_option_functions,    add_run_functions,
                         add_binding_functions,       add_custom_domain_functions,
                         add_kernel_info_functions,   add_kernel_context_functions,
                         add_attribute_functions,     add_standalone_operator_functions,
                         add_model_part_functions,    add_model_editor_functions,
                         add_assignment_functions,    add_compilation_functions,
                         add_hardware_functions,      add_plugin_registry_functions,
                         add_plugin_memory_functions, add_graph_view_functions,
                         add_schema_functions,        add_kernel_registry_functions,
                         add_claim_functions,         add_selection_functions,
                         add_compiled_model_functions}) {
    add(table);
  }
  table.add<Slot::GetEpApi>([]() -> const void* { return &tables().plugin; });
  table.add<Slot::GetCompileApi>([]() -> const void* { return &tables().compile; });
  table.add<Slot::GetModelEditorApi>([]() -> const void* { return &tables().editor; });
  table.add<Slot::GetBuildInfoString>([]() -> const char* {
    return "Loadstone " LOADSTONE_VERSION ", an independent runtime with the C ABI of ONNX Runtime";
  });
  return table;
}

const Tables& tables() {
  static const Tables filled(fill_table());
  return filled;
}

const void* LOADSTONE_SYSTEM_CALL get_api(uint32_t) noexcept { return main_api(); }
const char* LOADSTONE_SYSTEM_CALL get_version_string() noexcept { return kOrtRelease; }

}  // namespace

void detail::fail_null(Slot slot, size_t argument) {
  fail_argument("{}: argument {} is null, and must not be.", kSlots[index_of(slot)].name, argument + 1);
}

const ApiBase* api_base() noexcept {
  static constexpr ApiBase kBase = {get_api, get_version_string};
  return &kBase;
}

const void* main_api() noexcept { return &tables().main; }
const void* directml_api() noexcept { return &tables().directml; }
const char* product_version() noexcept { return "Loadstone " LOADSTONE_VERSION; }

}  // namespace loadstone::ort_api
