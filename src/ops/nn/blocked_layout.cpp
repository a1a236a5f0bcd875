// The domain com.microsoft.nchwc, which ONNX Runtime saves at its highest level of optimization.
//
// Its images have their channels in blocks of 8 or 16, padded with zeros. Here they keep the padding and are otherwise
// plain, so each node becomes its standard form, with its filters put back in order.
#include <unordered_set>

#include "base/strings.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/nn/block_evidence.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

constexpr std::string_view kBlockedDomain = "com.microsoft.nchwc";
// These give the same result in any layout.
constexpr std::string_view kIndifferent =
    "Add|Sum|Mul|Concat|Relu|Sigmoid|Tanh|HardSigmoid|HardSwish|Gelu|QuickGelu|LeakyRelu|Clip|Reshape";

const Shape* filter_shape(const Node& node) {
  const Constant* filters = node.is("Conv", kBlockedDomain) ? node.constant_input(1) : nullptr;
  return filters != nullptr && filters->shape().rank() == 4 ? &filters->shape() : nullptr;
}

void collect_evidence(const Node& node, bool reads_blocks, BlockEvidence& evidence) {
  if (const Shape* filters = filter_shape(node)) {
    evidence.note_padding((*filters)[0], (*filters)[0]);
    evidence.note_filters(*node.constant_input(1));
    // Fewer channels than a block are read as they lie.
    if (!reads_blocks && (*filters)[1] >= 8) evidence.note_block(16);
  }
  const Node* source = node.input(0) != nullptr ? node.input(0)->producer : nullptr;
  if (node.op_type == "ReorderOutput" && source != nullptr && filter_shape(*source) != nullptr)
    evidence.note_padding(node.attributes.bounded("channels", 0, 0), (*filter_shape(*source))[0]);
}

// To broadcast, ONNX Runtime gives the blocks an axis of their own, and then takes it away. Plain images need neither.
void undo_reshape(Graph& graph, Node& node, BlockEvidence& evidence) {
  Constant* shape = node.constant_input(1);
  if (shape == nullptr || shape->type() != ElementType::Int64 || (shape->size() != 4 && shape->size() != 5))
    fail_graph("{} reshapes channels that are in blocks. Use the original model.", node);
  if (shape->size() == 5) evidence.note_block(shape->tensor().data<int64_t>()[4]);
  graph.set_input(node, 1, graph.add_constant("shape", integer_vector({0, 0, 0, 0})));
}

// Gives each node of the domain the attributes "block" and "reads_blocks".
void survey_blocks(Graph& graph, Node& first) {
  if (first.attributes.has("block")) return;
  std::unordered_set<const Variable*> blocked;
  BlockEvidence evidence;
  for (auto node = first.position; node != graph.nodes.end(); ++node) {
    const bool reads_blocks =
        std::ranges::any_of(node->reads(), [&](const Variable* x) { return blocked.contains(x); });
    if (node->domain == kBlockedDomain) {
      node->attributes.set("reads_blocks", int64_t{blocked.contains(node->input(0))});
      collect_evidence(*node, blocked.contains(node->input(0)), evidence);
      if (node->op_type == "ReorderOutput") continue;
    } else if (!reads_blocks) {
      continue;
    } else if (!matches(node->op_type, kIndifferent)) {
      fail_graph("{} reads channels that are in blocks. Use the original model.", *node);
    } else if (node->is("Reshape")) {
      undo_reshape(graph, *node, evidence);
    }
    for (const Variable* output : node->outputs) {
      if (output == nullptr) continue;
      if (output->output_uses > 0) fail_graph("an output has its channels in blocks. Use the original model.");
      blocked.insert(output);
    }
  }
  const int64_t block = evidence.block();
  for (Node& node : graph.nodes) {
    if (node.domain == kBlockedDomain) node.attributes.set("block", block);
  }
}

void expand_reorder_input(Expansion& e) {
  const bool channels_last = e.attributes().flag("channels_last", false);
  const int64_t block = e.attributes().get<int64_t>("block");
  Variable* image = channels_last ? e("Transpose", {e.input(0)}, {{"perm", Shape{0, 3, 1, 2}}}) : e.input(0);
  // If the file is wrong about this, the convolution after it refuses the image.
  const ValueType* declared = e.input(0)->declared.get();
  if (declared != nullptr && declared->shape && declared->shape->size() == 4 &&
      (*declared->shape)[channels_last ? 3 : 1].size % block == 0) {
    return e.give(image);
  }
  Variable* missing = e("Mod", {e("Neg", {e.sizes_of(image, 1, 2)}), e.integer(block)});
  e.give(e("Pad", {image, e("Concat", {e.integers({0}), missing}, {{"axis", 0}}), nullptr, e.integers({1})}));
}

void expand_reorder_output(Expansion& e) {
  Variable* channels = e.integers({e.attributes().bounded("channels", std::nullopt, 1)});
  Variable* image = e("Slice", {e.input(0), e.integers({0}), channels, e.integers({1})});
  e.give(e.attributes().flag("channels_last", false) ? e("Transpose", {image}, {{"perm", to_channels_last(4)}})
                                                     : image);
}

// Filters lie as [block of outputs][block of inputs][tap][input][output]. A depthwise convolution, or one of a plain
// image, has blocks of one input.
void expand_blocked_conv(Expansion& e) {
  const Shape* shape = filter_shape(e.node());
  if (shape == nullptr) fail_graph("its filters must be a constant of rank 4.");
  const int64_t block = e.attributes().get<int64_t>("block");
  const int64_t inputs = e.attributes().flag("reads_blocks", false) && (*shape)[1] > 1 ? block : 1;
  Variable* blocks = e.integers({(*shape)[0] / block, (*shape)[1] / inputs, shape->product(2, 4), inputs, block});
  Variable* ordered = e("Transpose", {e("Reshape", {e.input(1), blocks})}, {{"perm", Shape{0, 4, 1, 3, 2}}});
  e.become("com.microsoft.FusedConv", {e.input(0), e("Reshape", {ordered, e.integers(*shape)}), e.input(2), e.input(3)},
           e.attributes());
}

void expand_blocked_pool(Expansion& e) {
  e.become(
      e.node().op_type, {e.input(0)},
      e.attributes({"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads", "strides"}));
}

void expand_blocked_upsample(Expansion& e) {
  Attributes attributes = e.attributes({"mode", "coordinate_transformation_mode"});
  if (!attributes.has("coordinate_transformation_mode")) attributes.set("coordinate_transformation_mode", "asymmetric");
  attributes.set("nearest_mode", "floor");
  Variable* scales = e.constant(e.attributes().tensor("scales").cast(ElementType::Float32));
  e.become("Resize", {e.input(0), nullptr, scales}, attributes);
}

}  // namespace

void register_blocked_layout(Registry& registry) {
  const auto add = [&](std::string_view name, void (*write)(Expansion&)) -> OperatorDefinition& {
    return registry.expand(name, write).upgrade(survey_blocks);
  };
  add("com.microsoft.nchwc.ReorderInput", expand_reorder_input).attributes({"channels_last"});
  add("com.microsoft.nchwc.ReorderOutput", expand_reorder_output).attributes({"channels", "channels_last"});
  add("com.microsoft.nchwc.Conv", expand_blocked_conv)
      .inputs(2, 4)
      .attributes(
          {"activation", "activation_params", "auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
  add("com.microsoft.nchwc.MaxPool", expand_blocked_pool)
      .attributes({"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order", "strides"});
  add("com.microsoft.nchwc.AveragePool", expand_blocked_pool)
      .attributes({"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads", "strides"});
  add("com.microsoft.nchwc.GlobalMaxPool", expand_blocked_pool);
  add("com.microsoft.nchwc.GlobalAveragePool", expand_blocked_pool);
  add("com.microsoft.nchwc.Upsample", expand_blocked_upsample)
      .attributes({"coordinate_transformation_mode", "mode", "scales"});
}

}  // namespace loadstone
