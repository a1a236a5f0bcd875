#pragma once

#include "loadstone/custom_provider.h"
#include "ort_api/plugins/node_kernels.h"

namespace loadstone::ort_api {

// Runs a plug-in's kernels in turn, and moves each value to where the next one wants it.
class PluginPartition {
 public:
  using KernelMaker = FunctionRef<std::unique_ptr<PluginKernel>(const NodeDescription&)>;

  // It keeps nothing of the description.
  PluginPartition(std::shared_ptr<const PluginInstance> plugin, const GraphDescription& graph, KernelMaker make_kernel);

  void run(PartitionCall& call) const;

 private:
  class Run;
  static constexpr size_t kNoSlot = SIZE_MAX;

  // Values are numbered, the partition's inputs first. A constant and an operand that is left out have no number.
  struct Step {
    std::string label;
    std::unique_ptr<PluginKernel> kernel;
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
    std::vector<ElementType> output_types;
    std::vector<size_t> last_uses;
  };

  std::shared_ptr<const PluginInstance> plugin_;
  std::vector<Step> steps_;
  size_t input_count_;
  size_t value_count_ = 0;
  std::vector<size_t> outputs_;
};

}  // namespace loadstone::ort_api
