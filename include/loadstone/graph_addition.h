// Nodes and weights that a program adds to a model, or builds a whole model from.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "loadstone/tensor.h"
#include "loadstone/value_type.h"

namespace loadstone {

struct NodeDefinition {
  std::string op_type;
  std::string domain;  // Empty for the standard's default domain.
  std::string name;
  std::vector<std::string> inputs;  // An empty name leaves an optional one out; likewise for outputs.
  std::vector<std::string> outputs;
  // Of int64, float32 or strings. A number or a string is a scalar, and a list is a vector.
  std::map<std::string, Tensor> attributes;
};

// Values are joined by name, so the nodes may come before, after or between the model's own.
struct GraphAddition {
  std::map<std::string, int64_t> opsets;  // By domain. The version of one that the model has must be the model's.
  // Unless it is empty, each list replaces the model's.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::map<std::string, Tensor> initializers;  // On the host. They are not needed once the session exists.
  std::vector<NodeDefinition> nodes;
};

}  // namespace loadstone
