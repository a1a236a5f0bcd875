// Weights of 16 bits, against the same numbers as float32.
#include "kernels/kernel_test.h"
#include "kernels/matrix_product.h"
#include "kernels/winograd.h"

namespace loadstone::kernels {
namespace {

class NarrowWeights : public KernelTest {
 protected:
  static constexpr std::array kFormats = {std::pair(FloatFormat::Float16, ElementType::Float16),
                                          std::pair(FloatFormat::Bfloat16, ElementType::Bfloat16)};

  Tensor random_codes(ElementType type, int64_t count) {
    return Tensor::borrow(ElementType::Float32, {count}, random(count).data()).cast(type);
  }

  ThreadPool pool{3};
};
LOADSTONE_FOR_EACH_TABLE(NarrowWeights);

TEST_P(NarrowWeights, EveryCodeIsWidenedExactly) {
  std::vector<uint16_t> codes(65536 + 3);
  for (size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<uint16_t>(i * 257);
  for (const auto& [format, type] : kFormats) {
    const Tensor expected = Tensor::borrow(type, {std::ssize(codes)}, codes.data()).cast(ElementType::Float64);
    Floats floats(std::ssize(codes));
    fast().widen(codes.data(), format, floats.data(), floats.size());
    for (int64_t i = 0; i < floats.size(); ++i) {
      const double wanted = expected.data<double>()[i];
      ASSERT_TRUE(std::isnan(wanted) ? std::isnan(floats[i])
                                     : floats[i] == wanted && std::signbit(floats[i]) == std::signbit(wanted))
          << "code " << codes[i] << " gives " << floats[i];
    }
  }
}

TEST_P(NarrowWeights, ProductsAreThoseOfFloat32) {
  for (int trial = 0; trial < 60; ++trial) {
    const auto [format, type] = kFormats[trial % 2];
    const int64_t rows = trial % 3 == 0 ? 1 : pick(2, 15);
    const int64_t depth = trial < 6 ? 2100 : pick(1, 300);
    const int64_t columns = pick(kMostLooseColumns + 1, 2 * fast().panel_width + 9);
    const bool transposed = pick(0, 1) != 0;
    const Tensor codes = random_codes(type, depth * columns);
    const Tensor floats = codes.cast(ElementType::Float32);
    Floats left = random(rows * depth);
    Floats bias = random(columns);
    const auto compute = [&](const Threads& threads, const Tensor& weights, FloatFormat stored) {
      Floats packed(float32_room(packed_size(fast(), depth, columns), stored));
      pack(fast(), threads, {weights.data(), depth, columns, transposed ? depth : columns, transposed, 1, stored},
           packed.data());
      Floats output(rows * columns);
      const RowLevel level = {rows, depth};
      multiply(fast(), threads,
               {left.data(),
                {&level, 1},
                {},
                depth,
                {packed.data(), stored},
                columns,
                output.data(),
                columns,
                {bias.data()}});
      return output;
    };
    Floats expected = compute(Threads(), floats, FloatFormat::Float32);
    Floats alone = compute(Threads(), codes, format);
    Floats shared = compute(Threads(&pool), codes, format);
    ASSERT_TRUE(close_to(alone, expected, 1e-6F + 1e-7F * static_cast<float>(depth)))
        << rows << " x " << depth << " x " << columns;
    ASSERT_TRUE(close_to(shared, alone, 0)) << "the result depends on the threads";
  }
}

// One infinity makes Winograd's method sum some outputs plainly.
TEST_P(NarrowWeights, ConvolutionsAreThoseOfFloat32) {
  constexpr int64_t kSide = 9;
  const Window window = {.input = {kSide, kSide},
                         .output = {kSide, kSide},
                         .taps = {3, 3},
                         .stride = {1, 1},
                         .dilation = {1, 1},
                         .pad_before = {1, 1},
                         .pad_after = {1, 1}};
  for (int trial = 0; trial < 6; ++trial) {
    const auto [format, type] = kFormats[trial % 2];
    const bool by_winograd = trial < 4;
    const Filters filters = {by_winograd ? 1 : 2, trial < 2 ? 150 : pick(3, 20), fast().panel_width + 5, 9, 2};
    const int64_t inputs = filters.groups * filters.inputs_per_group;
    const int64_t outputs = filters.groups * filters.outputs_per_group;
    const Tensor codes = random_codes(type, outputs * filters.inputs_per_group * filters.taps);
    Floats image = random(kSide * kSide * inputs);
    image[inputs] = INFINITY;
    const auto compute = [&](const Tensor& weights, FloatFormat stored) {
      Floats memory(packed_filters_size(fast(), filters, stored));
      pack_filters(fast(), Threads(), filters, weights.data(), memory.data(), stored);
      const StoredFloats packed = {memory.data(), stored};
      Floats output(kSide * kSide * outputs);
      const ImagePair images = {1, image.data(), inputs, output.data(), outputs};
      if (by_winograd) {
        const WinogradPlan plan = WinogradPlan::of(fast(), filters, window, 1).value();
        Floats scratch(plan.scratch_bytes(fast(), 1) / 4);
        convolve_by_winograd(fast(), Threads(), plan, images, packed, {fast(), filters, packed}, {}, scratch.data());
      } else {
        Floats scratch(convolution_scratch_bytes(fast(), filters, window, 1, 1) / 4);
        convolve(fast(), Threads(), filters, window, images, packed, {}, reinterpret_cast<std::byte*>(scratch.data()));
      }
      return output;
    };
    Floats expected = compute(codes.cast(ElementType::Float32), FloatFormat::Float32);
    Floats actual = compute(codes, format);
    ASSERT_TRUE(close_to(actual, expected, 2e-5F)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace loadstone::kernels
