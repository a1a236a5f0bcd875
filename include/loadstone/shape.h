#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "loadstone/export.h"

namespace loadstone {

// The sizes of a tensor's axes. The usual ranks need no allocation.
class LOADSTONE_API Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) { append({sizes.begin(), sizes.size()}); }
  explicit Shape(std::span<const int64_t> sizes) { append(sizes); }
  Shape(const Shape&) = default;
  Shape& operator=(const Shape&) = default;
  Shape(Shape&& other) noexcept { *this = std::move(other); }
  Shape& operator=(Shape&& other) noexcept {
    inline_ = other.inline_;
    spilled_.swap(other.spilled_);
    rank_ = other.rank_;
    other.rank_ = 0;
    return *this;
  }
  ~Shape() = default;

  static Shape filled(int64_t rank, int64_t size);

  int64_t rank() const { return rank_; }
  bool empty() const { return rank_ == 0; }

  const int64_t* begin() const { return rank_ <= kInlineRank ? inline_.data() : spilled_.data(); }
  int64_t* begin() { return rank_ <= kInlineRank ? inline_.data() : spilled_.data(); }
  const int64_t* end() const { return begin() + rank_; }
  int64_t* end() { return begin() + rank_; }
  int64_t operator[](int64_t axis) const { return begin()[axis]; }
  int64_t& operator[](int64_t axis) { return begin()[axis]; }
  int64_t back() const { return end()[-1]; }
  int64_t& back() { return end()[-1]; }

  void push_back(int64_t size) {
    if (rank_ < kInlineRank) {
      inline_[static_cast<size_t>(rank_++)] = size;
    } else {
      push_spilled(size);
    }
  }
  void append(std::span<const int64_t> sizes) {
    for (const int64_t size : sizes) push_back(size);
  }

  // The axes from `first` up to, but not including, `last`.
  Shape slice(int64_t first, int64_t last) const { return Shape(std::span(begin() + first, begin() + last)); }

  // The product of the sizes of those axes. Throws if a size is negative or the product overflows.
  int64_t product(int64_t first, int64_t last) const;
  int64_t element_count() const { return product(0, rank_); }

  friend bool operator==(const Shape& a, const Shape& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }

 private:
  static constexpr int64_t kInlineRank = 6;

  void push_spilled(int64_t size);

  std::vector<int64_t> spilled_;  // First, so that an assignment that finds no memory changes nothing.
  int64_t rank_ = 0;
  std::array<int64_t, kInlineRank> inline_{};
};

// "[1,128]"
LOADSTONE_API std::string to_string(const Shape& shape);

}  // namespace loadstone
