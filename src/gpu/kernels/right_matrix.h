// The right factor of a product, or a convolution's filters, in the forms that the shaders read.
#pragma once

#include "gpu/kernels/view.h"

namespace loadstone::gpu {

// How a tensor holds the matrix. Both are by tap, input channel, group and column.
struct RightLayout {
  enum Axis { kTap, kChannel, kGroup, kColumn };

  Shape sizes;
  Shape steps;
};

// Some of the columns, which fit one binding.
struct RightSlice {
  int form;
  RightLayout layout;
  int64_t first_column = 0;
  Memory memory;
  Memory block_factors = Memory::kNothing;
  int64_t block_size = 1;
};

class RightMatrix {
 public:
  // For one that is read from input 1 as it lies.
  RightMatrix() = default;

  // Packs the constant input 1, which `format` describes. It takes 16 bits an element if the model does, or
  // with `in_quads` if that changes none.
  static RightMatrix of_floats(LoadContext& load, const std::string& format, const RightLayout& layout, bool in_quads);
  // Packs the 4-bit codes, scales and zero points of MatMulNBits.
  static RightMatrix of_nibbles(LoadContext& load, int64_t depth, int64_t columns, int64_t block_size);

  // `layout` is that of the input.
  std::vector<RightSlice> slices(KernelContext& context, const RightLayout& layout) const;

 private:
  Memory keep(Tensor weight) { return memory_of_weight(weights_.emplace_back(std::move(weight))); }

  std::vector<Tensor> weights_;
  std::vector<RightSlice> slices_;
};

}  // namespace loadstone::gpu
