#include "optimize/repeated_nodes.h"

#include "base/format.h"
#include "base/strings.h"
#include "optimize/matcher.h"

namespace loadstone {
namespace {

// Bytes that are equal only for nodes that do the same work.
class NodeKey {
 public:
  explicit NodeKey(const Node& node) {
    add_text(node.op_type);
    add(node.opset);
    add(node.inputs.size());
    for (const Variable* input : node.inputs) {
      const bool is_constant = input != nullptr && input->constant;
      add(is_constant);
      if (is_constant) {
        add_constant(*input->constant);
      } else {
        add(input);
      }
    }
    add(node.outputs.size());
    for (const Variable* output : node.outputs) add(output != nullptr);
    for (const auto& [name, attribute] : node.attributes.entries()) {
      add_text(name);
      if (const auto* text = std::get_if<std::string>(&attribute)) {
        add_text(*text);
      } else if (const auto* constant = std::get_if<ConstantHandle>(&attribute)) {
        add_constant(**constant);
      } else if (std::holds_alternative<ValueType>(attribute) ||
                 std::holds_alternative<std::vector<std::string>>(attribute)) {
        add(&attribute);
      } else {
        add_elements(node.attributes.tensor(name));
      }
    }
  }

  std::string bytes;

 private:
  template <class T>
  void add(T item) {
    bytes.append(reinterpret_cast<const char*>(&item), sizeof(T));
  }

  void add_text(std::string_view text) {
    add(text.size());
    bytes += text;
  }

  void add_elements(const Tensor& tensor) {
    add_text(message("{}{}", tensor.type(), tensor.shape()));
    add_text({tensor.data<char>(), tensor.byte_size()});
  }

  void add_constant(Constant& constant) {
    constexpr int64_t kMostCompared = 8;
    const bool is_small = constant.size() <= kMostCompared && constant.type() != ElementType::String;
    add(is_small);
    if (is_small) {
      add_elements(constant.tensor());
    } else {
      add(&constant);
    }
  }
};

bool may_be_merged(const Node& node, const Registry& registry) {
  if (!node.domain.empty() || !node.subgraphs.empty() || matches(node.op_type, "Bernoulli|Dropout|DequantizeLinear"))
    return false;
  const OperatorDefinition* definition = registry.find(node);
  return definition != nullptr && !definition->is_random && !definition->is_custom;
}

}  // namespace

bool may_change_name(const Variable* value) {
  return value == nullptr || (value->output_uses == 0 && std::ranges::all_of(value->readers, [](const Node* reader) {
                                return reader->subgraphs.empty();
                              }));
}

void merge_repeated_nodes(Graph& graph, const Registry& registry) {
  std::unordered_map<std::string, const Node*> firsts;
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    Node& node = *next++;
    for (const Subgraph& subgraph : node.subgraphs) merge_repeated_nodes(*subgraph.graph, registry);
    if (!may_be_merged(node, registry)) continue;
    const auto [first, is_new] = firsts.try_emplace(NodeKey(node).bytes, &node);
    if (is_new || !std::ranges::all_of(node.outputs, may_change_name)) continue;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != nullptr) graph.replace_uses(node.outputs[i], first->second->outputs[i]);
    }
    graph.remove(node);
  }
}

void separate_dequantizers(Graph& graph) {
  size_t count = 0;
  for (Node& reader : graph.nodes) {
    for (const Subgraph& subgraph : reader.subgraphs) separate_dequantizers(*subgraph.graph);
    for (size_t i = 0; i < reader.inputs.size(); ++i) {
      const Variable* value = reader.inputs[i];
      if (value == nullptr || value->producer == nullptr || value->readers.size() + value->output_uses == 1) continue;
      const Node& shared = *value->producer;
      if (!shared.is("DequantizeLinear") && !shared.is("DequantizeLinear", "com.microsoft")) continue;
      const std::string suffix = message("/duplicated_{}", count++);
      Node own = copy_of(shared);
      if (!own.name.empty()) own.name += suffix;
      Variable* result = own.outputs.emplace_back(graph.add_variable(value->name + suffix));
      result->declared = value->declared;
      graph.insert(std::move(own), &reader);
      graph.set_input(reader, i, result);
    }
  }
}

}  // namespace loadstone
