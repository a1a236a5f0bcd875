// Turns the names and options that callers give into requests, and knows which provider serves each.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "runtime/provider.h"

namespace loadstone {

using ProviderOptions = std::map<std::string, std::string>;

// A caller's request for a provider, with the options that all of them take.
struct ProviderRequest {
  std::string name;  // The short one, such as "CUDA".
  int64_t device_id = 0;
  std::optional<std::string> device_name;
  int64_t memory_limit = INT64_MAX;  // For the weights and workspaces on the device.
  bool place_all = false;            // It takes even the nodes that do not repay their copies.
  bool allows_tf32 = false;          // Products of float32 may round their factors to 11 bits.
  void* stream = nullptr;            // The caller's, for the session's runs.
  ProviderOptions options;           // All, as they were given.
};

struct ProviderDefinition {
  std::string name;         // The short one.
  std::string serves;       // A pattern, as for matches(), of ONNX Runtime's providers that it stands in for.
  std::string own_options;  // A pattern of those beside ProviderRequest's.
  // Throws ErrorCode::ProviderFail with the reason if it cannot serve the request. Other errors are the caller's fault.
  std::function<std::shared_ptr<const Provider>(const ProviderRequest&)> open;
  // The device that `open` would use. If there is none, it returns null or throws as `open` does. May be empty.
  std::function<std::shared_ptr<const Device>(const ProviderRequest&)> find_device;
  // Whether a request without options would be served. May be empty, which means yes.
  std::function<bool()> is_available;
  // Whether the user has named one of its devices, and so expects it in another provider's place. May be empty.
  std::function<bool(const ProviderRequest&)> is_named;
};

class ProviderRegistry {
 public:
  // What a name stands for.
  struct Entry {
    enum class Kind {
      Cpu,
      LikeCpu,      // One of ONNX Runtime's that also runs on the CPU, or runs nothing. Nothing is lost without it.
      Accelerator,  // One of its others.
      Own,
    };

    std::string_view name;
    Kind kind;
    bool has_memory = false;   // Whether its values would be on a device.
    std::string_view options;  // A pattern of those beside ProviderRequest's.

    std::string full_name() const { return std::string(name) + "ExecutionProvider"; }
    bool takes_option(std::string_view key) const;
  };

  void add(ProviderDefinition definition) { definitions_.push_back(std::move(definition)); }
  std::span<const ProviderDefinition> definitions() const { return definitions_; }

  // Takes a short or a full name, in any letter case.
  std::optional<Entry> find(std::string_view name) const;
  // In the order of preference.
  std::vector<const ProviderDefinition*> definitions_serving(const Entry& entry) const;

  // Throws if an option has a value that it cannot have.
  static ProviderRequest parse(const Entry& entry, const ProviderOptions& options);

 private:
  std::vector<ProviderDefinition> definitions_;
};

}  // namespace loadstone
