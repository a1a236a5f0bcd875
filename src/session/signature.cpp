#include "session/signature.h"

#include <unordered_set>

#include "base/booleans.h"
#include "base/device.h"
#include "base/format.h"
#include "base/sparse.h"
#include "base/strings.h"
#include "session/declared_shapes.h"

namespace loadstone {
namespace {

std::string list_names(const std::vector<ValueInfo>& infos) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(infos.size(), kMostListed); ++i) names.push_back(in_quotes(infos[i].name));
  if (infos.size() > kMostListed) names.push_back(message("{} more", infos.size() - kMostListed));
  return names.empty() ? "none" : join_words(names);
}

// What to do about the first way in which the value does not fit the type. Empty if it fits.
std::string layout_mismatch(ElementType element, const Shape& shape, const ValueType& type) {
  if (element == ElementType::Undefined) return "Give it a type and a shape.";
  if (type.element != ElementType::Undefined && element != type.element)
    return message("Convert it to {}.", type.element);
  if (!type.shape) return "";
  if (shape.rank() != std::ssize(*type.shape)) return message("Reshape it to rank {}.", type.shape->size());
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    const Dimension& dimension = (*type.shape)[axis];
    if (dimension.is_fixed() && dimension.size != shape[axis])
      return message("Make axis {} of size {}.", axis, dimension.size);
  }
  return "";
}

std::string tensor_mismatch(const Tensor& tensor, const ValueType& type) {
  return layout_mismatch(tensor.type(), tensor.shape(), type);
}

std::string mismatch(const Value& value, const ValueType& type) {
  const ValueType unknown;
  const ValueType& inner = type.inner ? *type.inner : unknown;
  switch (type.kind) {
    case ValueType::Kind::Unknown: return "";
    case ValueType::Kind::Optional: return value.is_none() ? "" : mismatch(value, inner);
    case ValueType::Kind::Tensor: return value.is_tensor() ? tensor_mismatch(value.tensor(), type) : "Give a tensor.";
    case ValueType::Kind::Sparse:
      if (value.kind() != Value::Kind::Sparse) return "Give a sparse tensor.";
      if (value.sparse().format == SparseTensor::Format::Undefined) return "Give it its indices.";
      return layout_mismatch(value.sparse().values.type(), value.sparse().shape, type);
    case ValueType::Kind::Map:
      if (value.kind() != Value::Kind::Map) return "Give a map.";
      if (value.map().keys.type() != type.element) return message("Convert its keys to {}.", type.element);
      return tensor_mismatch(value.map().values, {.element = inner.element});
    case ValueType::Kind::Sequence: break;
  }
  if (value.kind() != Value::Kind::Sequence) return "Give a sequence.";
  // The items' declared shape is often that of one example, so only their type is held to.
  const ValueType item_type = {inner.kind, inner.element, std::nullopt, inner.inner};
  for (const Value& item : value.sequence().items) {
    const std::string advice = mismatch(item, item_type);
    if (!advice.empty()) return message("One item is {}. {}", item, advice);
  }
  return "";
}

// Operators need aligned, valid elements on the host.
Tensor borrowed(const Tensor& tensor, Stream* stream) {
  if (tensor.storage().device != nullptr) return copy_to(tensor, nullptr, stream);
  require_memory(tensor, "input");
  if (!is_aligned(tensor)) return tensor.clone();
  return with_valid_booleans(Tensor::borrow(tensor.type(), tensor.shape(), tensor.data()));
}

Value borrowed(const Value& value, Stream* stream) {
  if (value.is_tensor()) return borrowed(value.tensor(), stream);
  if (value.kind() == Value::Kind::Map)
    return Map{borrowed(value.map().keys, stream), borrowed(value.map().values, stream)};
  if (value.kind() == Value::Kind::Sparse)
    return with_parts(value.sparse(), [&](const Tensor& part) { return borrowed(part, stream); });
  if (value.is_none()) return value;
  Sequence sequence;
  for (const Value& item : value.sequence().items) sequence.items.push_back(borrowed(item, stream));
  return sequence;
}

// A machine's GPUs often have one name.
std::string describe(const Device& device) {
  return in_quotes(device.name()) + (device.has_addresses() ? message(" ({}:{})", device.type(), device.number()) : "");
}

bool has_fixed_shape(const ValueInfo& info) {
  return info.type.shape && std::ranges::all_of(*info.type.shape, &Dimension::is_fixed);
}

}  // namespace

void require_memory(const Tensor& tensor, std::string_view role) {
  if (tensor.storage().buffer == nullptr && tensor.size() > 0)
    fail_argument("an {} of {} has no memory.", role, tensor);
}

bool is_aligned(const Tensor& tensor) {
  const auto alignment = static_cast<uintptr_t>(std::clamp(bits_of(tensor.type()) / 8, 1, 8));
  return reinterpret_cast<uintptr_t>(tensor.data()) % alignment == 0;
}

void fail_unknown_name(std::string_view role, const std::string& name, const std::vector<ValueInfo>& known) {
  fail_argument("the model has no {0} named {1}. Its {0}s are {2}.", role, in_quotes(name), list_names(known));
}

Signature::ScalarShapes Signature::scalar_shapes_of(const Port& input, const Graph& graph) {
  const ValueType& type = input.info.type;
  if (type.kind != ValueType::Kind::Tensor || !type.shape || !type.shape->empty()) return ScalarShapes::None;
  if (!rewrites_rely_on_rank(graph)) return ScalarShapes::AnyShape;
  return rewrites_rely_on_rank(*input.variable) ? ScalarShapes::OneElementAsScalar : ScalarShapes::OneElement;
}

Signature::Signature(const Graph& graph, size_t hidden_inputs) {
  for (const Port& input : graph.inputs) {
    all_inputs_.push_back(input.info);
    accepted_devices_.emplace_back();
    scalar_shapes_.push_back(scalar_shapes_of(input, graph));
    may_be_absent_.push_back(input.info.type.kind == ValueType::Kind::Optional || !input.variable->is_used());
    defaults_.push_back(input.default_value ? Value(input.default_value->tensor()) : Value());
    if (input.default_value && input.info.type.kind == ValueType::Kind::Sparse)
      defaults_.back() = sparse_of(defaults_.back().tensor());
    if (input.default_value && !mismatch(defaults_.back(), input.info.type).empty()) {
      fail_graph("input {} is declared as {}, but its initializer is {}.", in_quotes(input.info.name), input.info.type,
                 defaults_.back());
    }
    if (all_inputs_.size() > graph.inputs.size() - hidden_inputs) continue;
    input_indices_[input.info.name] = all_inputs_.size() - 1;
    (input.default_value ? overridable_ : required_).push_back(input.info);
  }
  for (const Port& output : graph.outputs) {
    output_indices_[output.info.name] = outputs_.size();
    outputs_.push_back(output.info);
  }
}

void Signature::complete_outputs(const Graph& graph) {
  const bool sizes_are_certain = std::ranges::all_of(all_inputs_, has_fixed_shape);
  std::unordered_set<std::string_view> input_axes;
  for (const ValueInfo& input : all_inputs_) {
    if (!input.type.shape) continue;
    for (const Dimension& axis : *input.type.shape) input_axes.insert(axis.name);
  }
  input_axes.erase("");
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Variable& variable = *graph.outputs[i].variable;
    ValueType& type = outputs_[i].type;
    if (variable.type() == ElementType::Undefined) continue;
    if (type.kind == ValueType::Kind::Unknown) type.kind = ValueType::Kind::Tensor;
    if (type.kind != ValueType::Kind::Tensor) continue;
    if (type.element == ElementType::Undefined) type.element = variable.type();
    if (!type.shape && variable.rank() >= 0) type.shape.emplace(static_cast<size_t>(variable.rank()));
    if (!type.shape || std::ssize(*type.shape) != variable.rank()) continue;
    const Shape& shape = variable.constant ? variable.constant->shape() : *variable.hint.shape;
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      Dimension& dimension = (*type.shape)[axis];
      // With free axes, a size is only what the stand-in sizes agreed on. That is trusted for a width, which
      // exporters often fail to declare, unless the model ties it to an input.
      const bool is_width =
          axis > 0 && axis == shape.rank() - 1 && shape[axis] > 1 && !input_axes.contains(dimension.name);
      if (!dimension.is_fixed() && shape[axis] >= 0 && (sizes_are_certain || is_width))
        dimension = {shape[axis], "", dimension.denotation};
    }
  }
}

void Signature::accept_on_device(const Device* device, FunctionRef<bool(size_t)> may_be_there) {
  devices_.push_back(device);
  for (size_t i = 0; i < accepted_devices_.size(); ++i) {
    if (may_be_there(i)) accepted_devices_[i].push_back(device);
  }
}

void Signature::require_own_device(const Device* device, FunctionRef<std::string()> what) const {
  if (device == nullptr || has(devices_, device)) return;
  std::vector<std::string> names;
  for (const Device* own : devices_) {
    if (own->type() == device->type()) names.push_back(describe(*own));
  }
  if (names.empty()) return;
  fail_argument("{} is on {}, but the session runs on another device: {}. Make it there, or copy it through the host.",
                what(), describe(*device), join_words(names));
}

std::vector<Value> Signature::arrange_inputs(const std::vector<NamedValue>& given, Stream* stream) const {
  std::vector<Value> values(all_inputs_.size());
  for (const auto& [name, value] : given) {
    const auto found = input_indices_.find(name);
    if (found == input_indices_.end()) fail_unknown_name("input", name, required_);
    const ValueType& type = all_inputs_[found->second].type;
    const ScalarShapes allowed = scalar_shapes_[found->second];
    const bool is_excused = allowed == ScalarShapes::AnyShape ||
                            (allowed != ScalarShapes::None && value.is_tensor() && value.tensor().size() == 1);
    const std::string advice = is_excused ? mismatch(value, {type.kind, type.element}) : mismatch(value, type);
    if (!advice.empty()) {
      fail_argument("input {} is {}, but the model expects {}.\n{}", in_quotes(name), value, type, advice);
    }
    if (!values[found->second].is_none()) fail_argument("input {} is given twice. Give it once.", in_quotes(name));
    const Device* device = device_of(value);
    require_own_device(device, [&] { return "input " + in_quotes(found->first); });
    values[found->second] = has(accepted_devices_[found->second], device) ? value : borrowed(value, stream);
    if (allowed == ScalarShapes::OneElementAsScalar)
      values[found->second].tensor().reinterpret(value.tensor().type(), {});
  }

  std::vector<std::string> missing;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_none()) values[i] = borrowed(defaults_[i], nullptr);
    if (!values[i].is_none() || may_be_absent_[i]) continue;
    missing.push_back(message("{} ({})", in_quotes(all_inputs_[i].name), all_inputs_[i].type));
  }
  if (missing.size() == 1) fail_argument("input {} is missing. Give a value for it.", missing[0]);
  if (!missing.empty()) fail_argument("inputs {} are missing. Give a value for each.", join_words(missing));
  return values;
}

const Device* Signature::device_of_input(const std::string& name) const {
  const auto found = input_indices_.find(name);
  if (found == input_indices_.end()) fail_unknown_name("input", name, required_);
  return accepted_devices_[found->second].empty() ? nullptr : accepted_devices_[found->second][0];
}

size_t Signature::output_index(const std::string& name) const {
  const auto found = output_indices_.find(name);
  if (found == output_indices_.end()) fail_unknown_name("output", name, outputs_);
  return found->second;
}

}  // namespace loadstone
