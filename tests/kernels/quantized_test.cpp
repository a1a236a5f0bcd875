#include <array>

#include "base/arithmetic.h"
#include "kernels/code_product.h"
#include "kernels/integer_product.h"
#include "kernels/kernel_test.h"

namespace loadstone::kernels {
namespace {

class Integer : public ::testing::TestWithParam<const IntegerTable*>, protected Dice {
 protected:
  static const IntegerTable& fast() { return *GetParam(); }
  static const IntegerTable& twin() { return *runnable_integer_tables().front(); }

  // Often the extremes, whose products would saturate 16 bits.
  std::vector<uint8_t> bytes(int64_t count) {
    std::vector<uint8_t> values(static_cast<size_t>(count));
    const int64_t kind = pick(0, 3);
    for (uint8_t& value : values)
      value = static_cast<uint8_t>(kind == 0 ? 255 : kind == 1 ? 128 - pick(0, 1) : pick(0, 255));
    return values;
  }

  void check_products(bool has_negative_weights);
};

// The sums are checked against their definition, and the scaled results against the twin's, byte for byte.
void Integer::check_products(bool has_negative_weights) {
  using Result = IntegerEpilogue::Result;
  for (int trial = 0; trial < 300; ++trial) {
    const bool depthwise = pick(0, 2) == 0;
    // Some are deeper than a staged slice, and some wider than one staged call.
    const IntegerLayout layout = {pick(1, 4), depthwise ? 1 : pick(0, trial % 20 == 1 ? 1300 : 70),
                                  pick(1, trial % 20 == 2 ? 600 : 140), depthwise};
    const int64_t span = depthwise ? layout.columns : layout.segment_depth;
    const RowLevel level = {pick(1, trial % 10 == 0 ? 300 : trial % 10 == 3 ? 40 : 14), span + pick(0, 3)};
    const std::array<int64_t, 4> segments = {0, 5, 2, 9};
    const std::vector<uint8_t> left = bytes(level.count * level.step + 9 + (depthwise ? 0 : kIntegerOverread));
    std::vector<uint8_t> right = bytes(layout.depth() * layout.columns);
    const bool is_signed = pick(0, 1) != 0;
    // Most pairs of these add up to about 128, where a sum of 16 bits starts to saturate.
    for (uint8_t& weight : right) {
      if (trial % 3 == 0)
        weight =
            static_cast<uint8_t>((trial % 2 == 0 ? 1 : -1) * (pick(0, 200) == 0 ? 65 : 64) + (is_signed ? 0 : 128));
    }
    for (uint8_t& weight : right) weight = has_negative_weights ? weight : is_signed ? weight & 127 : weight | 128;
    const bool has_zero_points = pick(0, 1) != 0;
    std::vector<int32_t> zero_points(static_cast<size_t>(layout.columns));
    for (int32_t& zero_point : zero_points) zero_point = has_zero_points ? static_cast<int32_t>(pick(-128, 127)) : 0;
    Floats scales = random(layout.columns, 0.002F);
    Floats bias = random(layout.columns, 20);
    const int64_t stride = layout.columns + pick(0, 2);

    const auto compute = [&](const IntegerTable& table, Result result) {
      Tensor packed(ElementType::Uint8, {packed_bytes(table, layout)});
      pack(table, Threads(), layout, {right.data(), is_signed, layout.columns, 1}, packed.data());
      std::vector<int32_t> offsets(zero_points.size());
      for (size_t i = 0; i < offsets.size() && !depthwise; ++i)
        offsets[i] = table.left_shift * column_sums_in(packed.data())[i];
      std::vector<int32_t> output(static_cast<size_t>(level.count * stride), -1);
      multiply(table, Threads(),
               {left.data(),
                {&level, 1},
                segments.data(),
                layout,
                packed.data(),
                output.data(),
                stride,
                {result,
                 offsets.data(),
                 has_zero_points ? zero_points.data() : nullptr,
                 0,
                 scales.data(),
                 bias.data(),
                 {-3, -100, 127}}});
      return output;
    };

    std::vector<int32_t> expected(static_cast<size_t>(level.count * stride), -1);
    for (int64_t i = 0; i < level.count * layout.columns; ++i) {
      const int64_t row = i / layout.columns;
      const int64_t column = i % layout.columns;
      int32_t& sum = expected[row * stride + column] = 0;
      for (int64_t k = 0; k < layout.depth(); ++k) {
        const uint8_t weight = right[k * layout.columns + column];
        sum += left[row * level.step + segments[k / layout.segment_depth] +
                    (depthwise ? column : k % layout.segment_depth)] *
               ((is_signed ? static_cast<int8_t>(weight) : weight - 128) - zero_points[column]);
      }
    }
    ASSERT_EQ(compute(fast(), Result::Int32), expected) << "trial " << trial;
    for (const Result result : {Result::Float, Result::Byte})
      ASSERT_EQ(compute(fast(), result), compute(twin(), result)) << "trial " << trial;
  }
}

TEST_P(Integer, ProductsAreExact) { check_products(true); }

// Bochs, which runs the tests for AMX, takes that instruction's signed bytes for unsigned ones.
TEST_P(Integer, ProductsWithoutNegativeWeightsAreExact) { check_products(false); }

TEST_P(Integer, ConversionsEqualTheirTwins) {
  for (int64_t count = 0; count < 80; ++count) {
    Floats x = random(count, 100);
    for (int64_t i = 0; i < count; i += 3)
      x[i] = std::array{NAN, INFINITY, -INFINITY, 1.25F, 1.75F, -0.25F}[pick(0, 5)];
    const bool is_signed = count % 2 == 0;
    const ByteRange range = is_signed ? ByteRange{-7, -128, 127} : ByteRange{131, 3, 255};
    std::array<std::vector<uint8_t>, 2> codes;
    std::array<Floats, 2> reals = {Floats(count), Floats(count)};
    std::array<std::array<float, 2>, 2> bounds{};
    for (const int which : {0, 1}) {
      const IntegerTable& table = which == 0 ? fast() : twin();
      codes[which].resize(static_cast<size_t>(count + 64), 42);
      table.quantize(x.data(), 0.5F, range, codes[which].data(), count);
      table.dequantize(codes[which].data(), is_signed, range.zero_point, 0.3F, reals[which].data(), count);
      table.widen_bounds(count % 4 == 0 ? x.data() : reals[which].data(), count, bounds[which].data());
    }
    ASSERT_EQ(codes[0], codes[1]);
    ASSERT_TRUE(close_to(reals[0], reals[1], 0));
    ASSERT_EQ(bounds[0], bounds[1]);
  }
}

TEST_P(Integer, CombinedBytesEqualTheirTwins) {
  for (int64_t count = 1; count < 150; ++count) {
    const std::vector<uint8_t> a = bytes(count);
    const std::vector<uint8_t> b = bytes(count);
    const int64_t repeated = pick(0, 3);
    const ByteSource left = {a.data(), repeated == 0 ? 0 : 1, count % 2 == 0, 17, 0.03F};
    const ByteSource right = {b.data(), repeated == 1 ? 0 : 1, count % 3 == 0, 101, 0.07F};
    const auto operation = static_cast<Binary>(pick(0, 2));
    std::vector<uint8_t> actual(static_cast<size_t>(count + 64), 42);
    std::vector<uint8_t> expected = actual;
    fast().combine_bytes(operation, left, right, 0.11F, {-7, -100, 127}, actual.data(), count);
    twin().combine_bytes(operation, left, right, 0.11F, {-7, -100, 127}, expected.data(), count);
    ASSERT_EQ(actual, expected) << count;
  }
}

// Against the definition in double. Rounding the left side to bytes is the same on every table.
TEST_P(Integer, ProductsWithCodesMatchTheirDefinition) {
  for (int trial = 0; trial < 200; ++trial) {
    const int bits = trial % 2 == 0 ? 4 : 2 << pick(0, 2);
    const int64_t block_size = 16 << pick(0, 4);
    const int64_t rows = pick(1, trial % 4 == 0 ? 2 : 9);
    const int64_t depth = pick(0, 300);
    const int64_t columns = pick(1, 140);
    const int64_t blocks = ceil_div(depth, block_size);
    const int64_t zeros = pick(0, 2);
    std::vector<uint8_t> codes(static_cast<size_t>(columns * blocks * block_size * bits / 8));
    for (uint8_t& code : codes) code = static_cast<uint8_t>(pick(0, 255));
    Floats left = random(rows * depth);
    if (depth > 0 && pick(0, 9) == 0) left[pick(0, left.size() - 1)] = NAN;
    Floats scales = random(columns * blocks, 1 / 256.0F);
    Floats bias = random(columns);

    const auto compute = [&](const IntegerTable& integers, bool may_round) {
      const KernelTable& table = choose_table(integers.name);
      const Tensor words =
          pack_by_panel(table, Threads(), ElementType::Uint32, codes.data(), columns, blocks * block_size * bits / 32);
      const Tensor reals = pack_by_panel(table, Threads(), ElementType::Float32, scales.data(), columns, blocks);
      const Tensor whole = pack_by_panel(table, Threads(), ElementType::Uint8, codes.data(), columns, blocks);
      const CodePanel panel = {words.data<uint32_t>(),
                               bits,
                               block_size,
                               reals.data<float>(),
                               zeros == 1 ? whole.data<uint8_t>() : nullptr,
                               zeros == 2 ? reals.data<float>() : nullptr};
      Floats output(rows * columns);
      const CodeProduct product = {left.data(), rows,        depth,         panel,    blocks,
                                   columns,     bias.data(), output.data(), may_round};
      Floats scratch(code_product_scratch_size(table, product, 1));
      multiply(table, integers, Threads(), product, scratch.data());
      return output;
    };

    Floats expected(rows * columns);
    for (int64_t i = 0; i < rows * columns; ++i) {
      double sum = bias[i % columns];
      for (int64_t k = 0; k < depth; ++k) {
        const int64_t block = i % columns * blocks + k / block_size;
        const int64_t bit = (i % columns * blocks * block_size + k) * bits;
        const double zero = zeros == 0 ? 1 << (bits - 1) : zeros == 1 ? codes[block] : double{scales[block]};
        sum += ((codes[bit / 8] >> bit % 8 & ((1 << bits) - 1)) - zero) * scales[block] * left[i / columns * depth + k];
      }
      expected[i] = static_cast<float>(sum);
    }
    Floats actual = compute(fast(), false);
    ASSERT_TRUE(close_to(actual, expected, 1e-5F)) << "trial " << trial;
    Floats rounded = compute(fast(), true);
    Floats rounded_by_twin = compute(twin(), true);
    ASSERT_TRUE(close_to(rounded, rounded_by_twin, 1e-5F)) << "trial " << trial;
    // Each of 300 terms is off by at most 1/254 of a weight, which is under 1, and those errors mostly cancel.
    ASSERT_TRUE(close_to(rounded, expected, 0.1F)) << "trial " << trial;
  }
}

INSTANTIATE_TEST_SUITE_P(, Integer, ::testing::ValuesIn(runnable_integer_tables()),
                         [](const auto& table) { return table.param->name; });

}  // namespace
}  // namespace loadstone::kernels
