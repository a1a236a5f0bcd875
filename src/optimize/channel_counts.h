#pragma once

#include <unordered_map>

#include "graph/graph.h"
#include "ops/registry.h"

namespace loadstone {

// The sizes of axis 1 that hold in every run, because weights or declarations decide them. A hint's sizes only held for
// a few stand-in inputs, so a rewrite whose result rests on the number of channels asks here.
class ChannelCounts {
 public:
  ChannelCounts(const Graph& graph, const Registry& registry);

  // -1 if it is not certain.
  int64_t of(const Variable* variable) const;

 private:
  int64_t of_output(const Node& node, const OperatorDefinition& definition) const;
  int64_t of_broadcast(const Node& node) const;
  int64_t of_concat(const Node& node) const;

  std::unordered_map<const Variable*, int64_t> counts_;
};

}  // namespace loadstone
