#include "kernels/bfloat16_product.h"
#include "kernels/kernel_test.h"

namespace loadstone::kernels {
namespace {

std::vector<const IntegerTable*> tables_with_bfloat16() {
  std::vector<const IntegerTable*> tables = runnable_integer_tables();
  std::erase_if(tables, [](const IntegerTable* table) { return !multiplies_bfloat16(*table); });
  return tables;
}

class Bfloat16 : public ::testing::TestWithParam<const IntegerTable*>, protected Dice {
 protected:
  static const IntegerTable& fast() { return *GetParam(); }

  static Tensor codes_of(Floats& values) {
    return Tensor::borrow(ElementType::Float32, {values.size()}, values.data()).cast(ElementType::Bfloat16);
  }

  static Floats packed(const MatrixSource& source) {
    Floats words(packed_bfloat16_size(fast(), source.depth, source.columns));
    pack_bfloat16(fast(), Threads(), source, reinterpret_cast<uint32_t*>(words.data()));
    return words;
  }

  ThreadPool pool{3};
};
INSTANTIATE_TEST_SUITE_P(, Bfloat16, ::testing::ValuesIn(tables_with_bfloat16()),
                         [](const auto& table) { return table.param->name; });

TEST_P(Bfloat16, RoundingIsThatOfCast) {
  for (int64_t count = 0; count < 70; ++count) {
    Floats x = random(count, 100);
    for (int64_t i = 0; i < count; i += 3)
      x[i] = std::array{INFINITY, -0.0F, 0x1.01p0F, 0x1.03p0F, 0x1.0101p0F, 0x1.fffp127F}[pick(0, 5)];
    const Tensor expected = codes_of(x);
    std::vector<uint16_t> wanted(static_cast<size_t>(count + 40), 42);
    std::vector<uint16_t> codes = wanted;
    std::copy_n(reinterpret_cast<const uint16_t*>(expected.data()), count, wanted.begin());
    fast().staged.round_to_bfloat16(x.data(), codes.data(), count);
    ASSERT_EQ(codes, wanted) << count;
  }
}

TEST_P(Bfloat16, ProductsAreThoseOfTheRoundedFactors) {
  for (int trial = 0; trial < 80; ++trial) {
    const int64_t rows = pick(1, trial % 4 == 0 ? 70 : 14);
    const int64_t depth = pick(1, trial % 10 == 1 ? 1200 : 70);
    const int64_t columns = pick(1, trial % 10 == 2 ? 600 : 90);
    const int64_t left_stride = depth + pick(0, 3);
    const int64_t stride = columns + pick(0, 3);
    const bool transposed = pick(0, 1) != 0;
    Floats left = random(rows * left_stride);
    Floats right = random(depth * columns);
    // Each reaches one row or one column of the output, and no other.
    if (trial % 3 == 0) left[pick(0, left.size() - 1)] = NAN;
    if (trial % 5 == 0) right[pick(0, right.size() - 1)] = INFINITY;
    Floats bias = random(columns);
    Floats residual = random(rows * stride);
    const Tensor codes = codes_of(right);
    const Tensor a = codes_of(left).cast(ElementType::Float64);
    const Tensor b = codes.cast(ElementType::Float64);

    Floats expected = residual.copy();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        double sum = double{bias[column]} + residual[row * stride + column];
        for (int64_t k = 0; k < depth; ++k) {
          sum += a.data<double>()[row * left_stride + k] *
                 b.data<double>()[transposed ? column * depth + k : k * columns + column];
        }
        expected[row * stride + column] = static_cast<float>(sum > 0 ? sum : sum / 2);
      }
    }

    MatrixSource source = {right.data(), depth, columns, transposed ? depth : columns, transposed};
    if (trial % 2 == 0) source = {codes.data(), depth, columns, source.stride, transposed, 1, FloatFormat::Bfloat16};
    Floats words = packed(source);
    const auto compute = [&](const Threads& threads) {
      Floats output = residual.copy();
      multiply(fast(), threads,
               Bfloat16Product{left.data(),
                               {rows, left_stride},
                               depth,
                               reinterpret_cast<const uint32_t*>(words.data()),
                               columns,
                               output.data(),
                               stride,
                               {bias.data(), output.data(), stride, {Unary::LeakyRelu, 0.5F}}});
      return output;
    };
    Floats alone = compute(Threads());
    Floats shared = compute(Threads(&pool));
    // A term's magnitude is a quarter on average.
    ASSERT_TRUE(close_to(alone, expected, 1e-5F, 1 + static_cast<float>(depth) / 4)) << "trial " << trial;
    ASSERT_TRUE(close_to(shared, alone, 0)) << "trial " << trial;
  }
}

TEST_P(Bfloat16, DenormalsAreKeptWhenAsked) {
  constexpr int64_t kDepth = 600;
  constexpr int64_t kColumns = 21;
  for (const auto& [x, weight] : {std::pair(0x1p-130F, 0x1p100F), {0x1p-100F, 0x1p-30F}, {0x1p100F, 0x1p-130F}}) {
    Floats left(3 * kDepth, x);
    Floats right(kDepth * kColumns, weight);
    const Tensor codes = codes_of(right);
    Floats words = packed({codes.data(), kDepth, kColumns, kColumns, false, 1, FloatFormat::Bfloat16});
    Floats output(3 * kColumns);
    multiply(fast(), Threads(),
             Bfloat16Product{.left = left.data(),
                             .rows = {3, kDepth},
                             .depth = kDepth,
                             .packed_right = reinterpret_cast<const uint32_t*>(words.data()),
                             .columns = kColumns,
                             .output = output.data(),
                             .output_stride = kColumns,
                             .least_left = least_safe_left(codes.data(), codes.size())});
    Floats expected(3 * kColumns, x * weight * kDepth);
    ASSERT_TRUE(close_to(output, expected, 0)) << x << " times " << weight;
  }
}

}  // namespace
}  // namespace loadstone::kernels
