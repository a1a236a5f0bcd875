#include "onnx/graph_writer.h"

#include <unordered_set>

#include "base/format.h"
#include "onnx/attribute_proto.h"
#include "onnx/fields.h"
#include "onnx/function_proto.h"
#include "onnx/type_proto.h"

namespace loadstone::onnx {
namespace {

// The names of one graph's values. The bodies of functions can have brought the same name more than once.
class ValueNames {
 public:
  ValueNames(const Graph& graph, const ValueNames* outer, std::span<Variable* const> captured) : outer_(outer) {
    for (size_t i = 0; i < captured.size(); ++i) names_[graph.captures[i]] = outer->of(captured[i]);
    for (const Port& input : graph.inputs) taken_.insert(names_[input.variable] = input.variable->name);
    for (const Port& output : graph.outputs) add(output.variable);
    for (const Node& node : graph.nodes) {
      for (const Variable* value : node.reads()) add(value);
      for (const Variable* value : node.outputs) add(value);
    }
  }

  std::string of(const Variable* value) const { return value != nullptr ? names_.at(value) : ""; }
  // Those that the graph defines, other than its inputs.
  const std::vector<const Variable*>& values() const { return values_; }

 private:
  bool is_taken(const std::string& name) const {
    return taken_.contains(name) || (outer_ != nullptr && outer_->is_taken(name));
  }

  void add(const Variable* value) {
    if (value == nullptr || names_.contains(value)) return;
    std::string name = value->name;
    while (name.empty() || is_taken(name)) name = message("{}_{}", value->name, ++renamed_);
    taken_.insert(names_[value] = name);
    values_.push_back(value);
  }

  const ValueNames* outer_;
  std::unordered_map<const Variable*, std::string> names_;
  std::unordered_set<std::string> taken_;
  std::vector<const Variable*> values_;
  int64_t renamed_ = 0;
};

class GraphWriter {
 public:
  explicit GraphWriter(ExternalData& external) : external_(external) {}

  std::string graph(const Graph& graph, std::string_view name, const ValueNames* outer,
                    std::span<Variable* const> captured) {
    const ValueNames names(graph, outer, captured);
    std::string message;
    write_bytes_field(message, kGraphName, name);
    std::unordered_set<std::string_view> node_names;
    for (const Node& one : graph.nodes)
      write_bytes_field(message, kGraphNode, node(one, node_names.insert(one.name).second, names));
    for (const auto& [info, value, default_value] : graph.inputs) {
      write_bytes_field(message, kGraphInput, write_value_info(names.of(value), info.type));
      if (default_value) write_bytes_field(message, kGraphInitializer, tensor(names.of(value), default_value));
    }
    for (const Port& output : graph.outputs)
      write_bytes_field(message, kGraphOutput, write_value_info(names.of(output.variable), output.info.type));
    for (const Variable* value : names.values()) {
      if (value->constant) {
        write_bytes_field(message, kGraphInitializer, tensor(names.of(value), value->constant));
      } else if (value->declared && value->output_uses == 0) {
        write_bytes_field(message, kGraphValueInfo, write_value_info(names.of(value), *value->declared));
      }
    }
    return message;
  }

 private:
  std::string tensor(std::string_view name, const ConstantHandle& weight) {
    if (weight->type() == ElementType::String || weight->size() == 0) return write_tensor(name, weight->tensor());
    const Bytes bytes = {static_cast<const std::byte*>(weight->bytes()), weight->byte_size()};
    return write_tensor_in_memory(name, weight->type(), weight->shape(), {bytes, weight}, external_);
  }

  // ONNX Runtime refuses two nodes of one name.
  std::string node(const Node& node, bool keeps_name, const ValueNames& names) {
    std::string message;
    for (const Variable* input : node.inputs) write_bytes_field(message, kNodeInput, names.of(input));
    for (const Variable* output : node.outputs) write_bytes_field(message, kNodeOutput, names.of(output));
    if (keeps_name && !node.name.empty()) write_bytes_field(message, kNodeName, node.name);
    write_bytes_field(message, kNodeOpType, node.op_type);
    if (!node.domain.empty()) write_bytes_field(message, kNodeDomain, node.domain);
    for (const auto& [name, value] : node.attributes.entries()) {
      const auto* weight = std::get_if<ConstantHandle>(&value);
      write_bytes_field(
          message, kNodeAttribute,
          weight != nullptr ? write_tensor_attribute(name, tensor("", *weight)) : write_attribute(name, value));
    }
    std::span<Variable* const> captures = node.captures;
    for (const auto& [name, inner] : node.subgraphs) {
      const std::string body = graph(*inner, name, &names, captures.first(inner->captures.size()));
      write_bytes_field(message, kNodeAttribute, write_graph_attribute(name, body));
      captures = captures.subspan(inner->captures.size());
    }
    return message;
  }

  ExternalData& external_;
};

}  // namespace

bool can_encode(const Model& model) {
  const auto is_sparse = [](const Port& port) { return port.info.type.kind == ValueType::Kind::Sparse; };
  bool is_whole = std::ranges::none_of(model.graph->outputs, is_sparse);
  std::map<std::string, int64_t> opsets = model.metadata.opsets;
  for_each_node(*model.graph, [&](const Node& node) {
    // The reader joins a function's results to its call with an Identity, which is the same in every opset.
    if (!node.is("Identity") && opsets.try_emplace(opset_key(node.domain), node.opset).first->second != node.opset)
      is_whole = false;
    if (node.is("SparseToDenseMatMul", "com.microsoft")) is_whole = false;
    // That is all that is kept of a list of tensors or graphs.
    for (const auto& [name, value] : node.attributes.entries()) {
      const auto* list = std::get_if<std::vector<std::string>>(&value);
      if (list != nullptr && list->empty()) is_whole = false;
    }
  });
  return is_whole;
}

void encode_into(const Model& model, Source& source) {
  // From this version on, an initializer need not be an input.
  constexpr int64_t kLeastIrVersion = 4;
  const ModelMetadata& metadata = model.metadata;
  const auto encoded = std::make_shared<std::string>();
  std::string& message = *encoded;
  write_integer_field(message, kModelIrVersion, std::max(metadata.ir_version, kLeastIrVersion));
  write_bytes_field(message, kModelProducerName, metadata.producer_name);
  write_bytes_field(message, kModelProducerVersion, metadata.producer_version);
  write_bytes_field(message, kModelDomain, metadata.domain);
  write_integer_field(message, kModelVersion, metadata.version);
  write_bytes_field(message, kModelDescription, metadata.description);
  std::string main = GraphWriter(source.external).graph(*model.graph, metadata.graph_name, nullptr, {});
  write_bytes_field(main, kGraphDescription, metadata.graph_description);
  write_bytes_field(message, kModelGraph, main);

  std::map<std::string, int64_t> opsets = metadata.opsets;
  for_each_node(*model.graph, [&](const Node& node) { opsets.try_emplace(opset_key(node.domain), node.opset); });
  for (const auto& [domain, version] : opsets) write_bytes_field(message, kModelOpset, write_opset(domain, version));
  for (const auto& [key, value] : metadata.properties)
    write_bytes_field(message, kModelProperty, write_entry(key, value));
  source.file = {std::as_bytes(std::span(message)), encoded};
  source.replacements.clear();
}

}  // namespace loadstone::onnx
