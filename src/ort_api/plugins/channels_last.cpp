#include "ort_api/plugins/channels_last.h"

#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "base/strings.h"
#include "base/type_set.h"
#include "ort_api/plugins/graph_surgery.h"
#include "ort_api/plugins/kernel_registry.h"

namespace loadstone::ort_api {
namespace {

using Described = const ValueDescription*;

constexpr std::string_view kChannelsLastDomain = "com.ms.internal.nhwc";
// Those that ONNX Runtime converts unless the provider objects.
constexpr std::string_view kImageOperators =
    "AveragePool|BatchNormalization|Conv|ConvTranspose|DepthToSpace|GlobalAveragePool|GlobalMaxPool|GridSample|"
    "InstanceNormalization|LRN|MaxPool|QLinearConv|Resize|SpaceToDepth";
constexpr std::string_view kElementwiseOperators =
    "Abs|Acos|Acosh|Add|Asin|Asinh|Atan|Atanh|Cast|Ceil|Celu|Clip|Cos|Cosh|Div|Elu|Erf|Exp|Floor|Gelu|HardSigmoid|"
    "HardSwish|Identity|LeakyRelu|Log|Max|Mean|Min|Mish|Mul|Neg|Pow|PRelu|Reciprocal|Relu|Round|Selu|Sigmoid|Sign|Sin|"
    "Sinh|Softplus|Softsign|Sqrt|Sub|Sum|Tan|Tanh|ThresholdedRelu";
constexpr std::string_view kReductions = "ReduceMax|ReduceMean|ReduceMin|ReduceSum";

int64_t rank_of(Described value) {
  return value != nullptr && value->info.type.shape ? std::ssize(*value->info.type.shape) : -1;
}

bool is_per_tensor_quantizer(const NodeDescription& node) {
  if (!matches(node.op_type, "QuantizeLinear|DequantizeLinear") || node.inputs.size() < 2) return false;
  const Described scale = node.inputs[1];
  return (node.domain.empty() || node.domain == "com.microsoft") &&
         (rank_of(scale) == 0 || (rank_of(scale) == 1 && scale->info.type.shape->front().size == 1));
}

// Whether quantizing its result again gives back its input.
bool is_reversible_dequantizer(const NodeDescription& node) {
  using enum ElementType;
  if (node.op_type != "DequantizeLinear" || !is_per_tensor_quantizer(node)) return false;
  return node.inputs.size() == 3 && node.inputs[2] != nullptr && node.outputs[0]->info.type.element == Float32 &&
         TypeSet{Int8, Uint8, Int16, Uint16}.has(node.inputs[2]->info.type.element);
}

// Where these axes lie once the channels are last. Empty if one is out of range.
std::optional<Tensor> moved_axes(const Tensor& axes, int64_t rank) {
  if (axes.type() != ElementType::Int64) return std::nullopt;
  std::vector<int64_t> moved;
  for (const int64_t given : axes.elements<int64_t>()) {
    if (given < -rank || given >= rank) return std::nullopt;
    const int64_t axis = (given + rank) % rank;
    moved.push_back(axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1);
  }
  return Tensor::of(axes.shape(), moved);
}

// For a list with an entry for each axis, or several such lists end to end.
Tensor with_moved_entries(const Tensor& list, int64_t rank) {
  const Tensor wide = list.cast(ElementType::Float64);
  const std::span entries = wide.elements<double>();
  std::vector<double> moved(entries.begin(), entries.end());
  for (auto first = moved.begin(); moved.end() - first >= rank; first += rank)
    std::rotate(first + 1, first + 2, first + rank);
  return Tensor::of(list.shape(), moved).cast(list.type());
}

// A constant's sizes with the channels last, if it varies only along those or the batch. That moves no element.
std::optional<Shape> reshaped_for(Described constant, int64_t rank) {
  if (!constant->is_constant || rank_of(constant) > rank) return std::nullopt;
  Shape shape = Shape::filled(rank - rank_of(constant), 1);
  for (const Dimension& axis : *constant->info.type.shape) shape.push_back(axis.size);
  if (shape.product(2, rank) != 1) return std::nullopt;
  std::swap(shape[1], shape.back());
  return shape;
}

}  // namespace

class ChannelsLast::Change {
 public:
  Change(ChannelsLast& owner, Target target) : owner_(owner), target_(target) {}

  void rewrite(GraphDescription& graph, NodeTest is_taken) {
    for (const NodeDescription& node : graph.nodes) {
      if (node.domain.empty()) opset_ = std::max(opset_, node.opset);
    }
    for (NodeDescription& node : graph.nodes) {
      const bool is_plain = is_taken(node) && !node.inputs.empty() && node.inputs[0] != nullptr &&
                            node.outputs.size() == 1 && node.subgraphs.empty() && can_transpose(node.outputs[0]);
      if (!is_plain || !(convert_image(node) || carry_through(node))) {
        for (Described read : reads_of(node)) restore(read);
      }
      if (is_plain && target_ == Target::Compiler && is_reversible_dequantizer(node))
        dequantizers_[node.outputs[0]] = node;
      nodes_.push_back(std::move(node));
    }
    for (Described output : graph.outputs) restore(output);
    graph.nodes = std::move(nodes_);
  }

 private:
  bool can_run(const NodeDescription& node) const {
    const KernelRegistry* kernels = owner_.plugin_.kernels();
    return target_ == Target::Compiler || (kernels != nullptr && kernels->find(node, owner_.schemas_) != nullptr);
  }

  bool can_transpose(Described value) const { return rank_of(value) >= 3 && can_run(transpose(value, value, true)); }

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

  // Compilers tell values and nodes apart by their names.
  ValueDescription& make_like(Described value) {
    const std::string name = message("{}_nhwc_{}", value->info.name, owner_.values_.size());
    return owner_.values_.emplace_back(ValueDescription{{name, value->info.type}});
  }

  void add_node(NodeDescription node) {
    node.id = owner_.next_id_++;
    node.name = message("{}_nhwc_{}", node.op_type, node.id);
    owner_.schemas_.fill_in_defaults(node);
    nodes_.push_back(std::move(node));
  }

  Described constant_like(Described constant, const Tensor& tensor) {
    ValueDescription& made = make_like(constant);
    made.info.type.shape.emplace();
    for (const int64_t size : tensor.shape()) made.info.type.shape->push_back({size});
    made.weight = [tensor] { return tensor; };
    made.is_constant = true;
    return &made;
  }

  // A compiler takes a node for a quantized one only between a DequantizeLinear and a QuantizeLinear. So a Transpose
  // that comes between such a node and its DequantizeLinear gets a pair of its own.
  void add_transpose(Described from, Described to, bool to_last) {
    const auto found = dequantizers_.find(from);
    if (found == dequantizers_.end()) return add_node(transpose(from, to, to_last));
    const NodeDescription& model = found->second;
    const Described moved = &make_like(to);
    ValueDescription& codes = make_like(to);
    codes.info.type.element = model.inputs[2]->info.type.element;
    const auto add_quantizer = [&](const char* op_type, Described input, Described output) {
      add_node({0, {}, model.domain, op_type, model.opset, {input, model.inputs[1], model.inputs[2]}, {output}});
    };
    add_node(transpose(from, moved, to_last));
    add_quantizer("QuantizeLinear", moved, &codes);
    add_quantizer("DequantizeLinear", &codes, to);
  }

  Described make_twin(Described value) {
    ValueDescription& twin = make_like(value);
    std::vector<Dimension>& shape = *twin.info.type.shape;
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return twins_[value] = &twin;
  }

  Described twin_of(Described value) {
    if (!twins_.contains(value)) add_transpose(value, make_twin(value), true);
    return twins_[value];
  }

  void restore(Described value) {
    if (only_last_.erase(value) > 0) add_transpose(twins_.at(value), value, false);
  }

  // Only the first input and the output change their layout.
  void move_first_operands(NodeDescription& node) {
    for (size_t i = 1; i < node.inputs.size(); ++i) restore(node.inputs[i]);
    node.inputs[0] = twin_of(node.inputs[0]);
    move_output(node);
  }

  void move_output(NodeDescription& node) {
    only_last_.insert(node.outputs[0]);
    node.outputs[0] = make_twin(node.outputs[0]);
  }

  bool wants_last(const NodeDescription& node) const {
    Ep& ep = owner_.plugin_.ep();
    int answer = -1;
    if (ep.should_convert_layout != nullptr)
      call_checked(ep.should_convert_layout, &ep, "", node.op_type.c_str(), Layout::ChannelsLast, &answer);
    return answer < 0 ? matches(node.op_type, kImageOperators) : answer > 0;
  }

  bool convert_image(NodeDescription& node) {
    const int64_t rank = rank_of(node.outputs[0]);
    if (!node.domain.empty() || rank_of(node.inputs[0]) != rank || !wants_last(node)) return false;
    NodeDescription converted = node;
    converted.domain = kChannelsLastDomain;
    // Such a kernel is known by the version of the standard's operator.
    converted.opset = owner_.schemas_.since_version_of(node);
    converted.provider.clear();
    if (!can_run(converted) || !can_transpose(node.inputs[0])) return false;
    if (node.op_type == "Resize" && !move_resized_axes(converted, rank)) return false;
    node = std::move(converted);
    move_first_operands(node);
    return true;
  }

  bool move_resized_axes(NodeDescription& node, int64_t rank) {
    if (node.attributes.contains("axes")) return move_axes(node, "axes", rank);
    for (Described& list : std::span(node.inputs).subspan(1)) {
      if (list == nullptr) continue;
      if (!list->is_constant) return false;
      list = constant_like(list, with_moved_entries(list->weight(), rank));
    }
    return true;
  }

  static bool move_axes(NodeDescription& node, const std::string& attribute, int64_t rank) {
    const auto given = node.attributes.find(attribute);
    const std::optional<Tensor> moved =
        given != node.attributes.end() ? moved_axes(given->second.value, rank) : std::nullopt;
    if (moved) given->second.value = *moved;
    return moved.has_value();
  }

  bool move_reduced_axes(NodeDescription& node, int64_t rank) {
    const auto keeps = node.attributes.find("keepdims");
    if (keeps == node.attributes.end() || keeps->second.value.type() != ElementType::Int64 ||
        std::ranges::count(keeps->second.value.elements<int64_t>(), 1) == 0)
      return false;
    if (node.inputs.size() == 1 || node.inputs[1] == nullptr) return move_axes(node, "axes", rank);
    const std::optional<Tensor> moved =
        node.inputs[1]->is_constant ? moved_axes(node.inputs[1]->weight(), rank) : std::nullopt;
    if (moved) node.inputs[1] = constant_like(node.inputs[1], *moved);
    return moved.has_value();
  }

  bool carry_through(NodeDescription& node) {
    const int64_t rank = rank_of(node.outputs[0]);
    if (!only_last_.contains(node.inputs[0]) || rank_of(node.inputs[0]) != rank) return carry_elements(node, rank);
    const bool reduces = node.domain.empty() && matches(node.op_type, kReductions);
    if (reduces ? !move_reduced_axes(node, rank) : !is_per_tensor_quantizer(node)) return carry_elements(node, rank);
    move_first_operands(node);
    return true;
  }

  bool carry_elements(NodeDescription& node, int64_t rank) {
    const bool joins = node.op_type == "Concat";
    // Before opset 7, broadcasting went by an attribute.
    if (!node.domain.empty() || (!joins && (!matches(node.op_type, kElementwiseOperators) || node.opset < 7)))
      return false;
    const auto is_idle = [](Described input) { return input == nullptr || rank_of(input) == 0; };
    const auto can_follow = [&](Described input) {
      return is_idle(input) || (!joins && reshaped_for(input, rank)) ||
             (rank_of(input) == rank && !input->is_constant && can_transpose(input));
    };
    if (std::ranges::none_of(node.inputs, [&](Described input) { return only_last_.contains(input); }) ||
        !std::ranges::all_of(node.inputs, can_follow) || (joins && !move_axes(node, "axis", rank)))
      return false;
    for (Described& input : node.inputs) {
      if (is_idle(input)) continue;
      if (const std::optional<Shape> shape = reshaped_for(input, rank)) {
        Tensor tensor = input->weight();
        tensor.reinterpret(tensor.type(), *shape);
        input = constant_like(input, tensor);
      } else {
        input = twin_of(input);
      }
    }
    move_output(node);
    return true;
  }

  ChannelsLast& owner_;
  Target target_;
  int64_t opset_ = 1;
  std::vector<NodeDescription> nodes_;
  std::unordered_map<Described, Described> twins_;
  std::unordered_set<Described> only_last_;                      // Nothing has made the value itself yet.
  std::unordered_map<Described, NodeDescription> dequantizers_;  // By their outputs.
};

ChannelsLast::ChannelsLast(const PluginInstance& plugin, Schemas& schemas, size_t& next_id)
    : plugin_(plugin), schemas_(schemas), next_id_(next_id) {
  Ep& ep = plugin.ep();
  Layout layout = Layout::ChannelsFirst;
  if (ep.preferred_layout != nullptr) call_checked(ep.preferred_layout, &ep, &layout);
  is_preferred_ = layout == Layout::ChannelsLast;
}

void ChannelsLast::apply(GraphDescription& graph, Target target, NodeTest is_taken) {
  Change(*this, target).rewrite(graph, is_taken);
}

}  // namespace loadstone::ort_api
