// Operators that a program adds to a session.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loadstone/value.h"
#include "loadstone/value_type.h"

namespace loadstone {

// A node of the model, as its operator sees it when the session is made.
struct CustomNode {
  struct Operand {
    ValueInfo info;  // Without a name if the node leaves it out. Its type holds only what is certain.
    std::optional<Tensor> constant;
    bool is_used = false;
  };

  std::string name;
  std::string domain;
  std::string op_type;
  int64_t opset = 0;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  // A number or a string is a scalar, and a list is a vector.
  std::map<std::string, Tensor, std::less<>> attributes;
};

// One run of a node.
class CustomCall {
 public:
  virtual ~CustomCall() = default;

  // None if the node leaves it out. It must not be changed.
  virtual const Value& input(int index) const = 0;
  virtual void set_output(int index, Value value) = 0;

  // Runs tasks 0 to count - 1 on the session's threads, and rethrows the first error.
  virtual void for_each(int64_t count, const std::function<void(int64_t)>& task) const = 0;
};

// Any number of threads may call it at once. It reports a failure by throwing an Error.
using CustomKernel = std::function<void(CustomCall&)>;

struct CustomOperator {
  std::string domain;  // Empty for the standard's default domain.
  std::string name;
  // Called once for each node that is left after optimization. It throws an Error to refuse the model.
  std::function<CustomKernel(const CustomNode&)> create;
};

}  // namespace loadstone
