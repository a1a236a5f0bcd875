#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loadstone/custom_operator.h"
#include "ort_api/abi.h"

namespace loadstone::ort_api {

// What a client's operator says about itself. No field that is newer than its version is read.
class Declaration {
 public:
  explicit Declaration(const CustomOp& op);

  // Why the operator cannot serve the node, or these types of its inputs. Undefined fits any. Empty if it can.
  std::string objection(const CustomNode& node) const;
  std::string objection(std::span<const ElementType> inputs) const;

  // Where the operator leaves an output's type open, it is that in the model, or else that of an input left open.
  std::vector<ElementType> output_types(const CustomNode& node, std::span<const ElementType> inputs) const;

 private:
  struct Operand {
    ElementType type;
    Presence presence;
  };
  using Operands = std::vector<Operand>;

  // The last operand stands for all further ones.
  static const Operand& at(const Operands& operands, size_t index) {
    return operands[std::min(index, operands.size() - 1)];
  }
  static bool takes(const Operands& operands, size_t count);

  std::string provider_;
  Operands inputs_;
  Operands outputs_;
  size_t least_variadic_inputs_ = 0;
  int64_t first_opset_ = 1;
  int64_t last_opset_ = INT64_MAX;
};

}  // namespace loadstone::ort_api
