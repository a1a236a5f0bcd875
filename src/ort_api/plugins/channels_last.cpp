#include "ort_api/plugins/channels_last.h"

#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "base/strings.h"
#include "ort_api/plugins/kernel_registry.h"

namespace loadstone::ort_api {
namespace {

using Described = const ValueDescription*;

constexpr std::string_view kChannelsLastDomain = "com.ms.internal.nhwc";
// Those that ONNX Runtime converts unless the provider objects.
constexpr std::string_view kImageOperators =
    "AveragePool|BatchNormalization|Conv|ConvTranspose|DepthToSpace|GlobalAveragePool|GlobalMaxPool|GridSample|"
    "InstanceNormalization|LRN|MaxPool|QLinearConv|SpaceToDepth";
constexpr std::string_view kElementwiseOperators =
    "Abs|Add|Cast|Ceil|Clip|Div|Elu|Erf|Exp|Floor|Gelu|HardSigmoid|HardSwish|Identity|LeakyRelu|Log|Max|Min|Mul|Neg|"
    "Pow|PRelu|Reciprocal|Relu|Selu|Sigmoid|Softplus|Sqrt|Sub|Sum|Tanh";

int64_t rank_of(Described value) {
  return value != nullptr && value->info.type.shape ? std::ssize(*value->info.type.shape) : -1;
}

class LayoutChange {
 public:
  LayoutChange(const PluginInstance& plugin, Schemas& schemas, std::deque<ValueDescription>& values)
      : plugin_(plugin), schemas_(schemas), values_(values) {}

  void rewrite(GraphDescription& graph) {
    for (const NodeDescription& node : graph.nodes) {
      if (node.domain.empty()) opset_ = std::max(opset_, node.opset);
    }
    for (NodeDescription& node : graph.nodes) {
      const bool is_plain = node.domain.empty() && node.outputs.size() == 1 && rank_of(node.outputs[0]) >= 3 &&
                            has_kernel(transpose(node.outputs[0], node.outputs[0], true));
      if (!is_plain || !(convert_image(node) || carry_through(node))) {
        for (Described input : node.inputs) restore(input);
      }
      nodes_.push_back(std::move(node));
    }
    for (Described output : graph.outputs) restore(output);
    graph.nodes = std::move(nodes_);
  }

 private:
  bool has_kernel(const NodeDescription& node) const { return plugin_.kernels()->find(node, schemas_) != nullptr; }

  NodeDescription transpose(Described from, Described to, bool to_last) const {
    std::vector<int64_t> order(static_cast<size_t>(rank_of(from)));
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, to_last ? order.begin() + 2 : order.end() - 1, order.end());
    return {.op_type = "Transpose",
            .opset = opset_,
            .inputs = {from},
            .outputs = {to},
            .attributes = {{"perm", {Tensor::of({std::ssize(order)}, order)}}}};
  }

  Described make_twin(Described value) {
    ValueDescription& twin =
        values_.emplace_back(ValueDescription{{value->info.name + " (channels last)", value->info.type}});
    std::vector<Dimension>& shape = *twin.info.type.shape;
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return twins_[value] = &twin;
  }

  Described twin_of(Described value) {
    if (!twins_.contains(value)) nodes_.push_back(transpose(value, make_twin(value), true));
    return twins_[value];
  }

  void restore(Described value) {
    if (only_last_.erase(value) > 0) nodes_.push_back(transpose(twins_.at(value), value, false));
  }

  void make_output_last(NodeDescription& node) {
    only_last_.insert(node.outputs[0]);
    node.outputs[0] = make_twin(node.outputs[0]);
  }

  bool wants_last(const NodeDescription& node) const {
    Ep& ep = plugin_.ep();
    int answer = -1;
    if (ep.should_convert_layout != nullptr)
      call_checked(ep.should_convert_layout, &ep, "", node.op_type.c_str(), Layout::ChannelsLast, &answer);
    return answer != 0;
  }

  bool convert_image(NodeDescription& node) {
    if (!matches(node.op_type, kImageOperators) || rank_of(node.inputs[0]) != rank_of(node.outputs[0])) return false;
    NodeDescription converted = node;
    converted.domain = kChannelsLastDomain;
    // Such a kernel is known by the version of the standard's operator.
    converted.opset = schemas_.since_version_of(node);
    if (!has_kernel(converted) || !has_kernel(transpose(node.inputs[0], node.inputs[0], true)) || !wants_last(node))
      return false;
    node = std::move(converted);
    for (size_t i = 1; i < node.inputs.size(); ++i) restore(node.inputs[i]);
    node.inputs[0] = twin_of(node.inputs[0]);
    make_output_last(node);
    return true;
  }

  // Its sizes with the channels last, if it varies only along those or the batch. That moves no element.
  static std::optional<Shape> reshaped_for(Described constant, int64_t rank) {
    if (!constant->is_constant || rank_of(constant) > rank) return std::nullopt;
    Shape shape = Shape::filled(rank - rank_of(constant), 1);
    for (const Dimension& axis : *constant->info.type.shape) shape.push_back(axis.size);
    if (shape.product(2, rank) != 1) return std::nullopt;
    std::swap(shape[1], shape.back());
    return shape;
  }

  Described reshaped(Described constant, const Shape& shape) {
    ValueDescription& made = values_.emplace_back(ValueDescription{.info = constant->info, .is_constant = true});
    made.info.type.shape.emplace();
    for (const int64_t size : shape) made.info.type.shape->push_back({size});
    made.weight = [constant, shape] {
      Tensor tensor = constant->weight();
      tensor.reinterpret(tensor.type(), shape);
      return tensor;
    };
    return &made;
  }

  bool carry_through(NodeDescription& node) {
    const int64_t rank = rank_of(node.outputs[0]);
    const bool joins = node.op_type == "Concat";
    // Before opset 7, broadcasting went by an attribute.
    if (!joins && (!matches(node.op_type, kElementwiseOperators) || node.opset < 7)) return false;
    const auto is_idle = [](Described input) { return input == nullptr || rank_of(input) == 0; };
    const auto can_follow = [&](Described input) {
      return is_idle(input) || (!joins && reshaped_for(input, rank)) ||
             (rank_of(input) == rank && !input->is_constant && has_kernel(transpose(input, input, true)));
    };
    if (std::ranges::none_of(node.inputs, [&](Described input) { return only_last_.contains(input); }) ||
        !std::ranges::all_of(node.inputs, can_follow) || (joins && !move_axis(node, rank)))
      return false;
    for (Described& input : node.inputs) {
      if (is_idle(input)) continue;
      const std::optional<Shape> shape = reshaped_for(input, rank);
      input = shape ? reshaped(input, *shape) : twin_of(input);
    }
    make_output_last(node);
    return true;
  }

  static bool move_axis(NodeDescription& node, int64_t rank) {
    const auto given = node.attributes.find("axis");
    if (given == node.attributes.end() || given->second.value.size() != 1) return false;
    int64_t axis = given->second.value.elements<int64_t>()[0];
    if (axis < -rank || axis >= rank) return false;
    axis = (axis + rank) % rank;
    given->second.value = Tensor::of<int64_t>({}, {axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1});
    return true;
  }

  const PluginInstance& plugin_;
  Schemas& schemas_;
  std::deque<ValueDescription>& values_;
  int64_t opset_ = 1;
  std::vector<NodeDescription> nodes_;
  std::unordered_map<Described, Described> twins_;
  std::unordered_set<Described> only_last_;  // Nothing has made the value itself yet.
};

}  // namespace

void use_channels_last(GraphDescription& partition, const PluginInstance& plugin, Schemas& schemas,
                       std::deque<ValueDescription>& values) {
  Ep& ep = plugin.ep();
  Layout layout = Layout::ChannelsFirst;
  if (plugin.kernels() != nullptr && ep.preferred_layout != nullptr) call_checked(ep.preferred_layout, &ep, &layout);
  if (layout == Layout::ChannelsLast) LayoutChange(plugin, schemas, values).rewrite(partition);
}

}  // namespace loadstone::ort_api
