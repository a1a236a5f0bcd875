#include "session/provider_requests.h"

#include <charconv>

#include "base/format.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "loadstone/inspect.h"
#include "loadstone/log.h"
#include "runtime/cpu/cpu_provider.h"

namespace loadstone {
namespace {

using ProviderOptions = std::map<std::string, std::string>;

// Whether a provider's name, short or long, is one of these short ones.
bool is_one_of(const std::string& name, std::string_view short_names) {
  return matches(replace_all(lower_case(name), "executionprovider", ""), short_names);
}

constexpr std::string_view kNvidiaProviders = "cuda|tensorrt|nvtensorrtrtx";
constexpr std::string_view kOtherGpuProviders = "vulkan|dml|directml";

int64_t count_in(const ProviderOptions& given, const std::string& key, int64_t fallback) {
  const auto found = given.find(key);
  if (found == given.end()) return fallback;
  const std::string_view text = trim(found->second);
  uint64_t count = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (problem != std::errc() || end != text.data() + text.size())
    fail_argument("the provider's option {} is {}, but must be a whole number, from 0.", key, in_quotes(found->second));
  return static_cast<int64_t>(std::min<uint64_t>(count, INT64_MAX));
}

vulkan::ProviderSettings settings_of(const std::string& provider, const ProviderOptions& given) {
  const int64_t limit = count_in(given, "gpu_mem_limit", 0);
  const auto named = given.find("device_name");
  return {{count_in(given, "device_id", 0), is_one_of(provider, kNvidiaProviders),
           named != given.end() ? named->second : platform::environment_variable("LOADSTONE_VULKAN_DEVICE")},
          limit > 0 ? limit : INT64_MAX};
}

std::string without_full_stop(std::string_view text) { return std::string(trim(text, ".")); }

}  // namespace

std::string_view name_of(GpuInfo::Kind kind) {
  return std::array{"discrete", "integrated", "virtual", "software"}[static_cast<size_t>(kind)];
}

std::string_view name_of(NodePlacement::Site site) {
  return std::array{"gpu", "shapes", "cpu"}[static_cast<size_t>(site)];
}

GpuSurvey survey_gpus() { return vulkan::survey(); }

std::vector<std::string> gpu_operators() { return vulkan::operator_names(); }

std::vector<std::string> available_providers() {
  std::vector<std::string> names = {std::string(cpu::kProviderName)};
  if (vulkan::has_device(settings_of("", {}).device)) names.emplace(names.begin(), vulkan::kProviderName);
  return names;
}

ProviderRequests::ProviderRequests(const SessionOptions& options, const Registry& registry, const Optimizer& optimizer,
                                   const Threads& threads)
    : options_(options) {
  std::vector<std::string> unknown;
  std::vector<std::string> unused_options;
  std::string gpu_problem;
  for (const std::string& name : options.providers) {
    // The CPU takes every node, so nothing after it would get one.
    if (is_one_of(name, "cpu") || gpu_) break;
    const auto found = options.provider_options.find(name);
    const ProviderOptions given = found != options.provider_options.end() ? found->second : ProviderOptions();
    for (const auto& [key, value] : given) add_once(unused_options, in_quotes(key));
    if (!is_one_of(name, kNvidiaProviders) && !is_one_of(name, kOtherGpuProviders)) {
      add_once(unknown, in_quotes(name));
      continue;
    }
    const vulkan::ProviderSettings settings = settings_of(name, given);
    if (count_in(given, "place_all", 0) != 0) light_groups_ = LightGroups::ToDevice;
    try {
      gpu_ = vulkan::open_provider(settings, registry, optimizer, threads);
    } catch (const Error& error) {
      if (gpu_problem.empty())
        gpu_problem = message("{} needs a GPU, but {}", in_quotes(name), without_full_stop(error.what()));
    }
  }

  const std::string lack =
      message("{} {} not available in Loadstone", join_words(unknown), unknown.size() == 1 ? "is" : "are");
  if (gpu_) {
    if (!unknown.empty()) warn(message("{}, so the model runs on {}.", lack, gpu_->device()->name()));
  } else if (!unknown.empty() || !gpu_problem.empty()) {
    fall_to_cpu(
        unknown.empty()       ? gpu_problem
        : gpu_problem.empty() ? lack
                              : message("{}. {}", lack, gpu_problem),
        unused_options.empty() ? "" : message(" These options have no effect: {}.", join_words(unused_options)));
  }
}

void ProviderRequests::note_placement(const Placement& placement) {
  if (placement.parts > 0) return;
  gpu_.reset();
  const auto first = std::ranges::find(placement.nodes, NodePlacement::Site::Cpu, &NodePlacement::site);
  if (first == placement.nodes.end()) return;
  fall_to_cpu(message("{} runs none of this model's nodes. The first is {} ({}): {}", placement.device,
                      in_quotes(first->name), printable(first->op_type), first->reason));
}

void ProviderRequests::fall_to_cpu(const std::string& problem, const std::string& remark) const {
  if (platform::environment_variable("LOADSTONE_STRICT_PROVIDER") == "1") {
    fail(ErrorCode::ProviderFail,
         "{}. LOADSTONE_STRICT_PROVIDER=1 forbids the CPU instead. Ask for the CPU, or unset it.", problem);
  }
  warn(message("{}. So the model runs on the CPU.{}", problem, remark));
}

void ProviderRequests::warn(const std::string& text) const {
  if (options_.on_warning) {
    options_.on_warning(text);
  } else {
    Logger().write(LogLevel::Warning, text);
  }
}

}  // namespace loadstone
