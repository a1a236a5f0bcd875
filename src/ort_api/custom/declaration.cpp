#include "ort_api/custom/declaration.h"

#include "base/format.h"
#include "ort_api/status.h"
#include "ort_api/types.h"

namespace loadstone::ort_api {

Declaration::Declaration(const CustomOp& op) {
  const auto read_operands = [&](auto count, auto type, auto presence) {
    Operands operands(call_client(count, &op));
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = {element_type_from_client(call_client(type, &op, i)),
                     presence != nullptr ? call_client(presence, &op, i) : Presence::Required};
    }
    return operands;
  };
  const bool has_presence = op.version >= CustomOp::kVersionWithOptional;
  inputs_ = read_operands(op.input_count, op.input_type, has_presence ? op.input_presence : nullptr);
  outputs_ = read_operands(op.output_count, op.output_type, has_presence ? op.output_presence : nullptr);
  if (const char* provider = op.provider != nullptr ? call_client(op.provider, &op) : nullptr) provider_ = provider;
  if (op.version >= CustomOp::kVersionWithVariadic && op.least_variadic_inputs != nullptr && !inputs_.empty() &&
      inputs_.back().presence == Presence::Variadic) {
    least_variadic_inputs_ = static_cast<size_t>(std::max(call_client(op.least_variadic_inputs, &op), 0));
  }
  if (op.version < CustomOp::kVersionWithOpsets) return;
  if (op.start_version != nullptr) first_opset_ = call_client(op.start_version, &op);
  if (op.end_version != nullptr) last_opset_ = call_client(op.end_version, &op);
}

bool Declaration::takes(const Operands& operands, size_t count) {
  return count <= operands.size() || (!operands.empty() && operands.back().presence == Presence::Variadic);
}

std::string Declaration::objection(const CustomNode& node) const {
  // Its kernel would take the host's pointers for that device's.
  if (!provider_.empty() && provider_ != "CPUExecutionProvider") return message("is for {}", printable(provider_));
  if (node.opset < first_opset_ || node.opset > last_opset_) return message("is not for opset {}", node.opset);
  if (!takes(inputs_, node.inputs.size())) return message("takes at most {} inputs", inputs_.size());
  if (!takes(outputs_, node.outputs.size())) return message("gives at most {} outputs", outputs_.size());
  if (least_variadic_inputs_ > 0 && node.inputs.size() < inputs_.size() - 1 + least_variadic_inputs_)
    return message("takes at least {} inputs", inputs_.size() - 1 + least_variadic_inputs_);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const bool is_given = i < node.inputs.size() && !node.inputs[i].info.name.empty();
    if (!is_given && inputs_[i].presence == Presence::Required) return message("needs input {}", i);
  }
  std::vector<ElementType> types;
  for (const CustomNode::Operand& input : node.inputs) types.push_back(input.info.type.element);
  return objection(types);
}

std::string Declaration::objection(std::span<const ElementType> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ElementType wanted = at(inputs_, i).type;
    if (wanted != ElementType::Undefined && inputs[i] != ElementType::Undefined && inputs[i] != wanted)
      return message("takes {} as input {}, not {}", wanted, i, inputs[i]);
  }
  return "";
}

std::vector<ElementType> Declaration::output_types(const CustomNode& node, std::span<const ElementType> inputs) const {
  ElementType open_input = ElementType::Undefined;
  for (size_t i = 0; i < inputs.size() && open_input == ElementType::Undefined; ++i) {
    if (at(inputs_, i).type == ElementType::Undefined) open_input = inputs[i];
  }
  std::vector<ElementType> types;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    ElementType type = at(outputs_, i).type;
    if (type == ElementType::Undefined) type = node.outputs[i].info.type.element;
    types.push_back(type != ElementType::Undefined ? type : open_input);
  }
  return types;
}

}  // namespace loadstone::ort_api
