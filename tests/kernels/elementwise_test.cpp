#include <array>

#include "kernels/kernel_test.h"
#include "loadstone/error.h"

namespace loadstone::kernels {
namespace {

using Elementwise = KernelTest;
LOADSTONE_FOR_EACH_TABLE(Elementwise);

constexpr auto kRowLengths =
    std::to_array<int64_t>({1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 130, 5000});

TEST_P(Elementwise, UnaryFunctionsMatchTheirDefinitions) {
  for (int number = 0; number <= static_cast<int>(Unary::Neg); ++number) {
    const Activation activation = {static_cast<Unary>(number), 0.3F, 0.8F};
    // These have tails, or zeros, that no method gets to full relative accuracy. The others are held to that.
    const bool absolute = activation.function == Unary::Gelu || activation.function == Unary::GeluTanh ||
                          activation.function == Unary::HardSigmoid || activation.function == Unary::HardSwish;
    for (const float range : {1e-4F, 1.0F, 7.0F, 80.0F}) {
      for (const int64_t count : kRowLengths) {
        Floats x = random(count, range);
        Floats expected(count);
        twin().unary(activation, x.data(), expected.data(), count);
        fast().unary(activation, x.data(), x.data(), count);
        ASSERT_TRUE(close_to(x, expected, 2e-6F, absolute ? std::min(range, 0.2F) : 1e-37F))
            << "function " << number << ", range " << range;
      }
    }
  }
}

TEST_P(Elementwise, UnaryFunctionsPassNanOnAndSaturate) {
  for (int number = 0; number <= static_cast<int>(Unary::Neg); ++number) {
    const Activation activation = {static_cast<Unary>(number), 0.3F, 0.8F};
    constexpr auto kValues = std::to_array<float>({NAN, INFINITY, 0, 1e10F, -1e10F, 89, -200, 3e38F});
    Floats actual(kValues.size());
    Floats expected(kValues.size());
    twin().unary(activation, kValues.data(), expected.data(), expected.size());
    fast().unary(activation, kValues.data(), actual.data(), actual.size());
    EXPECT_TRUE(close_to(actual, expected, 1e-6F)) << "function " << number;
  }
}

TEST_P(Elementwise, BinaryOperationsAreExact) {
  for (const Binary operation : {Binary::Add, Binary::Sub, Binary::Mul, Binary::Div}) {
    for (const auto& [a_step, b_step] : {std::pair(1, 1), std::pair(0, 1), std::pair(1, 0)}) {
      for (const int64_t count : kRowLengths) {
        Floats a = random(a_step != 0 ? count : 1);
        Floats b = random(b_step != 0 ? count : 1);
        Floats actual(count);
        Floats expected(count);
        twin().binary(operation, a.data(), a_step, b.data(), b_step, expected.data(), count);
        fast().binary(operation, a.data(), a_step, b.data(), b_step, actual.data(), count);
        ASSERT_TRUE(close_to(actual, expected, 0));
      }
    }
  }
}

TEST_P(Elementwise, RowKernelsMatchTheirTwins) {
  for (const int64_t count : kRowLengths) {
    Floats x = random(count, 10);
    Floats scale = random(count);
    Floats bias = random(count);
    EXPECT_NEAR(fast().sum(x.data(), count), twin().sum(x.data(), count), 1e-3);
    for (const float* addend : std::array<const float*, 2>{bias.data(), nullptr}) {
      Floats actual = x.copy();
      Floats expected(count);
      twin().softmax(x.data(), 0.7F, addend, expected.data(), count);
      fast().softmax(actual.data(), 0.7F, addend, actual.data(), count);
      ASSERT_TRUE(close_to(actual, expected, 1e-5F, 0)) << count;

      Floats actual_statistics(2);
      Floats expected_statistics(2);
      twin().layer_norm(x.data(), scale.data(), addend, 1e-5F, count % 3 != 0, expected.data(), count,
                        expected_statistics.data());
      fast().layer_norm(x.data(), scale.data(), addend, 1e-5F, count % 3 != 0, actual.data(), count,
                        actual_statistics.data());
      ASSERT_TRUE(close_to(actual, expected, 1e-5F)) << count;
      ASSERT_TRUE(close_to(actual_statistics, expected_statistics, 1e-5F)) << count;
    }
  }
}

TEST_P(Elementwise, SoftmaxOfAFullyMaskedRowIsUniform) {
  Floats x = random(5);
  Floats mask(5, -3.4028235e38F);
  Floats expected(5, 0.2F);
  fast().softmax(x.data(), 1, mask.data(), x.data(), 5);
  EXPECT_TRUE(close_to(x, expected, 1e-6F));
}

TEST_P(Elementwise, TransposeMovesEveryElementAndNoOther) {
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t rows = pick(1, 40);
    const int64_t columns = pick(1, 40);
    const int64_t source_stride = columns + pick(0, 2);
    const int64_t target_stride = rows + pick(0, 2);
    Floats source = random(rows * source_stride);
    Floats expected(columns * target_stride);
    for (int64_t i = 0; i < rows * columns; ++i)
      expected[i % columns * target_stride + i / columns] = source[i / columns * source_stride + i % columns];

    std::vector<char> unaligned(1);
    unaligned.insert(unaligned.end(), reinterpret_cast<char*>(source.begin()), reinterpret_cast<char*>(source.end()));
    Floats actual(expected.size());
    fast().transpose(unaligned.data() + 1, source_stride, rows, columns, actual.data(), target_stride);
    ASSERT_TRUE(close_to(actual, expected, 0)) << rows << " x " << columns;
  }
}

TEST(Dispatch, ACapIsObeyedOrRefused) {
  for (const KernelTable* runnable : runnable_tables()) EXPECT_EQ(&choose_table(runnable->name), runnable);
  EXPECT_EQ(&choose_table(""), runnable_tables().back());
  EXPECT_STREQ(choose_table("PLAIN").name, "plain");
  EXPECT_THROW(choose_table("mmx"), Error);
}

}  // namespace
}  // namespace loadstone::kernels
