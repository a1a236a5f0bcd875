// What runs one node of a plug-in's: a kernel of its registry, or a group that it has compiled.
#pragma once

#include <unordered_map>

#include "ort_api/plugins/instance.h"
#include "ort_api/plugins/kernel_registry.h"

namespace loadstone::ort_api {

// Puts each constant where kernels want it, once for a session.
class WeightStore {
 public:
  explicit WeightStore(const PluginInstance& plugin) : plugin_(plugin) {}

  ValueHandle handle_of(const ValueDescription& constant, bool on_host);

 private:
  const PluginInstance& plugin_;
  std::unordered_map<const ValueDescription*, Tensor> uploaded_;
};

class PluginKernel {
 public:
  virtual ~PluginKernel() = default;

  // Its constants are where the kernel wants them. One that the kernel has packed is None.
  const KernelInfo& info() const { return info_; }
  // That of a compiled group says only that everything is on the device.
  const KernelDefinition& definition() const { return definition_; }
  virtual void compute(KernelContext& context) const = 0;

 protected:
  PluginKernel(std::shared_ptr<const PluginInstance> plugin, const NodeDescription& node, int64_t version,
               const KernelDefinition& definition, WeightStore& weights);

  std::shared_ptr<const PluginInstance> plugin_;
  KernelDefinition definition_;
  KernelInfo info_;  // The plug-in may keep a pointer to it.
};

std::unique_ptr<PluginKernel> make_registered_kernel(std::shared_ptr<const PluginInstance> plugin,
                                                     const NodeDescription& node, int64_t version,
                                                     const KernelRegistry::Entry& entry, WeightStore& weights);

std::unique_ptr<PluginKernel> make_compiled_kernel(std::shared_ptr<const PluginInstance> plugin,
                                                   const NodeDescription& fused, ComputeInfo& functions,
                                                   WeightStore& weights);

// For messages: node "conv1" (Conv)
std::string name_node(const NodeDescription& node);

}  // namespace loadstone::ort_api
