#pragma once

#include "loadstone/options.h"
#include "runtime/device/provider_list.h"
#include "runtime/provider_registry.h"

namespace loadstone {

// The providers of this build.
const ProviderRegistry& built_in_providers();

// Opens the providers that a session's options ask for. Where another takes the place of one, this warns once, or
// throws under LOADSTONE_STRICT_PROVIDER.
class ProviderRequests {
 public:
  explicit ProviderRequests(const SessionOptions& options);

  // Empty if the CPU runs everything.
  const std::vector<Candidate>& opened() const { return opened_; }
  bool asks_for_device() const { return asks_for_device_; }

  // Says so if none of the providers got a node, or one has a complaint.
  void note_placement(const Placement& placement) const;

 private:
  void open(const ProviderRegistry& registry, const ProviderRegistry::Entry& entry, const ProviderOptions& given);
  void open_custom(std::shared_ptr<CustomProvider> custom);
  void* first_stream(const ProviderRegistry& registry) const;
  std::vector<std::string> check_options(const ProviderRegistry::Entry& entry, const ProviderOptions& given) const;
  void report_absent_providers() const;
  void fall_back(const std::string& problem, std::string_view instead, std::string_view remark = "") const;
  void warn(const std::string& text) const;

  const SessionOptions& options_;
  void* stream_ = nullptr;  // For the requests that give none.
  std::vector<Candidate> opened_;
  std::vector<const ProviderDefinition*> open_definitions_;
  bool asks_for_device_ = false;

  // About the requests before the first that was served.
  std::vector<std::string> unavailable_;
  std::vector<std::string> idle_options_;
  std::string first_failure_;
};

}  // namespace loadstone
