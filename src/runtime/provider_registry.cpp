#include "runtime/provider_registry.h"

#include <charconv>

#include "base/strings.h"
#include "base/utf8.h"

namespace loadstone {
namespace {

using Entry = ProviderRegistry::Entry;

// ONNX Runtime's providers. The options are listed for those that one of ours serves.
constexpr Entry kOrtProviders[] = {
    {"CPU", Entry::Kind::Cpu},
    {"CUDA", Entry::Kind::Accelerator, true,
     "arena_extend_strategy|cudnn_conv_algo_search|cudnn_conv_use_max_workspace|cudnn_conv1d_pad_to_nc1d|"
     "default_memory_arena_cfg|do_copy_in_default_stream|enable_cuda_graph|enable_skip_layer_norm_strict_mode|fuse_"
     "conv_bias|gpu_external_*|"
     "has_user_compute_stream|prefer_nhwc|sdpa_kernel|tunable_op_*|use_ep_level_unified_stream|use_tf32|"
     "user_compute_stream"},
    {"Tensorrt", Entry::Kind::Accelerator, true, "trt_*|has_user_compute_stream|user_compute_stream"},
    {"NvTensorRTRTX", Entry::Kind::Accelerator, true,
     "nv_*|enable_cuda_graph|has_user_compute_stream|user_aux_stream_array|user_compute_stream|VkExternal*"},
    {"Dml", Entry::Kind::Accelerator, true, "device_filter|disable_*|enable_*|performance_preference"},
    {"ROCM", Entry::Kind::Accelerator, true},
    {"MIGraphX", Entry::Kind::Accelerator, true},
    {"WebGpu", Entry::Kind::Accelerator, true},
    {"CANN", Entry::Kind::Accelerator, true},
    {"CoreML", Entry::Kind::Accelerator},
    {"Js", Entry::Kind::Accelerator},
    {"Nnapi", Entry::Kind::Accelerator},
    {"OpenVINO", Entry::Kind::Accelerator},
    {"QNN", Entry::Kind::Accelerator},
    {"Rknpu", Entry::Kind::Accelerator},
    {"SNPE", Entry::Kind::Accelerator},
    {"VitisAI", Entry::Kind::Accelerator},
    {"VSINPU", Entry::Kind::Accelerator},
    {"WebNN", Entry::Kind::Accelerator},
    {"ACL", Entry::Kind::LikeCpu},
    {"ArmNN", Entry::Kind::LikeCpu},
    {"Azure", Entry::Kind::LikeCpu},
    {"Dnnl", Entry::Kind::LikeCpu},
    {"Xnnpack", Entry::Kind::LikeCpu},
};

int64_t count_in(const ProviderOptions& given, const std::string& key) {
  const auto found = given.find(key);
  if (found == given.end()) return 0;
  const std::string_view text = trim(found->second);
  uint64_t count = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (problem != std::errc() || end != text.data() + text.size())
    fail_argument("the provider's option {} is {}, but must be a whole number, from 0.", key, in_quotes(found->second));
  return static_cast<int64_t>(std::min<uint64_t>(count, INT64_MAX));
}

// ONNX Runtime also takes the words.
bool flag_in(const ProviderOptions& given, const std::string& key) {
  const auto found = given.find(key);
  const std::string word = found != given.end() ? lower_case(trim(found->second)) : "false";
  return word == "true" || (word != "false" && count_in(given, key) != 0);
}

}  // namespace

bool ProviderRegistry::Entry::takes_option(std::string_view key) const {
  return matches(key, "device_id|device_name|gpu_mem_limit|place_all") || (!options.empty() && matches(key, options));
}

std::optional<Entry> ProviderRegistry::find(std::string_view name) const {
  constexpr std::string_view kSuffix = "executionprovider";
  std::string wanted = lower_case(name);
  if (wanted.ends_with(kSuffix)) wanted.resize(wanted.size() - kSuffix.size());
  if (wanted == "directml") wanted = "dml";
  for (const Entry& entry : kOrtProviders) {
    if (lower_case(entry.name) == wanted) return entry;
  }
  for (const ProviderDefinition& own : definitions_) {
    if (lower_case(own.name) == wanted) return Entry{own.name, Entry::Kind::Own, true, own.own_options};
  }
  return std::nullopt;
}

std::vector<const ProviderDefinition*> ProviderRegistry::definitions_serving(const Entry& entry) const {
  std::vector<const ProviderDefinition*> serving;
  for (const ProviderDefinition& definition : definitions_) {
    if (definition.name == entry.name || matches(entry.name, definition.serves)) serving.push_back(&definition);
  }
  return serving;
}

ProviderRequest ProviderRegistry::parse(const Entry& entry, const ProviderOptions& options) {
  const int64_t limit = count_in(options, "gpu_mem_limit");
  const auto named = options.find("device_name");
  return {.name = std::string(entry.name),
          .device_id = count_in(options, "device_id"),
          .device_name = named != options.end() ? std::optional(named->second) : std::nullopt,
          .memory_limit = limit > 0 ? limit : INT64_MAX,
          .place_all = count_in(options, "place_all") != 0,
          .allows_tf32 = flag_in(options, "use_tf32"),
          // NOLINTNEXTLINE(performance-no-int-to-ptr): options are texts.
          .stream = reinterpret_cast<void*>(static_cast<uintptr_t>(count_in(options, "user_compute_stream"))),
          .options = options};
}

}  // namespace loadstone
