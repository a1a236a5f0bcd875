#pragma once

#include "kernels/simd/bytes.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Applies the epilogue to `rows` rows of sums, which lie `sums_stride` apart and have whole vectors.
HWY_NOINLINE inline void finish_sums(const IntegerPanelProduct& product, int64_t first_row, int64_t rows,
                                     const int32_t* sums, int64_t sums_stride) {
  using Result = IntegerEpilogue::Result;
  const IntegerEpilogue epilogue = product.epilogue;
  const ByteRounding rounding(epilogue.range);
  const int32_t* row_sums = product.row_sums;
  const int64_t stride = product.output_stride;
  void* output = product.output;
  for_each_vector(product.columns, [&](int64_t column, auto access) LOADSTONE_INLINE_LAMBDA {
    const Integers offsets = load_lanes(kIntegerTag, epilogue.offsets + column, access);
    const Integers zero_points = row_sums != nullptr
                                     ? load_lanes(kIntegerTag, epilogue.right_zero_points + column, access)
                                     : hn::Zero(kIntegerTag);
    const auto for_each_total = [&](const auto& store) LOADSTONE_INLINE_LAMBDA {
      for (int64_t row = 0, at = first_row * stride + column; row < rows; ++row, at += stride) {
        Integers total = hn::Add(hn::LoadU(kIntegerTag, sums + row * sums_stride + column), offsets);
        if (row_sums != nullptr)
          total = hn::Sub(total, hn::Mul(zero_points, hn::Set(kIntegerTag, row_sums[first_row + row])));
        store(total, at);
      }
    };
    if (epilogue.result == Result::Int32) {
      return for_each_total([&](Integers total, int64_t at) LOADSTONE_INLINE_LAMBDA {
        store_lanes(total, kIntegerTag, static_cast<int32_t*>(output) + at, access);
      });
    }
    const Vector scales = access.load(epilogue.scales + column);
    const Vector bias = access.load(epilogue.bias + column);
    // Not fused, so that the bytes are the same on every processor.
    const auto real = [&](Integers total) LOADSTONE_INLINE_LAMBDA {
      return hn::Add(hn::Mul(hn::ConvertTo(kTag, total), scales), bias);
    };
    if (epilogue.result == Result::Float) {
      return for_each_total([&](Integers total, int64_t at) LOADSTONE_INLINE_LAMBDA {
        access.store(real(total), static_cast<float*>(output) + at);
      });
    }
    for_each_total([&](Integers total, int64_t at) LOADSTONE_INLINE_LAMBDA {
      rounding.store(real(total), static_cast<uint8_t*>(output) + at, access);
    });
  });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
