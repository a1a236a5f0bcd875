#pragma once

#include "kernels/integer_product.h"
#include "ops/operator.h"
#include "ops/scratch.h"

namespace loadstone {

// W or R of DynamicQuantizeLSTM: bytes of [directions][depth][gates]. The two inputs from `scales` on are the scales
// and the zero points, for each direction, or for each direction and gate.
class ByteProjection {
 public:
  ByteProjection(int input, int scales) : input_(input), scales_(scales) {}

  void pack(Packing& packing);
  void check(const Planning& plan, std::string_view role, const Shape& shape) const;

  // As in Projection.
  Tensor matrices(const Context& context) const;

  struct Buffers {
    uint8_t* left;
    int32_t* offsets;
    int32_t* zero_points;
    float* scales;
    float* zeros;
  };
  static Buffers take_buffers(Scratch& scratch, int64_t left_size, int64_t gates);

  // result = left x this direction's matrix. First, `left` is rounded to the bytes that DynamicQuantizeLinear would
  // choose for its first `counted` elements.
  void apply(const Context& context, const Tensor& matrices, int64_t direction, const float* left, int64_t rows,
             int64_t counted, float* result, const Buffers& buffers) const;

 private:
  static Tensor packed(const Threads& threads, const Tensor& weights);

  int input_;
  int scales_;
  Tensor packed_;
};

}  // namespace loadstone
