#include <array>

#include "kernels/attention.h"
#include "kernels/kernel_test.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"
#include "kernels/plain.h"

namespace loadstone::kernels {
namespace {

class Product : public KernelTest {
 protected:
  // With random strides and epilogue, against the definition.
  void check(int64_t rows, int64_t depth, int64_t columns) {
    const RowLevel level = {rows, depth + pick(0, 2)};
    const int64_t stride = columns + pick(0, 2);
    const bool transposed = pick(0, 1) != 0;
    Floats left = random(rows * level.step);
    Floats right = random(depth * columns);
    Floats bias = random(columns);
    Floats before = random(rows * stride);
    const bool has_bias = pick(0, 1) != 0;
    const bool has_residual = pick(0, 1) != 0;
    const Activation activation = {std::array{Unary::Identity, Unary::Clamp, Unary::Gelu}[pick(0, 2)], -0.5F, 2};

    Floats expected = before.copy();
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t row = i / columns;
      const int64_t column = i % columns;
      double sum = (has_bias ? bias[column] : 0.0) + (has_residual ? before[row * stride + column] : 0.0);
      for (int64_t k = 0; k < depth; ++k)
        sum += double{left[row * level.step + k]} * right[transposed ? column * depth + k : k * columns + column];
      expected[row * stride + column] = static_cast<float>(activate(activation, sum));
    }

    const auto compute = [&](const Threads& threads) {
      Floats packed(packed_size(fast(), depth, columns));
      pack(fast(), threads, {right.data(), depth, columns, transposed ? depth : columns, transposed}, packed.data());
      Floats output = before.copy();  // The residual is the output's own memory.
      multiply(fast(), threads,
               {left.data(),
                {&level, 1},
                {},
                depth,
                packed.data(),
                columns,
                output.data(),
                stride,
                {has_bias ? bias.data() : nullptr, has_residual ? output.data() : nullptr, stride, activation}});
      return output;
    };
    Floats alone = compute(Threads());
    Floats shared = compute(Threads(&pool_));
    // Rounding errors grow with the root of the depth, and so do the sums that they are made in.
    const float tolerance = 1e-6F + 1e-7F * static_cast<float>(depth);
    ASSERT_TRUE(close_to(alone, expected, tolerance)) << rows << " x " << depth << " x " << columns;
    ASSERT_TRUE(close_to(shared, alone, 0)) << "the result depends on the threads";
  }

 private:
  ThreadPool pool_{3};
};
LOADSTONE_FOR_EACH_TABLE(Product);

TEST_P(Product, EveryTileShapeIsRight) {
  for (int64_t rows = 1; rows <= 2 * kTileRows + 1; ++rows) {
    for (int64_t columns = 1; columns <= 2 * fast().panel_width + 1; ++columns) check(rows, pick(0, 9), columns);
  }
}

TEST_P(Product, SeveralBlocksAndSlicesAreRight) {
  const int64_t beyond_a_slice = processor().level2_bytes / fast().panel_width / 16 + 3;
  check(7, beyond_a_slice, fast().panel_width + 1);
  check(1, beyond_a_slice, fast().panel_width + 1);
  check(523, 19, 70);
  check(50, 40, 333);
  check(100, 1100, 2 * fast().panel_width + 1);
}

TEST_P(Product, FewColumnsAreRight) {
  for (int64_t columns = 1; columns <= 5; ++columns) {
    for (const int64_t rows : {1, 3, 6, 250}) check(rows, pick(16, 20) * columns + pick(0, 40), columns);
  }
}

TEST_P(Product, OneRowTimesAnUnpackedMatrixIsRight) {
  ThreadPool pool(3);
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t depth = pick(1, trial % 20 == 0 ? 600 : 40);
    const int64_t columns = pick(1, 200);
    const bool transposed = pick(0, 1) != 0;
    const int64_t stride = (transposed ? depth : columns) + pick(0, 2);
    Floats row = random(depth);
    Floats matrix = random((transposed ? columns : depth) * stride);
    const MatrixSource right = {matrix.data(), depth, columns, stride, transposed};
    if (!can_multiply_unpacked(fast(), right)) continue;
    Floats expected(columns);
    for (int64_t column = 0; column < columns; ++column) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += double{row[k]} * matrix[transposed ? column * stride + k : k * stride + column];
      expected[column] = static_cast<float>(sum);
    }
    Floats actual(columns);
    multiply_unpacked(fast(), Threads(&pool), row.data(), right, actual.data());
    ASSERT_TRUE(close_to(actual, expected, 1e-6F + 1e-7F * static_cast<float>(depth))) << "trial " << trial;
  }
}

TEST_P(Product, AttentionMatchesItsDefinition) {
  for (int trial = 0; trial < 80; ++trial) {
    const int64_t queries = pick(1, trial % 2 == 0 ? 110 : 4);
    const int64_t keys = pick(1, 70);
    const int64_t size = pick(1, 20);
    const int64_t value_size = pick(1, trial % 3 == 0 ? 4 : 80);
    Floats q = random(queries * size);
    Floats k = random(keys * size);
    Floats v = random(keys * value_size);
    Floats mask = random(queries * keys);
    const int64_t mask_row_step = pick(0, 1) * keys;

    Floats expected(queries * value_size, 0);
    std::vector<float> weights(static_cast<size_t>(keys));
    for (int64_t row = 0; row < queries; ++row) {
      for (int64_t key = 0; key < keys; ++key)
        weights[key] = std::inner_product(&q[row * size], &q[row * size] + size, &k[key * size], 0.0F);
      const float total = plain_exponentials(weights.data(), 0.5F, &mask[row * mask_row_step], weights.data(), keys);
      for (int64_t i = 0; i < keys * value_size; ++i)
        expected[row * value_size + i % value_size] += weights[i / value_size] / total * v[i];
    }

    Floats actual(expected.size());
    Floats scratch(attention_scratch_size(fast(), size, keys, value_size));
    attend(
        fast(),
        {q.data(),
         queries,
         size,
         {k.data(), size, keys, size, true},
         {v.data(), keys, value_size, value_size},
         actual.data(),
         value_size,
         0.5F},
        scratch.data(),
        [&](int64_t query, float* row, float scale) {
          return fast().exponentials(row, scale, &mask[query * mask_row_step], row, keys);
        },
        [](int64_t, int64_t) { return true; });
    ASSERT_TRUE(close_to(actual, expected, 1e-5F)) << queries << " queries, " << keys << " keys";
  }
}

}  // namespace
}  // namespace loadstone::kernels
