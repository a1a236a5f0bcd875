#include "onnx/graph_proto.h"

#include <cstring>
#include <unordered_map>

#include "base/format.h"
#include "onnx/type_proto.h"

namespace loadstone::onnx {
namespace {

// Each level takes stack, here and in every later stage. Exported models nest under ten.
constexpr int kDeepestGraph = 64;

enum GraphField : uint32_t {
  kGraphNode = 1,
  kGraphName = 2,
  kGraphInitializer = 5,
  kGraphInput = 11,
  kGraphOutput = 12,
  kGraphSparseInitializer = 15,
};

enum NodeField : uint32_t {
  kNodeInput = 1,
  kNodeOutput = 2,
  kNodeName = 3,
  kNodeOpType = 4,
  kNodeAttribute = 5,
  kNodeDomain = 7,
};

enum AttributeField : uint32_t {
  kAttributeName = 1,
  kAttributeFloat = 2,
  kAttributeInteger = 3,
  kAttributeString = 4,
  kAttributeTensor = 5,
  kAttributeGraph = 6,
  kAttributeFloats = 7,
  kAttributeIntegers = 8,
  kAttributeStrings = 9,
  kAttributeTypeProto = 14,
  kAttributeKind = 20,
  kAttributeSparseTensor = 22,
};

// The value of an attribute that gives its kind and nothing else, as writers do for zero and for empty lists.
std::optional<Attribute> empty_attribute(int64_t kind) {
  switch (kind) {
    case 1: return 0.0F;
    case 2: return int64_t{0};
    case 3: return std::string();
    case 6: return std::vector<float>();
    case 7: return Shape();
    case 8: return std::vector<std::string>();
    default: return std::nullopt;
  }
}

template <class List>
List& list_in(std::optional<Attribute>& attribute) {
  if (!attribute || !std::holds_alternative<List>(*attribute)) attribute = List();
  return std::get<List>(*attribute);
}

class GraphReader {
 public:
  GraphReader(Source& source, const ModelMetadata& metadata, GraphReader* outer)
      : source_(source), metadata_(metadata), outer_(outer), depth_(outer != nullptr ? outer->depth_ + 1 : 0) {
    if (depth_ > kDeepestGraph) fail_graph("its graphs are nested more than {} deep.", kDeepestGraph);
  }

  // Every name is defined before any is looked up, since a file's nodes may come in any order.
  std::unique_ptr<Graph> read(Bytes message) {
    std::vector<Bytes> nodes;
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> outputs;
    for_each_field(message, [&](const Field& field) {
      switch (field.number()) {
        case kGraphNode: nodes.push_back(field.bytes()); break;
        case kGraphName: name_ = field.text(); break;
        case kGraphInitializer: define_constant(read_tensor(field.bytes(), source_)); break;
        case kGraphSparseInitializer: define_constant(read_sparse_tensor(field.bytes(), source_)); break;
        case kGraphInput: inputs.push_back(read_value_info(field.bytes())); break;
        case kGraphOutput: outputs.push_back(read_value_info(field.bytes())); break;
        default: break;
      }
    });
    for (ValueInfo& input : inputs) define_input(std::move(input));
    for (const Bytes node : nodes) {
      for_each_field(node, [&](const Field& field) {
        if (field.number() == kNodeOutput && !field.text().empty()) define(std::string(field.text()));
      });
    }

    for (const Bytes node : nodes) graph_->insert(read_node(node));
    for (ValueInfo& output : outputs) {
      Variable* variable = look_up(output.name);
      if (variable == nullptr) fail_graph("nothing in the graph makes its output {}.", in_quotes(output.name));
      graph_->add_output(std::move(output), variable);
    }
    for (const auto& [name, variable] : scope_) {
      if (!variable->is_used()) variable->constant.reset();
    }
    graph_->sort();
    return std::move(graph_);
  }

  const std::string& name() const { return name_; }

 private:
  Variable* define(const std::string& name) {
    Variable*& variable = scope_[name];
    if (variable != nullptr)
      fail_graph("the value {} is defined twice. Each value needs its own name.", in_quotes(name));
    return variable = graph_->add_variable(name);
  }

  // As in ONNX Runtime, the last of several initializers with one name counts.
  void define_constant(NamedConstant named) {
    (scope_.contains(named.name) ? scope_[named.name] : define(named.name))->constant = std::move(named.constant);
  }

  void define_input(ValueInfo info) {
    const auto found = scope_.find(info.name);
    const bool has_initializer = found != scope_.end() && found->second->constant;
    // Below IR version 4, every initializer had to be listed as an input too.
    if (has_initializer && metadata_.ir_version < 4) return;
    Variable* variable = has_initializer ? found->second : define(info.name);
    graph_->inputs.push_back({std::move(info), variable, std::move(variable->constant)});
  }

  // A name from an outer graph becomes a capture of this one, and of each between.
  Variable* look_up(const std::string& name) {
    if (const auto found = scope_.find(name); found != scope_.end()) return found->second;
    Variable* outer = outer_ != nullptr ? outer_->look_up(name) : nullptr;
    if (outer == nullptr) return nullptr;
    captured_.push_back(outer);
    return graph_->captures.emplace_back(define(name));
  }

  Node read_node(Bytes message) {
    Node node;
    std::vector<std::string> inputs;
    std::vector<Bytes> attributes;
    for_each_field(message, [&](const Field& field) {
      switch (field.number()) {
        case kNodeInput: inputs.emplace_back(field.text()); break;
        case kNodeOutput:
          node.outputs.push_back(field.text().empty() ? nullptr : look_up(std::string(field.text())));
          break;
        case kNodeName: node.name = field.text(); break;
        case kNodeOpType: node.op_type = field.text(); break;
        case kNodeAttribute: attributes.push_back(field.bytes()); break;
        case kNodeDomain: node.domain = field.text() == "ai.onnx" ? "" : field.text(); break;
        default: break;
      }
    });
    const auto opset = metadata_.opsets.find(node.domain.empty() ? "ai.onnx" : node.domain);
    if (opset == metadata_.opsets.end()) {
      fail_graph("{} is in the domain {}, for which the model names no opset.", node,
                 in_quotes(node.domain.empty() ? "ai.onnx" : node.domain));
    }
    node.opset = opset->second;
    for (const std::string& name : inputs) {
      node.inputs.push_back(name.empty() ? nullptr : look_up(name));
      if (!name.empty() && node.inputs.back() == nullptr) {
        fail_graph("{} reads {}, which is no input, initializer or node output.", node, in_quotes(name));
      }
    }
    for (const Bytes attribute : attributes) read_attribute(attribute, node);
    return node;
  }

  void read_attribute(Bytes message, Node& node) {
    std::string name;
    int64_t kind = 0;
    std::optional<Attribute> value;
    std::optional<Bytes> graph;
    for_each_field(message, [&](const Field& field) {
      switch (field.number()) {
        case kAttributeName: name = field.text(); break;
        case kAttributeKind: kind = field.integer(); break;
        case kAttributeFloat: value = field.real(); break;
        case kAttributeInteger: value = field.integer(); break;
        case kAttributeString: value = std::string(field.text()); break;
        case kAttributeTensor: value = read_tensor(field.bytes(), source_).constant; break;
        case kAttributeSparseTensor: value = read_sparse_tensor(field.bytes(), source_).constant; break;
        case kAttributeTypeProto: value = read_type(field.bytes()); break;
        case kAttributeGraph: graph = field.bytes(); break;
        case kAttributeStrings: list_in<std::vector<std::string>>(value).emplace_back(field.text()); break;
        case kAttributeIntegers:
          field.for_each_integer([&](int64_t integer) { list_in<Shape>(value).push_back(integer); });
          break;
        case kAttributeFloats:
          for (Bytes rest = field.fixed_values(WireType::Fixed32); !rest.empty(); rest = rest.subspan(sizeof(float))) {
            std::memcpy(&list_in<std::vector<float>>(value).emplace_back(), rest.data(), sizeof(float));
          }
          break;
        default: break;
      }
    });
    if (graph) {
      GraphReader inner(source_, metadata_, this);
      node.subgraphs.push_back({name, inner.read(*graph)});
      node.captures.insert(node.captures.end(), inner.captured_.begin(), inner.captured_.end());
      return;
    }
    if (!value) value = empty_attribute(kind);
    if (value) node.attributes.set(name, std::move(*value));
  }

  Source& source_;
  const ModelMetadata& metadata_;
  GraphReader* outer_;
  int depth_;
  std::string name_;
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  std::unordered_map<std::string, Variable*> scope_;
  std::vector<Variable*> captured_;  // The outer graph's variable for each of this one's captures.
};

}  // namespace

std::unique_ptr<Graph> read_graph(Bytes message, Source& source, ModelMetadata& metadata) {
  GraphReader reader(source, metadata, nullptr);
  std::unique_ptr<Graph> graph = reader.read(message);
  metadata.graph_name = reader.name();
  return graph;
}

}  // namespace loadstone::onnx
