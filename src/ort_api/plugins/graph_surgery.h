// Changes to a plug-in's copy of the model's description.
#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "loadstone/model_description.h"

namespace loadstone::ort_api {

// Its inputs that are present, and its captures.
std::vector<const ValueDescription*> reads_of(const NodeDescription& node);

// Puts the nodes in ONNX Runtime's order, since plug-ins form their groups by it. Returns false if there is a cycle,
// and the order is then arbitrary.
bool sort_as_ort(GraphDescription& graph);

// Takes parts out of one graph, which must outlive it unchanged.
class GraphSlicer {
 public:
  explicit GraphSlicer(const GraphDescription& graph);

  // A graph of the nodes with these ids, in the whole's order. Its inputs are what they read from outside, and its
  // outputs what the rest uses. Throws if an id is not one of the graph's.
  GraphDescription slice(const std::vector<size_t>& ids, bool lists_constants) const;

 private:
  const GraphDescription& graph_;
  std::unordered_map<size_t, size_t> positions_;                    // By id.
  std::unordered_map<const ValueDescription*, size_t> use_counts_;  // Being an output counts as one.
};

}  // namespace loadstone::ort_api
