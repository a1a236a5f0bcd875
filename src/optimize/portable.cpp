#include "optimize/portable.h"

#include "base/strings.h"
#include "ops/shapes.h"
#include "optimize/optimizer.h"
#include "optimize/passes.h"
#include "optimize/repeated_nodes.h"

namespace loadstone {
namespace {

// At the basic level the result stays within the standard, as it does in ONNX Runtime.
SessionOptions options_for_twin(const SessionOptions& given) {
  SessionOptions options = {.disabled_passes = given.disabled_passes};
  for (const std::string& pass : pass_names()) {
    const bool fuses = given.optimization == OptimizationLevel::All && matches(pass, "layer-norm|gelu");
    if (!fuses && !matches(pass, "dead-nodes|constants|conv-affine")) options.disabled_passes.push_back(pass);
  }
  return options;
}

// The same function, without operands, as a file at this opset can have it. Empty for a node that no fusion makes.
std::optional<Node> portable_form(const Node& fused, int64_t opset) {
  constexpr int64_t kFirstOpsetWithGelu = 20;
  Node node = {.op_type = fused.op_type, .opset = opset, .attributes = fused.attributes};
  if (fused.is("Conv") || fused.is("ConvTranspose")) return node;
  if (fused.outputs[0]->type() != ElementType::Float32) return std::nullopt;
  if (fused.is("Gelu")) {
    if (opset >= kFirstOpsetWithGelu) return node;
    const bool is_exact = fused.attributes.get<std::string>("approximate") == "none";
    return Node{.op_type = is_exact ? "Gelu" : "FastGelu", .domain = "com.microsoft", .opset = 1};
  }
  // Older releases of ONNX Runtime do not broadcast a norm's scale.
  if (fused.constant_input(1) == nullptr || fused.constant_input(1)->size() == 1) return std::nullopt;
  if (fused.is("RMSNormalization")) node.op_type = "SimplifiedLayerNormalization";
  return fused.is("RMSNormalization") || fused.is("LayerNormalization") ? std::optional(std::move(node)) : std::nullopt;
}

// A run evaluates these while it plans, but a compiler needs to see the sizes. Returns whether there was one.
bool fold_fixed_shapes(Graph& graph) {
  bool has_folded = false;
  for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
    Node& node = *next++;
    for (const Subgraph& subgraph : node.subgraphs) has_folded = fold_fixed_shapes(*subgraph.graph) || has_folded;
    if ((!node.is("Shape") && !node.is("Size")) || node.outputs[0] == nullptr) continue;
    const Hint& hint = node.inputs[0]->hint;
    if (!hint.sizes_are_fixed || !hint.shape) continue;
    Tensor answer = node.is("Size") ? Tensor::of<int64_t>({}, {hint.shape->element_count()})
                                    : integer_vector(passes::queried_part_of(*hint.shape, node));
    graph.remove(node).outputs[0]->constant = make_constant(std::move(answer));
    has_folded = true;
  }
  return has_folded;
}

// The passes may free the subgraphs of any other node, and their variables with them.
bool has_lasting_subgraphs(const Node& node) {
  return node.domain.empty() && matches(node.op_type, "If|Loop|Scan") && !node.outputs.empty() &&
         node.outputs[0] != nullptr;
}

class TwinGraph {
 public:
  explicit TwinGraph(const Graph& original) : graph_(original.clone(twins_)) {
    // These must outlast their readers. A Constant becomes an initializer even if a fusion has taken its value.
    for_each_node(*graph_, [](const Node& node) {
      const bool is_constant = node.is("Constant") && !node.outputs.empty() && node.outputs[0] != nullptr;
      if (is_constant || has_lasting_subgraphs(node)) ++node.outputs[0]->output_uses;
    });
  }

  Graph& graph() { return *graph_; }

  void write_back(Graph& graph) const {
    Originals originals;
    for (const Node& node : graph.nodes) {
      for (Variable* value : node.reads()) originals[twins_.at(value)] = value;
    }
    for (auto next = graph.nodes.begin(); next != graph.nodes.end();) {
      Node& node = *next++;
      for (const Subgraph& subgraph : node.subgraphs) {
        if (has_lasting_subgraphs(node)) write_back(*subgraph.graph);
      }
      if (node.is("Identity") && may_change_name(node.outputs[0])) {
        graph.replace_uses(node.outputs[0], node.inputs[0]);
      } else if (!take_constants(graph, node) && (node.is("Mul") || node.is("Add") || node.is("BatchNormalization"))) {
        take_fusion(graph, node, originals);
      }
    }
    for (auto next = graph.nodes.begin(); next != graph.nodes.end();) graph.remove_if_dead(*next++);
  }

 private:
  using Originals = std::unordered_map<const Variable*, Variable*>;  // By their twins.

  const Variable& twin_of(const Variable* value) const {
    const Variable* twin = twins_.at(value);
    while (twin->replacement != nullptr) twin = twin->replacement;
    return *twin;
  }

  // Quantized weights stay so, since runtimes find their integer kernels by those nodes.
  bool take_constants(Graph& graph, Node& node) const {
    const auto is_folded = [&](const Variable* output) {
      return output == nullptr || !output->is_used() || twin_of(output).constant;
    };
    if (node.op_type == "DequantizeLinear" || !std::ranges::all_of(node.outputs, is_folded)) return false;
    for (Variable* output : graph.remove(node).outputs) {
      if (output != nullptr && output->is_used()) output->constant = twin_of(output).constant;
    }
    return true;
  }

  void take_fusion(Graph& graph, Node& node, const Originals& originals) const {
    const Variable& result = *twins_.at(node.outputs[0]);
    if (result.producer == nullptr || node.outputs.size() > 1) return;
    std::optional<Node> fused = portable_form(*result.producer, node.opset);
    if (!fused) return;
    for (const Variable* input : result.producer->inputs) {
      const auto original = originals.find(input);
      if (original != originals.end() && (!input->constant || original->second->constant == input->constant)) {
        fused->inputs.push_back(original->second);
      } else if (input != nullptr && input->constant) {
        fused->inputs.push_back(graph.add_variable(input->name));
        fused->inputs.back()->constant = input->constant;
      } else {
        return;
      }
    }
    fused->name = result.producer->name;
    fused->outputs = node.outputs;
    graph.insert(*std::move(fused), &node);
    graph.remove(node);
  }

  std::unordered_map<const Variable*, Variable*> twins_;
  std::unique_ptr<Graph> graph_;
};

}  // namespace

void optimize_portably(Graph& graph, const Registry& registry, const SessionOptions& options,
                       FunctionRef<void(Graph&)> admit) {
  if (options.optimization == OptimizationLevel::None) return;
  TwinGraph twin(graph);
  admit(twin.graph());
  RewriteCounts counts;
  const Optimizer optimizer(registry, options_for_twin(options), counts);
  optimizer.simplify_and_fuse(twin.graph());
  if (!has(options.disabled_passes, "constants") && fold_fixed_shapes(twin.graph()))
    optimizer.simplify_and_fuse(twin.graph());
  twin.write_back(graph);
}

}  // namespace loadstone
