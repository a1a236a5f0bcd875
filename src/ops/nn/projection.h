#pragma once

#include "ops/operator.h"

namespace loadstone {

// Some gates of a recurrent operator's W or R, which is [directions][gates x hidden size][depth].
class Projection {
 public:
  Projection(int input, int64_t first_gate, int64_t gates, int64_t all_gates)
      : input_(input), first_gate_(first_gate), gates_(gates), all_gates_(all_gates) {}

  void pack(Packing& packing);

  // The matrices in the form that `apply` takes. Unless they are constant, that packs them anew.
  Tensor matrices(const Context& context) const;

  // result[rows][these gates] = left[rows][depth] x transpose(this direction's matrix), for float and double.
  template <class T>
  void apply(const Context& context, const Tensor& matrices, int64_t direction, const T* left, int64_t rows, T* result,
             int64_t result_stride) const;

 private:
  Tensor packed(const Threads& threads, const Tensor& weights) const;

  int input_;
  int64_t first_gate_;
  int64_t gates_;
  int64_t all_gates_;
  Tensor packed_;
};

}  // namespace loadstone
