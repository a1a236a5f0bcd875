// A model's local functions, which the graph reader inlines at each call.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "onnx/attribute_proto.h"

namespace loadstone::onnx {

// The opset version of each domain.
using Opsets = std::map<std::string, int64_t>;

// The key of the standard's default domain, which nodes leave empty.
inline constexpr std::string_view kDefaultDomain = "ai.onnx";
inline std::string opset_key(std::string_view domain) { return std::string(domain.empty() ? kDefaultDomain : domain); }

std::string write_opset(std::string_view domain, int64_t version);
void read_opset(Bytes message, Opsets& opsets);

struct NodeProto {
  std::string op_type;
  std::string domain;  // Empty for the default one.
  std::string overload;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Bytes> attributes;
};

NodeProto read_node(Bytes message);

// Visits a node's attributes without decoding the rest of the node.
void for_each_attribute(Bytes node, FunctionRef<void(Bytes)> visit);

struct Function {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Bytes> defaults;
  std::vector<Bytes> nodes;
  Opsets opsets;
  size_t encoded_bytes = 0;
};

class Functions {
 public:
  void add(Bytes message);
  bool empty() const { return functions_.empty(); }

  // Returns the function that the node calls, or null if it calls none.
  const Function* find(const NodeProto& node) const;

 private:
  std::map<std::tuple<std::string, std::string, std::string>, Function> functions_;  // By domain, name and overload.
};

}  // namespace loadstone::onnx
