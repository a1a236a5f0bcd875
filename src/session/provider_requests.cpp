#include "session/provider_requests.h"

#include "base/platform/process.h"
#include "base/strings.h"
#include "loadstone/log.h"
#include "session/custom_provider_adapter.h"

namespace loadstone {

ProviderRequests::ProviderRequests(const SessionOptions& options) : options_(options) {
  using Kind = ProviderRegistry::Entry::Kind;
  const ProviderRegistry& registry =
      options.provider_registry != nullptr ? *options.provider_registry : built_in_providers();
  stream_ = first_stream(registry);
  for (const std::string& name : options.providers) {
    if (const auto custom = options.custom_providers.find(name); custom != options.custom_providers.end()) {
      open_custom(custom->second());
      continue;
    }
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

void ProviderRequests::open_custom(std::shared_ptr<CustomProvider> custom) {
  if (!custom) return;
  const auto adapter = std::make_shared<CustomProviderAdapter>(std::move(custom));
  const auto is_alike = [&](const Candidate& earlier) { return earlier.provider->name() == adapter->name(); };
  if (std::ranges::any_of(opened_, is_alike)) return;
  asks_for_device_ = asks_for_device_ || adapter->device();
  opened_.push_back({adapter, true});
}

// Several names may come to one provider, which then serves the first of them.
void ProviderRequests::open(const ProviderRegistry& registry, const ProviderRegistry::Entry& entry,
                            const ProviderOptions& given) {
  std::string failures;
  for (const ProviderDefinition* definition : registry.definitions_serving(entry)) {
    if (has(open_definitions_, definition)) return;
    const std::vector<std::string> unknown = check_options(entry, given);
    ProviderRequest request = ProviderRegistry::parse(entry, given);
    if (request.stream == nullptr) request.stream = stream_;
    try {
      opened_.push_back({definition->open(request), request.place_all});
    } catch (const Error& error) {
      if (error.code() == ErrorCode::InvalidArgument) throw;
      failures += message("{}{}", failures.empty() ? "" : ". Also, ", trim(error.what(), "."));
      continue;
    }
    open_definitions_.push_back(definition);
    if (!failures.empty() && !(definition->is_named && definition->is_named(request)))
      fall_back(message("{} cannot be used: {}", in_quotes(entry.full_name()), failures), definition->name);
    for (const std::string& key : unknown)
      warn(message("{} has no option {}, so it has no effect.", entry.full_name(), key));
    return;
  }
  if (first_failure_.empty() && !failures.empty())
    first_failure_ = message("{} needs a GPU, but {}", in_quotes(entry.full_name()), failures);
}

// Programs that ask for TensorRT and then CUDA may give their stream to either.
void* ProviderRequests::first_stream(const ProviderRegistry& registry) const {
  for (const std::string& name : options_.providers) {
    const std::optional<ProviderRegistry::Entry> entry = registry.find(name);
    if (entry && entry->kind == ProviderRegistry::Entry::Kind::Cpu) break;
    const auto given = options_.provider_options.find(name);
    if (!entry || given == options_.provider_options.end() || !entry->takes_option("user_compute_stream")) continue;
    if (void* stream = ProviderRegistry::parse(*entry, given->second).stream) return stream;
  }
  return nullptr;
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
    fall_back(unavailable_.empty()     ? first_failure_
              : first_failure_.empty() ? lack
                                       : message("{}. {}", lack, first_failure_),
              "the CPU",
              idle_options_.empty() ? "" : message(" These options have no effect: {}.", join_words(idle_options_)));
  }
}

void ProviderRequests::note_placement(const Placement& placement) const {
  for (const Candidate& candidate : opened_) {
    if (const std::string slowdown = candidate.provider->slowdown(); !slowdown.empty())
      warn(message("{}. So a plainer and slower kernel takes its place.", slowdown));
    if (const std::string complaint = candidate.provider->complaint(); !complaint.empty())
      return candidate.provider->graph_form() == Provider::GraphForm::AsWritten
                 ? fall_back(complaint, "the next provider")
                 : fall_back(complaint, "the CPU", " That is only for the nodes that would need it.");
  }
  const auto first = std::ranges::find(placement.nodes, NodePlacement::Site::Cpu, &NodePlacement::site);
  if (opened_.empty() || placement.parts > 0 || first == placement.nodes.end()) return;
  fall_back(message("{} runs none of this model's nodes. The first is {} ({}): {}", placement.device,
                    in_quotes(first->name), printable(first->op_type), first->reason),
            "the CPU");
}

void ProviderRequests::fall_back(const std::string& problem, std::string_view instead, std::string_view remark) const {
  if (platform::environment_variable("LOADSTONE_STRICT_PROVIDER") == "1") {
    fail(ErrorCode::ProviderFail, "{0}. LOADSTONE_STRICT_PROVIDER=1 forbids {1} instead. Ask for {1}, or unset it.",
         problem, instead);
  }
  warn(message("{}. So the model runs on {}.{}", problem, instead, remark));
}

void ProviderRequests::warn(const std::string& text) const {
  if (options_.on_warning) {
    options_.on_warning(text);
  } else {
    Logger().write(LogLevel::Warning, text);
  }
}

}  // namespace loadstone
