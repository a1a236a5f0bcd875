#pragma once

#include <array>

#include "kernels/code_product.h"
#include "ops/nn/projection.h"

namespace loadstone {

// One linear layer of each expert of a mixture. Its weights are [expert][column][depth], as floats or as codes.
class ExpertLayer {
 public:
  struct Inputs {
    int weights;
    int bias;
    int scales = -1;  // This and the next are for codes.
    int zero_points = -1;
  };

  // `bits` is 0 for floats. A `block_size` of 0 means one scale for each column.
  ExpertLayer(Inputs inputs, int bits, int64_t block_size)
      : inputs_(inputs), bits_(bits), block_size_(block_size), projection_(inputs.weights, 0, 1, 1) {}

  bool is_given(const Operands& operands) const { return operands.has_input(inputs_.weights); }
  int64_t depth(const Operands& operands) const;

  void pack(Packing& packing);

  // Throws unless its operands fit these sizes.
  void check(const Operands& operands, int64_t experts, int64_t columns, int64_t depth) const;

  // In floats.
  int64_t scratch_size(const Planning& plan, int64_t rows) const;

  // The weights, scales and zero points in the form that `apply` takes. It packs those that are not constant.
  using Packed = std::array<Tensor, 3>;
  Packed packed(const Context& context) const;

  // result[rows][columns] = left[rows][depth] x transpose(this expert's weights) + its bias
  void apply(const Context& context, const Packed& packed, int64_t expert, const float* left, int64_t rows,
             float* result, float* scratch) const;

 private:
  // The kernels' blocks are a power of two. A column with one scale repeats it.
  int64_t kernel_block() const { return block_size_ > 0 ? block_size_ : 128; }
  int64_t depth_of(const Shape& weights) const { return bits_ > 0 ? weights[2] * 8 / bits_ : weights[2]; }
  kernels::CodeProduct sizes_of(const Operands& operands, int64_t rows) const;
  void check_part(const Tensor& given, size_t part, const Shape& weights) const;
  Tensor packed_part(const Threads& threads, const Tensor& given, size_t part, const Shape& weights) const;

  Inputs inputs_;
  int bits_;
  int64_t block_size_;
  Projection projection_;
  Packed packed_;
};

}  // namespace loadstone
