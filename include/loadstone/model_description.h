// A model as a custom provider sees it.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "loadstone/metadata.h"
#include "loadstone/tensor.h"
#include "loadstone/value_type.h"

namespace loadstone {

struct ValueDescription {
  // No other value of the model has its name. Its type is what the file declares, and what is certain beyond that.
  ValueInfo info;
  // Reads an initializer's elements. Empty for any other value.
  std::function<Tensor()> weight;
  bool is_constant = false;  // It is an initializer that no run can override.
  std::optional<ExternalLocation> external;
};

struct AttributeDescription {
  Tensor value;            // A number or a string is a scalar, and a list is a vector.
  bool is_tensor = false;  // The file has it as a tensor.
};

struct NodeDescription;

struct GraphDescription {
  std::string name;
  std::string attribute;  // Of the node that holds it. Empty for the main graph.
  std::vector<const ValueDescription*> inputs;
  std::vector<const ValueDescription*> outputs;
  std::vector<NodeDescription> nodes;  // In an order in which they can run.
};

struct NodeDescription {
  size_t id = 0;  // Unique in the model.
  std::string name;
  std::string domain;  // Empty for the standard's default domain.
  std::string op_type;
  int64_t opset = 0;
  std::vector<const ValueDescription*> inputs;  // Null where an optional one is left out; likewise for outputs.
  std::vector<const ValueDescription*> outputs;
  std::vector<const ValueDescription*> captures;  // What its subgraphs read from the graphs around them.
  std::map<std::string, AttributeDescription> attributes;
  std::vector<GraphDescription> subgraphs;
  std::string provider;  // An earlier one that takes it. Empty if it is free.
};

// The model's functions are written out in place, and its Constant nodes are initializers.
struct ModelDescription {
  std::filesystem::path path;  // Empty if it was given as bytes.
  ModelMetadata metadata;
  GraphDescription graph;
  std::deque<ValueDescription> values;
  size_t node_count = 0;  // Each id is below this.
};

}  // namespace loadstone
