// Providers that a program adds to a session, such as those of vendors' plug-ins.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loadstone/custom_operator.h"
#include "loadstone/device.h"
#include "loadstone/graph_addition.h"
#include "loadstone/model_description.h"
#include "loadstone/options.h"

namespace loadstone {

// Nodes of one graph that stay together. No path may leave them and come back.
struct NodeGroup {
  std::vector<size_t> nodes;  // Their ids.
  // What stands for them in a compiled model. It names its inputs and outputs as the description does.
  std::optional<NodeDefinition> compiled;
};

struct ProviderClaims {
  std::vector<NodeGroup> groups;
  std::string refusal;                            // A fault for which it takes no nodes, as a clause. Empty if none.
  std::map<std::string, std::string> properties;  // For the metadata of a compiled model.
};

// Groups that run as a unit.
struct ProviderPartition {
  std::vector<size_t> groups;                    // Their places among the claims, in an order in which they can run.
  std::vector<const ValueDescription*> inputs;   // Without constants.
  std::vector<const ValueDescription*> outputs;  // One value may be listed several times.
};

// One run of a partition. An input is on the host, or on the provider's device. All its work must be done on return.
class PartitionCall : public CustomCall {
 public:
  // Whether that output may be left on the provider's device. Otherwise it must be on the host.
  virtual bool may_stay_on_device(int output) const = 0;
  // The caller's, if it is one of the provider's device. Its work comes before the partition's.
  virtual Stream* stream() const = 0;
  virtual void throw_if_cancelled() const = 0;
};

// Any number of threads may call it at once. It reports a failure by throwing an Error.
using PartitionKernel = std::function<void(PartitionCall&)>;

// It serves one session, which calls `claim`, `compile` for each partition, and `finish_loading`. The description is
// valid until then.
class CustomProvider {
 public:
  virtual ~CustomProvider() = default;

  virtual std::string name() const = 0;
  // Where its tensors live. Null for the host.
  virtual std::shared_ptr<const Device> device() const { return nullptr; }
  // Whether norms and activations that the file spells out may come as one node, in ONNX Runtime's domain if need be.
  virtual bool takes_fused_nodes() const { return false; }

  virtual ProviderClaims claim(const ModelDescription& model) = 0;
  virtual PartitionKernel compile(const ProviderPartition& partition) = 0;
  virtual void finish_loading() {}

  // Encloses each run of the session, and must call `run` once.
  virtual void enclose_run(const RunOptions& /*options*/, const std::function<void()>& run) { run(); }
};

}  // namespace loadstone
