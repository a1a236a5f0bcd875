// Between floats and bytes, with one element in each 32-bit lane.
#pragma once

#include "kernels/integer_table.h"
#include "kernels/simd/vector.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

using IntegerTag = hn::RebindToSigned<Tag>;
using Integers = hn::Vec<IntegerTag>;
inline constexpr IntegerTag kIntegerTag;

template <class D>
HWY_INLINE hn::Vec<D> load_lanes(D tag, const hn::TFromD<D>* from, Whole /*access*/) {
  return hn::LoadU(tag, from);
}
template <class D>
HWY_INLINE hn::Vec<D> load_lanes(D tag, const hn::TFromD<D>* from, Partial access) {
  return hn::LoadN(tag, from, access.count);
}
template <class D>
HWY_INLINE void store_lanes(hn::Vec<D> vector, D tag, hn::TFromD<D>* to, Whole /*access*/) {
  hn::StoreU(vector, tag, to);
}
template <class D>
HWY_INLINE void store_lanes(hn::Vec<D> vector, D tag, hn::TFromD<D>* to, Partial access) {
  hn::StoreN(vector, tag, to, access.count);
}

template <class Byte, class Access>
HWY_INLINE Integers load_bytes(const Byte* from, Access access) {
  return hn::PromoteTo(kIntegerTag, load_lanes(hn::Rebind<Byte, Tag>(), from, access));
}

struct ByteRounding {
  Vector low;
  Vector high;
  Integers zero_point;

  HWY_INLINE explicit ByteRounding(ByteRange range)
      : low(splat(static_cast<float>(range.low - range.zero_point))),
        high(splat(static_cast<float>(range.high - range.zero_point))),
        zero_point(hn::Set(kIntegerTag, range.zero_point)) {}

  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  template <class Access>
  HWY_INLINE void store(Vector x, uint8_t* to, Access access) const {
    const Vector held = hn::Min(hn::IfThenElse(hn::Gt(x, low), x, low), high);
    const Integers codes = hn::Add(hn::BitCast(kIntegerTag, hn::Add(held, splat(0x1.8p23F))), zero_point);
    const hn::Rebind<uint8_t, Tag> bytes;
    store_lanes(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Tag>(), codes)), bytes, to, access);
  }
};

inline void quantize(const float* x, float scale, ByteRange range, uint8_t* y, int64_t count) {
  const ByteRounding rounding(range);
  for_each_vector(count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    rounding.store(hn::Div(access.load(x + i), splat(scale)), y + i, access);
  });
}

// Flipping the top bit makes a signed byte an unsigned one that is 128 higher.
inline void dequantize(const uint8_t* x, bool is_signed, int32_t zero_point, float scale, float* y, int64_t count) {
  const Integers flip = hn::Set(kIntegerTag, is_signed ? 128 : 0);
  const Integers zero = hn::Add(hn::Set(kIntegerTag, zero_point), flip);
  for_each_vector(count, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    access.store(hn::Mul(hn::ConvertTo(kTag, hn::Sub(hn::Xor(load_bytes(x + i, access), flip), zero)), splat(scale)),
                 y + i);
  });
}

inline void widen_bounds(const float* x, int64_t count, float* bounds) {
  Vector low = splat(bounds[0]);
  Vector high = splat(bounds[1]);
  for_each_vector(count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    // In this order, NaN is passed over on every processor.
    low = hn::Min(access.valid_or(access.load(x + i), low), low);
    high = hn::Max(access.valid_or(access.load(x + i), high), high);
  });
  bounds[0] = hn::ReduceMin(kTag, low);
  bounds[1] = hn::ReduceMax(kTag, high);
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
