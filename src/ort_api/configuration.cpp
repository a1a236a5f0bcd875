#include "ort_api/configuration.h"

#include <array>
#include <charconv>

#include "base/format.h"
#include "base/platform/path_text.h"
#include "base/strings.h"

namespace loadstone::ort_api {
namespace {

struct ConfigEntry {
  std::string_view key;
  std::string_view value;

  bool is_on() const { return value == "1"; }

  size_t bytes() const {
    uint64_t count = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), count);
    if (error != std::errc() || end != value.data() + value.size())
      fail_argument("{} is {}, but must be a number of bytes.", key, in_quotes(value));
    return static_cast<size_t>(std::min<uint64_t>(count, SIZE_MAX));
  }
};

struct ConfigKey {
  std::string_view pattern;                                  // As for matches().
  void (*apply)(const ConfigEntry&, Configured&) = nullptr;  // Null if the key cannot change a result.
};

template <bool SessionOptions::* Flag>
void turn_on(const ConfigEntry& entry, Configured& to) {
  if (entry.is_on()) to.engine.*Flag = true;
}

void set_value_layout(const ConfigEntry& entry, Configured& to) {
  if (!matches(entry.value, "BNSH|BNHS"))
    fail_argument("{} is {}, but must be BNSH or BNHS.", entry.key, in_quotes(entry.value));
  to.engine.transposed_value_caches = entry.value == "BNHS";
}

void keep_quantization_nodes(const ConfigEntry& entry, Configured& to) {
  if (!entry.is_on()) return;
  for (const char* pass : {"integer-products", "requantize", "low-bit-weights"})
    add_once(to.engine.disabled_passes, pass);
}

void refuse_unless_zero(const ConfigEntry& entry, Configured& /*to*/) {
  if (trim(entry.value, "0.").empty()) return;
  fail(
      ErrorCode::NotImplemented,
      "{} is {}, which changes results in a way that Loadstone does not follow. Unset it, to run the model as written.",
      entry.key, in_quotes(entry.value));
}

// The first row that matches counts. A test holds the table to the keys in Microsoft's headers and library.
constexpr auto kConfigKeys = std::to_array<ConfigKey>({
    // Honoured.
    {"loadstone.bfloat16_products", turn_on<&SessionOptions::bfloat16_products>},
    {"loadstone.memory_limit",
     [](const ConfigEntry& entry, Configured& to) { to.engine.memory_limit = entry.bytes(); }},
    {"optimization.enable_gelu_approximation", turn_on<&SessionOptions::approximate_gelu>},
    {"session.disable_cpu_ep_fallback",
     [](const ConfigEntry& entry, Configured& to) { to.forbids_cpu = entry.is_on(); }},
    {"session.disable_prepacking",
     [](const ConfigEntry& entry, Configured& to) { to.engine.pack_shared_initializers = !entry.is_on(); }},
    {"session.disable_quant_qdq", keep_quantization_nodes},
    {"session.gqa_value_layout", set_value_layout},
    {"session.model_external_initializers_file_folder_path",
     [](const ConfigEntry& entry, Configured& to) {
       to.engine.overrides.external_folder = platform::path_from_text(entry.value);
     }},
    {"session.optimized_model_external_initializers_file_name",
     [](const ConfigEntry& entry, Configured& to) { to.saving.data_file = entry.value; }},
    {"session.optimized_model_external_initializers_min_size_in_bytes",
     [](const ConfigEntry& entry, Configured& to) { to.saving.least_external_bytes = entry.bytes(); }},
    {"session.record_ep_graph_assignment_info", turn_on<&SessionOptions::records_placement>},
    {"session.set_denormal_as_zero", turn_on<&SessionOptions::flush_denormals>},
    {"session.strict_shape_type_inference", turn_on<&SessionOptions::strict_shapes>},

    // Refused: they drop roundings or experts that the model has, wherever ORT's own passes happen to leave them.
    {"optimization.enable_cast_chain_elimination", refuse_unless_zero},
    {"session.enable_quant_qdq_cleanup", refuse_unless_zero},
    {"session.moe.offload.min_expert_weight", refuse_unless_zero},
    {"session.moe.offload.tail_substitution_threshold", refuse_unless_zero},

    // The choice among ORT's kernels. Ours have the precision that the model asks for.
    {"mlas.*"},
    {"session.enable_dq_matmulnbits_fusion"},
    {"session.kernel_dispatch_policy"},
    {"session.qdq_matmulnbits_*"},
    {"session.qdqisint8allowed"},
    {"session.x64quantprecision"},

    // ORT's rewrites that keep results.
    {"optimization.constant_folding_max_output_size_in_bytes"},
    {"optimization.disable_specified_optimizers"},
    {"optimization.enable_memory_probe_recompute_config"},
    {"optimization.memory_optimizer_config"},
    {"optimization.minimal_build_optimizations"},
    {"session.disable_aot_function_inlining"},
    {"session.disable_double_qdq_remover"},
    {"session.disable_qdq_constant_folding"},
    {"session.enable_saved_runtime_optimizations"},
    {"session.graph_optimizations_loop_level"},

    // Threads and memory.
    {"session.dynamic_block_base"},
    {"session.external_data_loader.*"},
    {"session.force_spinning_stop"},
    {"session.inter_op.*"},
    {"session.intra_op.*"},
    {"session.intra_op_thread_affinities"},
    {"session.max_shape_override"},
    {"session.moe.offload.*"},
    {"session.prepack.enable_parallel"},
    {"session.save_external_prepacked_constant_initializers"},
    {"session.strict_workspace_verification"},
    {"session.use_device_allocator_for_initializers"},
    {"session.use_env_allocators"},
    {"session.use_*_directly"},
    {"session.use_memory_mapped_ort_model"},
    {"session.use_ort_model_bytes_for_initializers"},

    // Which models load. A model's format is told from its content, and we have limits of our own.
    {"session.allow_released_opsets_only"},
    {"session.function_expansion_*_limit"},
    {"session.load_model_format"},
    {"session.save_model_format"},

    // Placement, and what plug-ins compile. Those read their keys themselves.
    {"ep.*"},
    {"session.compile_only"},
    {"session.disable_model_compile"},
    {"session.fail_on_suboptimal_compiled_model"},
    {"session.*layer_assignment*"},
    {"session.node_partition_config_file"},
    {"session.resource_cuda_partitioning_settings"},

    // Reports.
    {"session.collect_node_memory_stats_to_file"},
    {"session.debug_layout_transformation"},
    {"session.*moe_expert_*"},

    // ORT reads these only from a model package. Options have their own functions for them.
    {"session.enable_cpu_mem_arena"},
    {"session.enable_mem_pattern"},
    {"session.enable_profiling"},
    {"session.execution_mode"},
    {"session.graph_optimization_level"},
    {"session.*_op_num_threads"},
    {"session.log_*"},
    {"session.optimized_model_filepath"},
    {"session.use_deterministic_compute"},
    {"session.use_per_session_threads"},

    // A run's keys. A run is complete when it returns, and replays nothing that it has captured.
    {"disable_synchronize_execution_providers"},
    {"gpu_graph_id"},
    {"memory.enable_memory_arena_shrinkage"},
    {"qnn.*"},
});

}  // namespace

void apply_configuration(const Settings& entries, Configured& configured) {
  for (const auto& [key, value] : entries) {
    const ConfigEntry entry = {key, value};
    const auto known =
        std::ranges::find_if(kConfigKeys, [&](const ConfigKey& row) { return matches(entry.key, row.pattern); });
    if (known != kConfigKeys.end() && known->apply != nullptr) known->apply(entry, configured);
  }
  const SessionOptions& engine = configured.engine;
  if (!configured.saving.path.empty() && (engine.transposed_value_caches || engine.approximate_gelu)) {
    fail(ErrorCode::NotImplemented,
         "a saved model keeps its nodes, so it would not follow {}. Unset that, or the path of the optimized model.",
         engine.approximate_gelu ? "optimization.enable_gelu_approximation" : "session.gqa_value_layout");
  }
}

}  // namespace loadstone::ort_api
