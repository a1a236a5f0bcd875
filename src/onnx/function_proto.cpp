#include "onnx/function_proto.h"

#include "base/format.h"
#include "onnx/fields.h"

namespace loadstone::onnx {
namespace {

enum FunctionField : uint32_t {
  kFunctionName = 1,
  kFunctionInput = 4,
  kFunctionOutput = 5,
  kFunctionNode = 7,
  kFunctionOpset = 9,
  kFunctionDomain = 10,
  kFunctionDefault = 11,
  kFunctionOverload = 13,
};

std::string_view domain_of(const Field& field) { return field.text() == kDefaultDomain ? "" : field.text(); }

}  // namespace

std::string write_opset(std::string_view domain, int64_t version) {
  std::string message;
  write_bytes_field(message, 1, domain == kDefaultDomain ? "" : domain);
  write_integer_field(message, 2, version);
  return message;
}

void read_opset(Bytes message, Opsets& opsets) {
  std::string domain(kDefaultDomain);
  int64_t version = 0;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1 && !field.text().empty()) domain = field.text();
    if (field.number() == 2) version = field.integer();
  });
  opsets[domain] = version;
}

NodeProto read_node(Bytes message) {
  NodeProto node;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case kNodeInput: node.inputs.emplace_back(field.text()); break;
      case kNodeOutput: node.outputs.emplace_back(field.text()); break;
      case kNodeName: node.name = field.text(); break;
      case kNodeOpType: node.op_type = field.text(); break;
      case kNodeAttribute: node.attributes.push_back(field.bytes()); break;
      case kNodeDomain: node.domain = domain_of(field); break;
      case kNodeOverload: node.overload = field.text(); break;
      default: break;
    }
  });
  return node;
}

void for_each_attribute(Bytes node, FunctionRef<void(Bytes)> visit) {
  for_each_field(node, [&](const Field& field) {
    if (field.number() == kNodeAttribute) visit(field.bytes());
  });
}

void Functions::add(Bytes message) {
  std::string domain;
  std::string name;
  std::string overload;
  Function function = {.encoded_bytes = message.size()};
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case kFunctionName: name = field.text(); break;
      case kFunctionDomain: domain = domain_of(field); break;
      case kFunctionOverload: overload = field.text(); break;
      case kFunctionInput: function.inputs.emplace_back(field.text()); break;
      case kFunctionOutput: function.outputs.emplace_back(field.text()); break;
      case kFunctionDefault: function.defaults.push_back(field.bytes()); break;
      case kFunctionNode: function.nodes.push_back(field.bytes()); break;
      case kFunctionOpset: read_opset(field.bytes(), function.opsets); break;
      default: break;
    }
  });
  if (!functions_.try_emplace({domain, name, overload}, std::move(function)).second) {
    fail_graph("the function {} is defined twice.", in_quotes(name));
  }
}

const Function* Functions::find(const NodeProto& node) const {
  if (functions_.empty()) return nullptr;
  const auto found = functions_.find({node.domain, node.op_type, node.overload});
  return found != functions_.end() ? &found->second : nullptr;
}

}  // namespace loadstone::onnx
