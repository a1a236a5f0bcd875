// Weights as they are stored: float32, or 16 bits that the kernels widen as they read them.
#pragma once

#include <array>
#include <cstddef>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "kernels/kernel_table.h"

namespace loadstone::kernels {

constexpr int64_t bytes_per_float(FloatFormat format) { return format == FloatFormat::Float32 ? 4 : 2; }

// The float32s whose memory holds `count` elements of this format, in whole cache lines.
inline int64_t float32_room(int64_t count, FloatFormat format) {
  return round_up<int64_t>(ceil_div<int64_t>(count, 4 / bytes_per_float(format)), kAlignment / sizeof(float));
}

// Room on the stack for a slice of widened weights. It fits any first-level cache.
inline constexpr int64_t kWidenedFloats = 8192;
struct alignas(kAlignment) WidenedSlice : std::array<float, kWidenedFloats> {};

// A pointer to floats of any format.
class StoredFloats {
 public:
  StoredFloats(const float* floats = nullptr) : data_(floats) {}
  StoredFloats(const void* data, FloatFormat format) : data_(data), format_(format) {}

  FloatFormat format() const { return format_; }
  bool is_narrow() const { return format_ != FloatFormat::Float32; }
  // Whatever the format is, this is the address.
  const float* floats() const { return static_cast<const float*>(data_); }
  const uint16_t* codes() const { return static_cast<const uint16_t*>(data_); }

  StoredFloats operator+(int64_t count) const {
    return {static_cast<const std::byte*>(data_) + count * bytes_per_float(format_), format_};
  }

  // How many float32s take as much memory as `count` of these, for prefetching.
  int64_t as_float32_count(int64_t count) const { return is_narrow() ? count / 2 : count; }

 private:
  const void* data_;
  FloatFormat format_ = FloatFormat::Float32;
};

}  // namespace loadstone::kernels
