#pragma once

#include <string>

#include "graph/graph.h"

namespace loadstone {

struct NodeLabel {
  std::string name;
  std::string op_type;
  std::string description;  // For errors.
  int64_t index = -1;       // For profiles.
};

inline NodeLabel label_of(const Node& node) {
  const bool has_output = !node.outputs.empty() && node.outputs[0] != nullptr;
  return {node.name.empty() && has_output ? node.outputs[0]->name : node.name, node.op_type, to_string(node)};
}

}  // namespace loadstone
