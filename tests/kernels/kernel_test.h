// Each kernel test runs once for every table that this processor can run.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/dispatch.h"
#include "loadstone/tensor.h"

namespace loadstone::kernels {

// Aligned floats between two guard regions. A write to a guard fails the test, and a read of one spreads NaN.
class Floats {
 public:
  explicit Floats(int64_t count, float value = NAN)
      : count_(count), memory_(ElementType::Float32, {count + 2 * kGuard}) {
    std::ranges::fill(memory_.elements<float>(), NAN);
    std::fill_n(data(), count, value);
  }
  Floats(Floats&& other) noexcept : count_(other.count_), memory_(other.memory_) {}
  ~Floats() {
    const auto is_nan = [](float value) { return std::isnan(value); };
    EXPECT_TRUE(std::all_of(data() - kGuard, data(), is_nan) && std::all_of(end(), end() + kGuard, is_nan))
        << "a guard was written";
  }

  float* data() { return memory_.data<float>() + kGuard; }
  float* begin() { return data(); }
  float* end() { return data() + count_; }
  float& operator[](int64_t index) { return data()[index]; }
  int64_t size() const { return count_; }

  Floats copy() {
    Floats other(count_);
    std::copy(begin(), end(), other.data());
    return other;
  }

 private:
  static constexpr int64_t kGuard = 128;

  int64_t count_;
  Tensor memory_;
};

// Within `tolerance` of the larger of the expected value and `floor`. NaN equals NaN, so untouched gaps compare too.
inline ::testing::AssertionResult close_to(Floats& actual, Floats& expected, float tolerance, float floor = 1) {
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    if (std::isfinite(expected[i]) &&
        std::fabs(actual[i] - expected[i]) <= tolerance * std::max(std::fabs(expected[i]), floor))
      continue;
    return ::testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

class Dice {
 public:
  int64_t pick(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(generator_() % static_cast<uint64_t>(most - least + 1));
  }

  Floats random(int64_t count, float range = 1) {
    Floats values(count);
    for (float& value : values) value = range * (static_cast<float>(generator_() >> 8) * 0x1p-23F - 1);
    return values;
  }

 private:
  std::mt19937 generator_{1};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
};

class KernelTest : public ::testing::TestWithParam<const KernelTable*>, protected Dice {
 protected:
  static const KernelTable& fast() { return *GetParam(); }
  static const KernelTable& twin() { return choose_table("plain"); }
};

}  // namespace loadstone::kernels

#define LOADSTONE_FOR_EACH_TABLE(Suite)                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(runnable_tables()), \
                           [](const auto& table) { return table.param->name; })
