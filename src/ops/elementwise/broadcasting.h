// What the operators of two broadcast inputs share.
#pragma once

#include <optional>

#include "ops/registry.h"
#include "ops/shapes.h"
#include "ops/strided_loop.h"

namespace loadstone {

class BroadcastingOperator : public Operator {
 public:
  explicit BroadcastingOperator(const Node& node, bool axis_is_for_vectors = false);

  // Before opset 7, broadcasting was asked for by attribute. Without an axis, it meant what it means today.
  static void upgrade(Graph& graph, Node& node);

  bool broadcasts_as_usual() const { return !axis_; }

 protected:
  // Sets the output's shape, and offers it the memory of the inputs.
  void prepare_output(Planning& plan, ElementType type) const;

  // The views are input 0, input 1 and the output.
  StridedLoop loop(const Context& context) const;

  // For as_binary: the operation, unless the inputs broadcast as before opset 7.
  std::optional<kernels::Binary> if_broadcasts_as_usual(kernels::Binary operation) const {
    return axis_ ? std::nullopt : std::optional(operation);
  }

 private:
  Shape second_shape(const Operands& operands) const;

  std::optional<int64_t> axis_;  // Before opset 7: where input 1's axes start among input 0's.
  bool axis_is_for_vectors_;
};

// y = function(a, b) over a loop of three views, of which the last is dense.
template <class A, class B, class Y, class Function>
void map_pairs(const Threads& threads, const StridedLoop& loop, const A* a, const B* b, Y* y,
               const Function& function) {
  const bool a_moves = loop.step(0) != 0;
  const bool b_moves = loop.step(1) != 0;
  loop.for_each_run(threads, 2, [=](const StridedLoop::Offsets& at, int64_t count) {
    const A* left = a + at[0];
    const B* right = b + at[1];
    Y* result = y + at[2];
    for (int64_t i = 0; i < count; ++i) result[i] = function(left[a_moves ? i : 0], right[b_moves ? i : 0]);
  });
}

// The same for float32, on the SIMD kernel. The views may have row strides.
void map_float_pairs(const Threads& threads, const StridedLoop& loop, kernels::Binary operation, const float* a,
                     const float* b, float* y);

// From input 0 to output 0, which may have row strides.
void map_floats(const Context& context, kernels::Activation activation);

}  // namespace loadstone
