// The right factor of a product, or a convolution's filters, in the forms that the shaders read.
#pragma once

#include "gpu/kernels/view.h"
#include "ops/quantized/low_bit_weights.h"

namespace loadstone::gpu {

// How a tensor holds the matrix. Both are by tap, input channel, group and column.
struct RightLayout {
  enum Axis { kTap, kChannel, kGroup, kColumn };

  Shape sizes;
  Shape steps;
};

// Some of the columns, which fit one binding.
struct RightSlice {
  RightLayout layout;
  Memory memory;
  int64_t first_column = 0;
  bool is_padded = false;  // Each column's taps and channels lie in order, and zeros follow up to a whole chunk.

  // For codes. The scales and zero points are those of all slices.
  int form = shader::kFloats;
  int64_t block_size = 1;
  Memory scales = Memory::kNothing;
  std::optional<Memory> zero_points;
};

class RightMatrix {
 public:
  // What lies side by side. A product reads along the depth, and the shader for windows along the columns.
  enum class Order { Depth, Columns };

  // For one that is read from input 1 as it lies.
  RightMatrix() = default;

  // Packs the constant input 1, which `format` describes. It takes 16 bits an element if the model does, or for a
  // product if that changes none.
  static RightMatrix of_floats(LoadContext& load, const std::string& format, const RightLayout& layout, Order order);
  // Packs the weights of MatMulNBits. They take as many bytes as in the model.
  static RightMatrix of_codes(LoadContext& load, const LowBitAttributes& sizes);

  // `layout` is that of the input.
  std::vector<RightSlice> slices(KernelContext& context, const RightLayout& layout) const;

 private:
  Memory keep(Tensor weight) { return memory_of_weight(weights_.emplace_back(std::move(weight))); }

  std::vector<Tensor> weights_;
  std::vector<RightSlice> slices_;
};

}  // namespace loadstone::gpu
