// Loads of float16 and bfloat16 as vectors of float32.
#pragma once

#include "kernels/simd/vector.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Each of these reads a whole vector of its element type.
struct Float32Loader {
  using Element = float;
  static HWY_INLINE Vector load(const float* from) { return Whole::load(from); }
};

struct Bfloat16Loader {
  using Element = uint16_t;
  static HWY_INLINE Vector load(const uint16_t* from) {
    const hn::RebindToUnsigned<Tag> words;
    return hn::BitCast(kTag, hn::ShiftLeft<16>(hn::PromoteTo(words, hn::LoadU(hn::Rebind<uint16_t, Tag>(), from))));
  }
};

struct Float16Loader {
  using Element = uint16_t;
  static HWY_INLINE Vector load(const uint16_t* from) {
    const auto codes = hn::LoadU(hn::Rebind<uint16_t, Tag>(), from);
#if HWY_TARGET == HWY_SSE2
    // There is no instruction, and Highway's substitute makes finite numbers of infinity and NaN.
    const hn::RebindToSigned<Tag> words;
    const auto wide = hn::PromoteTo(words, codes);
    const auto magnitude = hn::And(wide, hn::Set(words, 0x7FFF));
    const auto bias = hn::IfThenElse(hn::Gt(magnitude, hn::Set(words, 0x7BFF)), hn::Set(words, 0x70000000),
                                     hn::Set(words, 0x38000000));
    const auto denormal = hn::BitCast(words, hn::Mul(hn::ConvertTo(kTag, magnitude), splat(0x1p-24F)));
    const auto bits =
        hn::IfThenElse(hn::Lt(magnitude, hn::Set(words, 0x400)), denormal, hn::Add(hn::ShiftLeft<13>(magnitude), bias));
    return hn::BitCast(kTag, hn::Or(bits, hn::ShiftLeft<16>(hn::Xor(wide, magnitude))));
#else
    return hn::PromoteTo(kTag, hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), codes));
#endif
  }
};

template <class Loader>
void widen_with(const uint16_t* codes, float* floats, int64_t count) {
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) Whole::store(Loader::load(codes + done), floats + done);
  if (done == count) return;
  uint16_t rest[kLanes] = {};
  for (int64_t i = done; i < count; ++i) rest[i - done] = codes[i];
  Partial{static_cast<size_t>(count - done)}.store(Loader::load(rest), floats + done);
}

inline void widen(const uint16_t* codes, FloatFormat format, float* floats, int64_t count) {
  format == FloatFormat::Float16 ? widen_with<Float16Loader>(codes, floats, count)
                                 : widen_with<Bfloat16Loader>(codes, floats, count);
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
