#pragma once

#include <deque>

#include "base/function_ref.h"
#include "ort_api/plugins/instance.h"
#include "ort_api/plugins/schemas.h"

namespace loadstone::ort_api {

// Gives a provider that prefers it images with their channels last, as ONNX Runtime does. The nodes that work on
// images move to a domain of their own. The layout is carried through the nodes between them, and Transposes stand
// where it cannot be. A graph's inputs and outputs stay as they are.
class ChannelsLast {
 public:
  // A compiler is taken to run whatever it is given. Kernels are looked up.
  enum class Target : uint8_t { Compiler, Kernels };
  using NodeTest = FunctionRef<bool(const NodeDescription&)>;

  // The nodes that it makes get their ids from `next_id`. It owns the values that it makes.
  ChannelsLast(const PluginInstance& plugin, Schemas& schemas, size_t& next_id);

  bool is_preferred() const { return is_preferred_; }
  // Changes only the nodes that pass the test. Requires is_preferred().
  void apply(GraphDescription& graph, Target target, NodeTest is_taken);

 private:
  class Change;

  const PluginInstance& plugin_;
  Schemas& schemas_;
  size_t& next_id_;
  std::deque<ValueDescription> values_;
  bool is_preferred_ = false;
};

}  // namespace loadstone::ort_api
