#include "onnx/graph_proto.h"

#include <unordered_map>
#include "onnx/fields.h"

#include "base/format.h"
#include "onnx/type_proto.h"

namespace loadstone::onnx {
namespace {

// The state that all graphs of the model share while it is read.
struct Reading {
  Source& source;
  const ModelMetadata& metadata;
  const Functions& functions;
};

// A graph that is being built.
struct Target {
  Target* outer;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  std::vector<Variable*> captured;  // The outer graph's variable for each of this one's captures.
  std::unordered_map<const Variable*, Variable*> capture_of;
};

// A variable, and the graph that it belongs to. Null for an input that a caller leaves out.
struct Binding {
  Variable* variable = nullptr;
  const Target* owner = nullptr;
};

// Makes a variable of an outer graph available here, by capturing it in this graph and in each graph between the two.
Variable* bring_into(Target& target, const Binding& binding) {
  if (binding.variable == nullptr || binding.owner == &target) return binding.variable;
  Variable*& capture = target.capture_of[binding.variable];
  if (capture == nullptr) {
    target.captured.push_back(bring_into(*target.outer, binding));
    capture = target.graph->captures.emplace_back(target.graph->add_variable(binding.variable->name));
  }
  return capture;
}

// Resolves the value names of one graph, or of one function call, whose nodes are inlined into the caller's graph.
class Scope {
 public:
  Scope(Reading& reading, Target& target, const Scope* parent)
      : reading_(reading),
        target_(target),
        parent_(parent),
        opsets_(parent != nullptr ? parent->opsets_ : &reading.metadata.opsets),
        arguments_(parent != nullptr ? parent->arguments_ : nullptr),
        prefix_(parent != nullptr ? parent->prefix_ : "") {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  void read_graph(Bytes message) {
    std::vector<NodeProto> nodes;
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> outputs;
    std::vector<Bytes> inner_values;
    for_each_field(message, [&](const Field& field) {
      switch (field.number()) {
        case kGraphName: target_.graph->name = field.text(); break;
        case kGraphNode: nodes.push_back(read_node(field.bytes())); break;
        case kGraphInitializer: define_constant(read_initializer(field.bytes(), reading_.source)); break;
        case kGraphSparseInitializer: define_constant(read_sparse_tensor(field.bytes(), reading_.source)); break;
        case kGraphInput: inputs.push_back(read_value_info(field.bytes())); break;
        case kGraphOutput: outputs.push_back(read_value_info(field.bytes())); break;
        case kGraphValueInfo: inner_values.push_back(field.bytes()); break;
        default: break;
      }
    });
    for (ValueInfo& input : inputs) define_input(std::move(input));
    names_.reserve(names_.size() + nodes.size());
    add_nodes(nodes);
    for (const Bytes info : inner_values) {
      try {
        declare(read_value_info(info));
      } catch (const Error& error) {
        // No result rests on these, so a type that Loadstone lacks is no reason to refuse the model.
        if (error.code() == ErrorCode::Fail) throw;
      }
    }
    for (ValueInfo& output : outputs) {
      declare(output);
      Variable* variable = bring_into(target_, look_up(output.name).value_or(Binding{}));
      if (variable == nullptr) fail_graph("nothing in the graph makes its output {}.", in_quotes(output.name));
      target_.graph->add_output(std::move(output), variable);
    }
    for (const auto& [unused, binding] : names_) {
      if (!binding.variable->is_used()) binding.variable->constant.reset();
    }
    target_.graph->sort();
  }

 private:
  // An attribute that is passed to a function. If it is a graph, its names resolve in the scope where it was written.
  struct Argument {
    AttributeProto attribute;
    const Scope* scope;
  };
  using Arguments = std::map<std::string, Argument>;

  Variable* define(const std::string& name) {
    const auto [entry, is_new] = names_.try_emplace(name);
    if (!is_new) fail_graph("the value {} is defined twice. Each value needs its own name.", in_quotes(prefix_ + name));
    entry->second = {target_.graph->add_variable(prefix_ + name), &target_};
    return entry->second.variable;
  }

  // As in ONNX Runtime, the last of several initializers with one name counts.
  void define_constant(NamedConstant named) {
    (names_.contains(named.name) ? names_[named.name].variable : define(named.name))->constant =
        std::move(named.constant);
  }

  // Of several declarations of one value, the first that gives a type counts.
  void declare(const ValueInfo& info) {
    const auto found = names_.find(info.name);
    if (found == names_.end() || found->second.variable->declared || info.type.kind == ValueType::Kind::Unknown) return;
    found->second.variable->declared = std::make_shared<const ValueType>(info.type);
  }

  void define_input(ValueInfo info) {
    const auto found = names_.find(info.name);
    const bool has_initializer = found != names_.end() && found->second.variable->constant;
    // Below IR version 4, every initializer had to be listed as an input too.
    if (has_initializer && reading_.metadata.ir_version < 4) return;
    Variable* variable = has_initializer ? found->second.variable : define(info.name);
    declare(info);
    target_.graph->inputs.push_back({std::move(info), variable, std::move(variable->constant)});
  }

  std::optional<Binding> look_up(const std::string& name) const {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    return parent_ != nullptr ? parent_->look_up(name) : std::nullopt;
  }

  // Every name is defined before any is looked up, since a file's nodes may come in any order.
  void add_nodes(const std::vector<NodeProto>& nodes) {
    for (const NodeProto& node : nodes) {
      for (const std::string& output : node.outputs) {
        if (!output.empty()) define(output);
      }
    }
    for (const NodeProto& node : nodes) add_node(node);
  }

  void add_node(const NodeProto& proto) {
    Node node = {
        .op_type = proto.op_type, .domain = proto.domain, .name = proto.name.empty() ? "" : prefix_ + proto.name};
    for (const std::string& name : proto.outputs)
      node.outputs.push_back(name.empty() ? nullptr : names_[name].variable);
    for (const std::string& name : proto.inputs) {
      const std::optional<Binding> binding = name.empty() ? Binding{} : look_up(name);
      if (!binding) fail_graph("{} reads {}, which is no input, initializer or node output.", node, in_quotes(name));
      node.inputs.push_back(bring_into(target_, *binding));
    }
    Arguments attributes = attributes_of(proto);
    if (const Function* function = reading_.functions.find(proto)) {
      return Scope(reading_, target_, nullptr).write_out(*function, node, std::move(attributes));
    }

    node.opset = opset_of(node);
    for (auto& [name, argument] : attributes) {
      if (argument.attribute.value) node.attributes.set(name, std::move(*argument.attribute.value));
      if (!argument.attribute.graph) continue;
      Target inner = {&target_};
      Scope(reading_, inner, argument.scope).read_graph(*argument.attribute.graph);
      node.subgraphs.push_back({name, std::move(inner.graph)});
      node.captures.insert(node.captures.end(), inner.captured.begin(), inner.captured.end());
    }
    target_.graph->insert(std::move(node));
  }

  int64_t opset_of(const Node& node) const {
    const std::string domain = opset_key(node.domain);
    for (const Opsets* opsets : {opsets_, &reading_.metadata.opsets}) {
      if (const auto found = opsets->find(domain); found != opsets->end()) return found->second;
    }
    // The tools of ONNX Runtime and of its extensions do not always name their domains, which have one version.
    if (domain != kDefaultDomain && domain != "ai.onnx.ml") return 1;
    fail_graph("{} is in the domain {}, for which the model names no opset.", node, in_quotes(domain));
  }

  // An attribute is omitted if it refers to a function's attribute that the caller omits.
  Arguments attributes_of(const NodeProto& proto) const {
    Arguments attributes;
    for (const Bytes message : proto.attributes) {
      AttributeProto attribute = read_attribute(message, reading_.source);
      const std::string name = attribute.name;
      if (attribute.reference.empty()) {
        attributes.insert_or_assign(name, Argument{std::move(attribute), this});
      } else if (arguments_ != nullptr && arguments_->contains(attribute.reference)) {
        attributes.insert_or_assign(name, arguments_->at(attribute.reference));
      }
    }
    return attributes;
  }

  void write_out(const Function& function, const Node& call, Arguments arguments) {
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      fail_graph("{} has {} inputs and {} outputs, but its function has only {} and {}.", call, call.inputs.size(),
                 call.outputs.size(), function.inputs.size(), function.outputs.size());
    }
    for (const Bytes message : function.defaults) {
      const AttributeProto fallback = read_attribute(message, reading_.source);
      arguments.try_emplace(fallback.name, Argument{fallback, this});
    }
    opsets_ = &function.opsets;
    arguments_ = &arguments;
    // A long prefix is cut at the front, since the innermost calls identify a node best.
    constexpr size_t kLongestPrefix = 200;
    prefix_ = (call.name.empty() ? call.op_type : call.name) + "/";
    prefix_.erase(0, prefix_.size() - std::min(prefix_.size(), kLongestPrefix));
    for (size_t i = 0; i < function.inputs.size(); ++i) names_[function.inputs[i]] = {call.input(i), &target_};

    std::vector<NodeProto> nodes;
    for (const Bytes node : function.nodes) nodes.push_back(read_node(node));
    add_nodes(nodes);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == nullptr) continue;
      Variable* result = look_up(function.outputs[i]).value_or(Binding{}).variable;
      if (result == nullptr)
        fail_graph("nothing in the function of {} makes its output {}.", call, in_quotes(function.outputs[i]));
      target_.graph->insert(
          {.op_type = "Identity", .opset = 1, .name = call.name, .inputs = {result}, .outputs = {call.outputs[i]}});
    }
  }

  Reading& reading_;
  Target& target_;
  const Scope* parent_;
  const Opsets* opsets_;
  const Arguments* arguments_;  // The attributes of the enclosing function call, if any.
  std::string prefix_;          // Goes before the names that error messages show.
  std::unordered_map<std::string, Binding> names_;
};

}  // namespace

void for_each_node_proto(Bytes graph, FunctionRef<void(Bytes)> visit) {
  for_each_field(graph, [&](const Field& field) {
    if (field.number() == kGraphNode) visit(field.bytes());
  });
}

std::unique_ptr<Graph> read_graph(Bytes message, Source& source, const Functions& functions,
                                  const ModelMetadata& metadata) {
  Reading reading = {source, metadata, functions};
  Target target = {nullptr};
  Scope(reading, target, nullptr).read_graph(message);
  return std::move(target.graph);
}

}  // namespace loadstone::onnx
