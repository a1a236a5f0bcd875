#include "session/provider_requests.h"

#include "base/platform/process.h"
#include "base/strings.h"
#include "loadstone/log.h"

namespace loadstone {

ProviderRequests::ProviderRequests(const SessionOptions& options) : options_(options) {
  using Kind = ProviderRegistry::Entry::Kind;
  const ProviderRegistry& registry =
      options.provider_registry != nullptr ? *options.provider_registry : built_in_providers();
  for (const std::string& name : options.providers) {
    const std::optional<ProviderRegistry::Entry> entry = registry.find(name);
    if (!entry && !options.skips_unknown_providers)
      fail_argument("{} is not the name of an execution provider. Try \"CPU\", \"CUDA\" or \"Vulkan\".",
                    in_quotes(name));
    // The CPU takes every node, so nothing after it would get one.
    if (entry && entry->kind == Kind::Cpu) break;
    if (entry && entry->kind == Kind::LikeCpu) continue;
    const auto found = options.provider_options.find(name);
    const ProviderOptions given = found != options.provider_options.end() ? found->second : ProviderOptions();
    if (opened_.empty()) {
      for (const auto& [key, value] : given) add_once(idle_options_, in_quotes(key));
      if (!entry || registry.definitions_serving(*entry).empty())
        add_once(unavailable_, in_quotes(entry ? entry->full_name() : name));
    }
    if (!entry) continue;
    asks_for_device_ = asks_for_device_ || entry->has_memory;
    open(registry, *entry, given);
  }
  report_absent_providers();
}

// Several names may come to one provider, which then serves the first of them.
void ProviderRequests::open(const ProviderRegistry& registry, const ProviderRegistry::Entry& entry,
                            const ProviderOptions& given) {
  for (const ProviderDefinition* definition : registry.definitions_serving(entry)) {
    if (has(open_definitions_, definition)) return;
    const std::vector<std::string> unknown = check_options(entry, given);
    const ProviderRequest request = ProviderRegistry::parse(entry, given);
    try {
      opened_.push_back({definition->open(request), request.place_all});
    } catch (const Error& error) {
      if (first_failure_.empty())
        first_failure_ = message("{} needs a GPU, but {}", in_quotes(entry.full_name()), trim(error.what(), "."));
      continue;
    }
    open_definitions_.push_back(definition);
    for (const std::string& key : unknown)
      warn(message("{} has no option {}, so it has no effect.", entry.full_name(), key));
    return;
  }
}

// Returns the unknown ones that only deserve a warning. A later ONNX Runtime may have given its providers more options.
std::vector<std::string> ProviderRequests::check_options(const ProviderRegistry::Entry& entry,
                                                         const ProviderOptions& given) const {
  std::vector<std::string> unknown;
  for (const auto& [key, value] : given) {
    if (!entry.takes_option(key)) unknown.push_back(in_quotes(key));
  }
  if (!unknown.empty() && entry.kind == ProviderRegistry::Entry::Kind::Own &&
      !options_.skips_unknown_provider_options) {
    fail_argument("{} has no option {}. It takes device_id, device_name, gpu_mem_limit{} and place_all.",
                  entry.full_name(), unknown[0],
                  entry.options.empty() ? "" : ", " + replace_all(entry.options, "|", ", "));
  }
  return unknown;
}

void ProviderRequests::report_absent_providers() const {
  const std::string lack =
      message("{} {} not available in Loadstone", join_words(unavailable_), unavailable_.size() == 1 ? "is" : "are");
  if (!opened_.empty()) {
    const Provider& first = *opened_[0].provider;
    if (!unavailable_.empty())
      warn(message("{}, so the model runs on {}.", lack, first.device() ? first.device()->name() : first.name()));
  } else if (!unavailable_.empty() || !first_failure_.empty()) {
    fall_to_cpu(unavailable_.empty()     ? first_failure_
                : first_failure_.empty() ? lack
                                         : message("{}. {}", lack, first_failure_),
                idle_options_.empty() ? "" : message(" These options have no effect: {}.", join_words(idle_options_)));
  }
}

void ProviderRequests::note_placement(const Placement& placement) const {
  const auto first = std::ranges::find(placement.nodes, NodePlacement::Site::Cpu, &NodePlacement::site);
  if (placement.parts > 0 || first == placement.nodes.end()) return;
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
