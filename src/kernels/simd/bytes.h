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

  // In this order, Max passes over NaN on every processor. Adding 1.5 * 2^23 leaves the nearest integer in the low
  // bits.
  template <class Access>
  HWY_INLINE void store(Vector x, uint8_t* to, Access access) const {
    const Vector held = hn::Min(hn::Max(x, low), high);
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
struct ByteReader {
  Integers flip;
  Integers zero_point;
  Vector scale;

  HWY_INLINE ByteReader(bool is_signed, int32_t zero, float unit)
      : flip(hn::Set(kIntegerTag, is_signed ? 128 : 0)),
        zero_point(hn::Add(hn::Set(kIntegerTag, zero), flip)),
        scale(splat(unit)) {}

  HWY_INLINE Vector value_of(Integers bytes) const {
    return hn::Mul(hn::ConvertTo(kTag, hn::Sub(hn::Xor(bytes, flip), zero_point)), scale);
  }
};

inline void dequantize(const uint8_t* x, bool is_signed, int32_t zero_point, float scale, float* y, int64_t count) {
  const ByteReader reader(is_signed, zero_point, scale);
  for_each_vector(count, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    access.store(reader.value_of(load_bytes(x + i, access)), y + i);
  });
}

inline void combine_bytes(Binary operation, const ByteSource& a, const ByteSource& b, float scale, ByteRange range,
                          uint8_t* y, int64_t count) {
  const auto reading = [](const ByteSource& source) LOADSTONE_INLINE_LAMBDA {
    const ByteReader reader(source.is_signed, source.zero_point, source.scale);
    return [reader, data = source.data, moves = source.step != 0](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
      return reader.value_of(moves ? load_bytes(data + i, access) : hn::Set(kIntegerTag, *data));
    };
  };
  const auto left_at = reading(a);
  const auto right_at = reading(b);
  const ByteRounding rounding(range);
  for_each_vector(count, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    const Vector left = left_at(i, access);
    const Vector right = right_at(i, access);
    const Vector result = operation == Binary::Add   ? hn::Add(left, right)
                          : operation == Binary::Sub ? hn::Sub(left, right)
                                                     : hn::Mul(left, right);
    rounding.store(hn::Div(result, splat(scale)), y + i, access);
  });
}

inline uint32_t sum_bytes(const uint8_t* x, int64_t count) {
  const hn::Repartition<uint8_t, Tag> bytes;
  const hn::Repartition<uint64_t, Tag> longs;
  auto sums = hn::Zero(longs);
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(bytes, x + i)));
  auto sum = static_cast<uint32_t>(hn::ReduceSum(longs, sums));
  for (; i < count; ++i) sum += x[i];
  return sum;
}

inline void widen_bounds(const float* x, int64_t count, float* bounds) {
  // In this order, NaN is passed over on every processor. Two sets of bounds hide the latency.
  Vector low[2] = {splat(bounds[0]), splat(bounds[0])};
  Vector high[2] = {splat(bounds[1]), splat(bounds[1])};
  const auto take = [&](int set, int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
    low[set] = hn::Min(access.valid_or(access.load(x + i), low[set]), low[set]);
    high[set] = hn::Max(access.valid_or(access.load(x + i), high[set]), high[set]);
  };
  int64_t done = 0;
  for (; done + 2 * kLanes <= count; done += 2 * kLanes) {
    take(0, done, Whole{});
    take(1, done + kLanes, Whole{});
  }
  for_each_vector(count - done, [&](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA { take(0, done + i, access); });
  bounds[0] = hn::ReduceMin(kTag, hn::Min(low[0], low[1]));
  bounds[1] = hn::ReduceMax(kTag, hn::Max(high[0], high[1]));
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
