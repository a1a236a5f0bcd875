#include "session/certain_types.h"

#include "base/strings.h"

namespace loadstone {
namespace {

constexpr std::string_view kBroadcasting =
    "Add|And|BitShift|BitwiseAnd|BitwiseOr|BitwiseXor|Div|Equal|Greater|GreaterOrEqual|Less|LessOrEqual|Max|Mean|Min|"
    "Mod|Mul|Or|Pow|Sub|Sum|Where|Xor";
constexpr std::string_view kShapedAsFirstInput =
    "Abs|Acos|Acosh|Asin|Asinh|Atan|Atanh|BatchNormalization|BitwiseNot|Cast|CastLike|Ceil|Celu|Clip|Cos|Cosh|CumSum|"
    "DequantizeLinear|Dropout|DynamicQuantizeLinear|Elu|Erf|Exp|Floor|Gelu|GroupNormalization|HardSigmoid|HardSwish|"
    "Hardmax|Identity|InstanceNormalization|IsInf|IsNaN|LRN|LayerNormalization|LeakyRelu|Log|LogSoftmax|"
    "LpNormalization|Mish|Neg|Not|PRelu|QuantizeLinear|RMSNormalization|Reciprocal|Relu|Round|ScatterElements|"
    "ScatterND|Selu|Shrink|Sigmoid|Sign|Sin|Sinh|Softmax|Softplus|Softsign|Sqrt|Swish|Tan|Tanh|ThresholdedRelu|Trilu";
// They keep the batch, and each other axis depends only on the same one of the image, and on the weights' shapes.
constexpr std::string_view kOnImages =
    "AveragePool|Conv|ConvInteger|ConvTranspose|DepthToSpace|GlobalAveragePool|GlobalMaxPool|LpPool|MaxPool|"
    "QLinearConv|SpaceToDepth";
// Each axis depends only on the same one of the first input, and on the other inputs' elements.
constexpr std::string_view kAxisByAxis =
    "ArgMax|ArgMin|Pad|ReduceL1|ReduceL2|ReduceMax|ReduceMean|ReduceMin|ReduceProd|ReduceSum|Resize|Slice|Split|Tile|"
    "Upsample";

// The file's declaration, as far as it agrees with what is certain.
ValueType declared_type_of(const Variable& variable) {
  ValueType type = variable.declared ? *variable.declared : ValueType();
  const Hint hint = variable.constant ? Hint{variable.type(), variable.constant->shape(), true} : variable.hint;
  if (hint.type == ElementType::Undefined ||
      (type.kind != ValueType::Kind::Unknown && type.kind != ValueType::Kind::Tensor))
    return type;
  type.kind = ValueType::Kind::Tensor;
  type.element = hint.type;
  if (!hint.shape) return type;
  if (!type.shape || std::ssize(*type.shape) != hint.shape->rank())
    type.shape.emplace(static_cast<size_t>(hint.shape->rank()));
  for (int64_t axis = 0; axis < hint.shape->rank(); ++axis) {
    const int64_t size = hint.sizes_are_fixed ? (*hint.shape)[axis] : axis == 1 ? hint.channels : -1;
    if (size >= 0) (*type.shape)[axis] = {size, "", (*type.shape)[axis].denotation};
  }
  return type;
}

// The axes are aligned at their ends.
std::vector<Dimension> broadcast_axes(std::vector<Dimension> a, std::vector<Dimension> b) {
  if (a.size() < b.size()) std::swap(a, b);
  auto joint = a.end() - std::ssize(b);
  for (const Dimension& other : b) {
    if (joint->size == 1 || (other.is_fixed() && other.size != 1)) {
      *joint = other;
    } else if (!joint->is_fixed() && other.size != 1 && other.name != joint->name) {
      *joint = {};
    }
    ++joint;
  }
  return a;
}

// The sizes that a Reshape's second input spells out. Exporters join it from constants and sizes of other values.
std::vector<Dimension> spelled_sizes(const Variable& shape) {
  const bool is_joined = shape.producer != nullptr && shape.producer->is("Concat");
  std::vector<Dimension> axes;
  for (size_t i = 0; i < (is_joined ? shape.producer->inputs.size() : 1); ++i) {
    const Variable& piece = is_joined ? *shape.producer->inputs[i] : shape;
    if (piece.constant && piece.type() == ElementType::Int64) {
      for (const int64_t size : piece.constant->tensor().elements<int64_t>()) axes.push_back({size > 0 ? size : -1});
    } else if (piece.hint.sizes_are_fixed && piece.hint.shape->element_count() == 1) {
      axes.emplace_back();
    } else {
      return {};
    }
  }
  return axes;
}

}  // namespace

ValueType& CertainTypes::entry(const Variable& variable) {
  const auto [found, is_new] = types_.try_emplace(&variable);
  if (is_new) found->second = declared_type_of(variable);
  return found->second;
}

const CertainTypes::Axes* CertainTypes::axes_of(const Variable* variable) {
  return variable != nullptr && entry(*variable).shape ? &*entry(*variable).shape : nullptr;
}

void CertainTypes::visit(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    auto outer = node.captures.begin();
    for (const Subgraph& subgraph : node.subgraphs) {
      for (const Variable* capture : subgraph.graph->captures) types_[capture] = entry(**outer++);
      visit(*subgraph.graph);
    }
    for (const Variable* output : node.outputs) {
      // Before opset 7, broadcasting went by an attribute.
      if (output == nullptr || !node.domain.empty() || node.opset < 7 || axes_of(node.input(0)) == nullptr) continue;
      const Axes implied = implied_by(node, *output);
      ValueType& type = entry(*output);
      if (implied.empty() || type.kind != ValueType::Kind::Tensor) continue;
      Axes& axes = type.shape ? *type.shape : type.shape.emplace(implied.size());
      for (size_t i = 0; i < axes.size() && implied.size() == axes.size(); ++i) {
        if (implied[i].is_fixed() || (!axes[i].is_fixed() && axes[i].name.empty()))
          axes[i] = {implied[i].size, implied[i].name, axes[i].denotation};
      }
    }
  }
}

CertainTypes::Axes CertainTypes::implied_by(const Node& node, const Variable& output) {
  const Axes& first = *axes_of(node.inputs[0]);
  if (matches(node.op_type, kShapedAsFirstInput)) return &output == node.outputs[0] ? first : Axes();
  if (matches(node.op_type, kBroadcasting)) return broadcast(node);
  // Without a hint, the node may not have been checked.
  if (!output.hint.shape) return {};
  if (matches(node.op_type, kOnImages) || matches(node.op_type, kAxisByAxis) || node.is("Concat"))
    return axis_by_axis(node, output);
  if (matches(node.op_type, "Gemm|MatMul|MatMulInteger")) return product(node);
  if (node.is("Gather")) return gathered(node);
  if (node.is("Reshape")) return spelled_sizes(*node.inputs[1]);
  if (node.is("Flatten") && node.attributes.integer("axis", 1) == 1 && !first.empty()) {
    const bool is_fixed = std::all_of(first.begin() + 1, first.end(), std::mem_fn(&Dimension::is_fixed));
    return {first[0], {is_fixed ? output.hint.shape->back() : -1}};
  }
  if (!node.is("Transpose")) return {};
  if (!node.attributes.has("perm")) return {first.rbegin(), first.rend()};
  Axes moved;
  for (const int64_t axis : node.attributes.integers("perm")) {
    if (axis >= 0 && axis < std::ssize(first)) moved.push_back(first[static_cast<size_t>(axis)]);
  }
  return moved;
}

CertainTypes::Axes CertainTypes::broadcast(const Node& node) {
  Axes joint;
  for (const Variable* input : node.inputs) {
    if (axes_of(input) == nullptr) return {};
    joint = broadcast_axes(std::move(joint), *axes_of(input));
  }
  return joint;
}

CertainTypes::Axes CertainTypes::axis_by_axis(const Node& node, const Variable& output) {
  const Axes& first = *axes_of(node.inputs[0]);
  const bool is_on_images = matches(node.op_type, kOnImages);
  if (std::ssize(first) != output.rank() || node.attributes.has("keep_aspect_ratio_policy")) return {};
  std::vector<bool> is_certain;
  for (const Dimension& axis : first) is_certain.push_back(axis.is_fixed());
  for (const Variable* other : std::span(node.inputs).subspan(1)) {
    if (other == nullptr || other->constant || (is_on_images && other->hint.sizes_are_fixed)) continue;
    const Axes* axes = axes_of(other);
    if (!node.is("Concat") || axes == nullptr || axes->size() != first.size()) return {};
    for (size_t i = 0; i < first.size(); ++i) is_certain[i] = is_certain[i] && (*axes)[i].is_fixed();
  }
  Axes axes(first.size());
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const bool is_kept =
        node.is("Concat") ? (node.attributes.integer("axis", 0) - i) % output.rank() != 0 : is_on_images && i == 0;
    axes[i] = is_kept ? first[i] : Dimension{is_certain[i] ? (*output.hint.shape)[i] : -1};
  }
  return axes;
}

CertainTypes::Axes CertainTypes::product(const Node& node) {
  const Axes* b = axes_of(node.input(1));
  const Axes& a = *axes_of(node.inputs[0]);
  if (b == nullptr || a.size() < 2 || b->size() < 2) return {};
  Axes axes = broadcast_axes({a.begin(), a.end() - 2}, {b->begin(), b->end() - 2});
  axes.push_back(a.end()[node.attributes.flag("transA", false) ? -1 : -2]);
  axes.push_back(b->end()[node.attributes.flag("transB", false) ? -2 : -1]);
  return axes;
}

CertainTypes::Axes CertainTypes::gathered(const Node& node) {
  Axes axes = *axes_of(node.inputs[0]);
  const Axes* indices = axes_of(node.input(1));
  const int64_t axis = node.attributes.integer("axis", 0);
  if (indices == nullptr || axis < -std::ssize(axes) || axis >= std::ssize(axes)) return {};
  axes.insert(axes.erase((axis < 0 ? axes.end() : axes.begin()) + axis), indices->begin(), indices->end());
  return axes;
}

}  // namespace loadstone
