#pragma once

#include <optional>
#include <string>

#include "graph/attributes.h"
#include "onnx/tensor_proto.h"

namespace loadstone::onnx {

// At most one of the last three is set.
struct AttributeProto {
  std::string name;
  std::optional<Attribute> value;
  std::optional<Bytes> graph;
  std::string reference;  // In a function: the caller's attribute that gives the value.
};

AttributeProto read_attribute(Bytes message, Source& source);

// Reads only the attribute's graph and reference, and skips values that are expensive to decode.
AttributeProto read_attribute_links(Bytes message);

std::string write_attribute(std::string_view name, const Attribute& value);
// These take an encoded message.
std::string write_tensor_attribute(std::string_view name, std::string_view tensor);
std::string write_graph_attribute(std::string_view name, std::string_view graph);

}  // namespace loadstone::onnx
