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
    // tests/accuracy holds the tails to 1e-4.
    const bool absolute = activation.function == Unary::Gelu || activation.function == Unary::GeluTanh ||
                          activation.function == Unary::HardSigmoid || activation.function == Unary::HardSwish;
    for (const float range : {1e-4F, 1.0F, 7.0F, 80.0F}) {
      for (const int64_t count : kRowLengths) {
        Floats x = random(count, range);
        Floats expected(count);
        twin().unary(activation, {x.data(), 0}, {expected.data(), 0, 1, count});
        fast().unary(activation, {x.data(), 0}, {x.data(), 0, 1, count});
        ASSERT_TRUE(close_to(x, expected, 2e-6F, absolute ? std::min(range, 0.2F) : 1e-37F))
            << "function " << number << ", range " << range;
      }
    }
  }
}

TEST_P(Elementwise, UnaryFunctionsPassNanOnAndSaturate) {
  for (int number = 0; number <= static_cast<int>(Unary::Neg); ++number) {
    const Activation activation = {static_cast<Unary>(number), 0.3F, 0.8F};
    constexpr auto kValues = std::to_array<float>({NAN, INFINITY, 0, 1e10F, -1e10F, 89, -200, 3e38F, 38999, 1e-40F});
    Floats actual(kValues.size());
    Floats expected(kValues.size());
    twin().unary(activation, {kValues.data(), 0}, {expected.data(), 0, 1, expected.size()});
    fast().unary(activation, {kValues.data(), 0}, {actual.data(), 0, 1, actual.size()});
    EXPECT_TRUE(close_to(actual, expected, 1e-6F)) << "function " << number;
  }
}

TEST_P(Elementwise, BinaryOperationsAreExact) {
  for (int trial = 0; trial < 700; ++trial) {
    const auto operation = static_cast<Binary>(pick(0, static_cast<int>(Binary::PRelu)));
    const int64_t rows = pick(1, 3);
    const int64_t count = kRowLengths[trial % (kRowLengths.size() - 1)];
    const int64_t stride = count + pick(0, 2);
    Floats a = random(rows * stride);
    Floats b = random(rows * stride);
    a[pick(0, count - 1)] = b[pick(0, count - 1)] = NAN;
    const RowSource left = {a.data(), pick(0, 1) * stride, pick(0, 1)};
    const RowSource right = {b.data(), pick(0, 1) * stride, pick(0, 1)};
    Floats actual(rows * stride);
    Floats expected(rows * stride);
    twin().binary(operation, left, right, {expected.data(), stride, rows, count});
    fast().binary(operation, left, right, {actual.data(), stride, rows, count});
    ASSERT_TRUE(close_to(actual, expected, 0)) << "trial " << trial;
  }
}

TEST_P(Elementwise, FoldsMatchTheirTwins) {
  for (int trial = 0; trial < 300; ++trial) {
    const auto fold = static_cast<Fold>(pick(0, 2));
    const int64_t rows = pick(0, 11);
    const int64_t count = kRowLengths[trial % (kRowLengths.size() - 1)];
    const int64_t stride = count + pick(0, 2);
    Floats x = random(rows * stride);
    if (rows > 0 && pick(0, 3) == 0) x[pick(0, x.size() - 1)] = NAN;
    Floats expected = random(count + 1);
    Floats actual = expected.copy();
    for (const auto& [table, y] : {std::pair(&twin(), expected.data()), std::pair(&fast(), actual.data())}) {
      table->fold_columns(fold, {x.data(), stride}, rows, y, count);
    }
    ASSERT_TRUE(close_to(actual, expected, fold == Fold::Sum ? 1e-5F : 0)) << "trial " << trial;
  }
}

TEST_P(Elementwise, ColumnSumsMatchTheirTwins) {
  for (int trial = 0; trial < 100; ++trial) {
    const int64_t rows = pick(1, 20);
    const int64_t count = kRowLengths[trial % (kRowLengths.size() - 1)];
    const int64_t stride = count + pick(0, 2);
    Floats x = random(rows * stride);
    const float* origins = pick(0, 1) != 0 ? x.data() : nullptr;
    // The sums, then the squares, and then one that must stay.
    std::vector<double> actual(static_cast<size_t>(2 * count + 1), 1);
    std::vector<double> expected = actual;
    fast().add_columns({x.data(), stride}, rows, count, origins, actual.data(), &actual[count]);
    twin().add_columns({x.data(), stride}, rows, count, origins, expected.data(), &expected[count]);
    for (size_t i = 0; i < actual.size(); ++i) ASSERT_NEAR(actual[i], expected[i], 1e-13) << "trial " << trial;
  }
}

TEST_P(Elementwise, OneNanOrInfinityIsFoundAnywhere) {
  for (const int64_t count : kRowLengths) {
    Floats x = random(2 * count + 1, 3e38F);
    x[count] = NAN;
    EXPECT_TRUE(fast().are_finite({x.data(), count + 1}, 2, count));
    for (const float value : {NAN, INFINITY, -INFINITY}) {
      Floats spoiled = x.copy();
      spoiled[pick(0, 1) * (count + 1) + pick(0, count - 1)] = value;
      EXPECT_FALSE(fast().are_finite({spoiled.data(), count + 1}, 2, count));
    }
  }
}

TEST_P(Elementwise, RowKernelsMatchTheirTwins) {
  for (const int64_t count : kRowLengths) {
    Floats x = random(count, 10);
    Floats scale = random(count);
    Floats bias = random(count);
    for (const float* addend : std::array<const float*, 2>{bias.data(), nullptr}) {
      Floats actual = x.copy();
      Floats expected(count);
      const float total = twin().exponentials(x.data(), 0.7F, addend, expected.data(), count);
      EXPECT_NEAR(fast().exponentials(actual.data(), 0.7F, addend, actual.data(), count) / total, 1, 1e-5);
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
  Floats expected(5, kExponentialsFactor);
  EXPECT_EQ(fast().exponentials(x.data(), 1, mask.data(), x.data(), 5), 5 * kExponentialsFactor);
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
