#pragma once

#include "ops/attention/heads.h"

namespace loadstone {

// How a cache stores its keys or values: as floats, or as multiples of a scale. Those are int8, float8, or two codes of
// 4 bits in each uint8.
class CacheFormat {
 public:
  // `scales` is null for floats, and otherwise has one for all, or one for each head and feature.
  CacheFormat(ElementType type, const Tensor* scales, int64_t features)
      : type_(type), scales_(scales), features_(features) {}

  // Of the cache's last axis.
  int64_t row_size() const { return type_ == ElementType::Uint8 ? ceil_div<int64_t>(features_, 2) : features_; }
  int64_t row_bytes() const { return row_size() * bits_of(type_) / 8; }

  // Throws unless the type and the scales fit each other.
  void check(int64_t heads) const;

  void write(const float* values, int64_t head, std::byte* row) const;

  // The heads themselves if they are float32, and otherwise a dense copy in `room`.
  Heads read(const Threads& threads, const Heads& cache, float* room) const;

 private:
  float scale_at(int64_t head, int64_t feature) const {
    return scales_->data<float>()[scales_->size() > 1 ? head * features_ + feature : 0];
  }
  void read_codes(const std::byte* row, int64_t head, float* values) const;

  ElementType type_;
  const Tensor* scales_;
  int64_t features_;
};

// How many of the latest of `length` positions a sliding cache holds. When it is full, it drops all but a window's
// worth.
inline int64_t resident_positions(int64_t length, int64_t capacity, int64_t window) {
  return length <= capacity ? length : length - round_up(length - capacity, capacity - window + 1);
}

}  // namespace loadstone
