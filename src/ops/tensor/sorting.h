// Sorting that a run's cancellation can interrupt.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "base/thread_pool.h"

namespace loadstone {

// Keys are in the order of their numbers, with NaN last. Both zeros have one key, and so have all NaNs.
template <class T>
uint64_t sort_key(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<uint64_t>(double{value});
    const uint64_t magnitude = bits & ~kSign;
    const uint64_t flip = 0 - (bits >> 63);
    return std::isnan(value) ? UINT64_MAX : kSign + ((magnitude ^ flip) - flip);
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// Of equal keys, the earlier comes first.
struct Ranked {
  uint64_t key;
  int64_t index;

  friend bool operator<(const Ranked& a, const Ranked& b) { return a.key != b.key ? a.key < b.key : a.index < b.index; }
};

// Lets a long loop be cancelled, for the cost of a counter.
class StepCounter {
 public:
  explicit StepCounter(const Threads& threads) : threads_(threads) {}

  void step() {
    if (++steps_ == 0) threads_.throw_if_cancelled();
  }

  // For the standard's algorithms, which copy their comparison.
  template <class Less = std::less<>>
  auto counting(Less less = {}) {
    return [this, less](const auto& a, const auto& b) {
      step();
      return less(a, b);
    };
  }

 private:
  const Threads& threads_;
  uint16_t steps_ = 0;
};

}  // namespace loadstone
