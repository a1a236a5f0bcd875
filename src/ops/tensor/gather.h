#pragma once

#include "graph/graph.h"

namespace loadstone {

struct GatherAttributes {
  explicit GatherAttributes(const Node& node) : axis(node.attributes.integer("axis", 0)) {}

  int64_t axis;
};

}  // namespace loadstone
