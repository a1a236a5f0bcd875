#include <array>
#include <set>

#include "kernels/convolution.h"
#include "kernels/kernel_test.h"
#include "kernels/winograd.h"

namespace loadstone::kernels {
namespace {

class Image : public KernelTest {
 protected:
  struct Problem;

  static Window with_outputs(Window window) {
    window.output = {};
    for (int64_t i = 0; i < window.rank(); ++i) {
      const int64_t extent = (window.taps[i] - 1) * window.dilation[i] + 1;
      window.output.push_back(
          (window.input[i] + window.pad_before[i] + window.pad_after[i] - extent) / window.stride[i] + 1);
    }
    return window;
  }

  Window random_window(int64_t rank) {
    Window window;
    for (int64_t axis = 0; axis < rank; ++axis) {
      window.taps.push_back(pick(1, 3));
      window.stride.push_back(pick(1, 2));
      window.dilation.push_back(pick(1, 2));
      window.pad_before.push_back(pick(0, 1) * pick(0, 3));
      window.pad_after.push_back(pick(0, 1) * pick(0, 3));
      const int64_t extent = (window.taps[axis] - 1) * window.dilation[axis] + 1;
      window.input.push_back(extent + pick(0, 12 / rank / rank));
    }
    return with_outputs(window);
  }

  // The pixel of the batch under a tap of an output pixel's window, or -1 in the padding.
  static int64_t pixel_under(const Window& window, int64_t output, int64_t tap) {
    int64_t pixel = 0;
    int64_t step = 1;
    for (int64_t axis = window.rank() - 1; axis >= 0; --axis) {
      const int64_t position = output % window.output[axis] * window.stride[axis] +
                               tap % window.taps[axis] * window.dilation[axis] - window.pad_before[axis];
      if (position < 0 || position >= window.input[axis]) return -1;
      pixel += position * step;
      step *= window.input[axis];
      output /= window.output[axis];
      tap /= window.taps[axis];
    }
    return output * step + pixel;
  }

  Threads threads() { return Threads(&pool_); }

  static constexpr int64_t kBatch = 2;

 private:
  ThreadPool pool_{3};
};
LOADSTONE_FOR_EACH_TABLE(Image);

// An image and its filters, with random strides and epilogue.
struct Image::Problem {
  Filters filters;
  Window window;
  int64_t input_stride, stride;
  Floats image, weights, bias, residual;

  Problem(Dice& dice, Window given, int64_t groups, int64_t inputs, int64_t outputs, float range = 1)
      : filters{groups, inputs, outputs, given.taps.element_count(), given.rank()},
        window(std::move(given)),
        input_stride(groups * inputs + dice.pick(0, 1)),
        stride(groups * outputs + dice.pick(0, 1)),
        image(dice.random(kBatch * window.input.element_count() * input_stride)),
        weights(dice.random(groups * outputs * inputs * filters.taps, range)),
        bias(dice.random(groups * outputs)),
        residual(dice.random(kBatch * window.output.element_count() * stride)) {}

  Floats by_definition() {
    const int64_t inputs = filters.inputs_per_group;
    Floats expected = residual.copy();
    std::vector<int64_t> sources(static_cast<size_t>(filters.taps));
    for (int64_t pixel = 0; pixel < residual.size() / stride; ++pixel) {
      for (int64_t tap = 0; tap < filters.taps; ++tap) sources[tap] = pixel_under(window, pixel, tap);
      for (int64_t channel = 0; channel < bias.size(); ++channel) {
        const float* group = image.data() + channel / filters.outputs_per_group * inputs;
        const float* filter = weights.data() + channel * inputs * filters.taps;
        double sum = bias[channel] + residual[pixel * stride + channel];
        for (int64_t tap = 0; tap < filters.taps; ++tap) {
          for (int64_t c = 0; c < inputs && sources[tap] >= 0; ++c)
            sum += group[sources[tap] * input_stride + c] * filter[c * filters.taps + tap];
        }
        expected[pixel * stride + channel] = static_cast<float>(sum < 0 ? sum / 4 : sum);
      }
    }
    return expected;
  }

  // By Winograd's method if there is a plan. The residual is the output's own memory.
  Floats by_kernels(const Threads& threads, const WinogradPlan* plan = nullptr) {
    Floats packed(packed_filters_size(fast(), filters));
    pack_filters(fast(), threads, filters, weights.data(), packed.data());
    Floats scratch((plan != nullptr ? plan->scratch_bytes(fast(), threads.count())
                                    : convolution_scratch_bytes(fast(), filters, window, kBatch, threads.count())) /
                   4);
    Floats output = residual.copy();
    const ImagePair images = {kBatch, image.data(), input_stride, output.data(), stride};
    const Epilogue epilogue = {bias.data(), output.data(), stride, {Unary::LeakyRelu, 0.25F}};
    if (plan != nullptr) {
      convolve_by_winograd(fast(), threads, *plan, images, packed.data(), {fast(), filters, packed.data()}, epilogue,
                           scratch.data());
    } else {
      convolve(fast(), threads, filters, window, images, packed.data(), epilogue,
               reinterpret_cast<std::byte*>(scratch.data()));
    }
    return output;
  }

  ::testing::AssertionResult is_right(const Threads& threads, const WinogradPlan* plan = nullptr,
                                      float tolerance = 2e-5F) {
    Floats alone = by_kernels(Threads(), plan);
    Floats shared = by_kernels(threads, plan);
    if (!close_to(shared, alone, 0)) return ::testing::AssertionFailure() << "the result depends on the threads";
    Floats expected = by_definition();
    return close_to(alone, expected, tolerance);
  }
};

TEST_P(Image, ConvolutionMatchesItsDefinition) {
  // Groups, and the inputs and outputs of each: dense, grouped and lanewise.
  constexpr std::array<std::array<int64_t, 3>, 12> kChannels = {{{1, 3, 67},
                                                                 {1, 17, 5},
                                                                 {1, 19, 2},
                                                                 {1, 1, 1},
                                                                 {3, 2, 5},
                                                                 {6, 1, 2},
                                                                 {37, 1, 1},
                                                                 {16, 1, 1},
                                                                 {9, 4, 4},
                                                                 {5, 2, 3},
                                                                 {11, 3, 1},
                                                                 {2, 1, 9}}};
  for (int trial = 0; trial < 240; ++trial) {
    const auto [groups, inputs, outputs] = kChannels[trial % kChannels.size()];
    ASSERT_TRUE(Problem(*this, random_window(pick(1, 3)), groups, inputs, outputs).is_right(threads()))
        << "trial " << trial;
  }
}

TEST_P(Image, WideDepthwiseFiltersMatchTheirDefinition) {
  for (int trial = 0; trial < 90; ++trial) {
    Window window = random_window(pick(1, 2));
    window.taps.back() = 2 * pick(1, 3) + 1;
    const int64_t gap = window.dilation.back() = trial % 3 == 0 ? pick(2, 4) : 1;
    window.pad_before.back() = pick(0, 9 * gap);
    window.input.back() = gap * (window.taps.back() + pick(0, trial % 10 == 0 ? 600 / gap : 20));
    ASSERT_TRUE(Problem(*this, with_outputs(window), pick(2, 35), 1, 1).is_right(threads())) << "trial " << trial;
  }
}

TEST_P(Image, AnImageBeyondTheCacheIsPaddedInBands) {
  constexpr int64_t kChannels = 16;
  const int64_t pixels = 2 * processor().level2_bytes / (kChannels * 4);
  // The second has bands that lie wholly in the padding.
  for (const Window& window : {Window{{pixels / 50, 50}, {}, {3, 2}, {2, 2}, {2, 1}, {3, 1}, {1, 0}},
                               Window{{pixels / 2}, {}, {3}, {3}, {1}, {pixels / 3}, {pixels / 3}}})
    EXPECT_TRUE(Problem(*this, with_outputs(window), 2, kChannels / 2, 2).is_right(threads()));
}

// One trial in three has a NaN, and one a pixel that dwarfs the others. Neither may reach another window.
TEST_P(Image, WinogradsMethodMatchesTheDefinition) {
  std::set<std::tuple<int, int, bool>> kinds;
  for (int trial = 0; trial < 150; ++trial) {
    Window window = random_window(pick(1, 2));
    const int64_t only_axis = pick(-1, window.rank() - 1);
    for (int64_t axis = 0; axis < window.rank(); ++axis) {
      window.stride[axis] = 1;
      window.taps[axis] = only_axis < 0 ? pick(2, 5) : only_axis == axis ? pick(2, 20) : 1;
      window.input[axis] = (window.taps[axis] - 1) * window.dilation[axis] + pick(1, only_axis == axis ? 60 : 11);
    }
    const bool is_wide = trial % 10 == 0;
    const int64_t inputs = pick(1, is_wide ? 80 : 9);
    const float range = 1 / std::sqrt(static_cast<float>(inputs * window.taps.element_count()));
    Problem problem(*this, with_outputs(window), 1, inputs, pick(5, is_wide ? 70 : 18), range);
    if (trial % 3 != 0) problem.image[pick(0, problem.image.size() - 1)] = trial % 3 == 1 ? NAN : 1e8F;
    std::optional<WinogradPlan> plan = WinogradPlan::of(fast(), problem.filters, problem.window, kBatch);
    ASSERT_TRUE(plan) << "trial " << trial;
    plan->shares_filters = pick(0, 1) != 0;
    kinds.emplace(plan->outer.taps, plan->inner.taps, plan->outer.image_axis == plan->inner.image_axis);
    // The windows that hold the large pixel have one term to speak of, and may err by 1e-4 of it.
    ASSERT_TRUE(problem.is_right(threads(), &*plan, trial % 3 == 2 ? 1e-4F : 2e-5F)) << "trial " << trial;
  }
  EXPECT_GE(kinds.size(), 20);
}

TEST_P(Image, WinogradsBoundsMatchTheirTwins) {
  for (int trial = 0; trial < 100; ++trial) {
    const int64_t outer_taps = pick(1, kMostWinogradTaps);
    const int64_t inner_taps = pick(kFewestWinogradTaps, kMostWinogradTaps);
    const int64_t width = fast().lanes * pick(1, fast().panel_width / fast().lanes);
    const int64_t count = pick(1, width);
    Floats source = random(kMostWinogradPoints * width * kMostWinogradPoints);
    Floats gains = random(kWidestPanel);
    for (float& gain : gains) gain += 2;
    const auto windows = static_cast<uint32_t>(pick(1, 0xffff));
    const int64_t counted_taps = pick(1, 9);
    const auto results = [&](const KernelTable& table) {
      Floats y(6 * width + 1);
      table.summarize_inputs({source.data(), kMostWinogradPoints * width, width, outer_taps + kWinogradOutputs - 1,
                              outer_taps, inner_taps, gains.data(), &gains[9], windows, count, y.data(), &y[width]});
      table.summarize_filters(
          {source.data(), 2 * width, 9, counted_taps, 2, width, gains.data(), &y[2 * width], &y[4 * width]});
      Floats outputs(int64_t{16} * kWidestPanel);
      for (int64_t i = 0; i < outputs.size(); ++i) outputs[i] = source[i % source.size()];
      y[6 * width] = static_cast<float>(table.find_unsafe_outputs(
          {outputs.data(), gains.data(), source.data(), gains.data(), 0.4F / static_cast<float>(width), width}));
      return y;
    };
    Floats actual = results(fast());
    Floats expected = results(twin());
    ASSERT_TRUE(close_to(actual, expected, 2e-6F, 0)) << "trial " << trial;
  }
}

TEST_P(Image, PoolsMatchTheirDefinitions) {
  for (int trial = 0; trial < 100; ++trial) {
    const Window window = random_window(pick(1, 2));
    const int64_t channels = pick(1, 35);
    const int64_t stride = channels + pick(0, 1);
    const int64_t pixels = kBatch * window.output.element_count();
    const int64_t taps = window.taps.element_count();
    const bool count_padding = pick(0, 1) != 0;
    Floats image = random(kBatch * window.input.element_count() * stride);

    Floats largest(pixels * stride);
    Floats average(pixels * stride);
    for (int64_t i = 0; i < pixels * channels; ++i) {
      std::vector<float> values;
      for (int64_t tap = 0; tap < taps; ++tap) {
        if (const int64_t source = pixel_under(window, i / channels, tap); source >= 0)
          values.push_back(image[source * stride + i % channels]);
      }
      const int64_t place = i / channels * stride + i % channels;
      largest[place] = values.empty() ? -INFINITY : std::ranges::max(values);
      average[place] = std::accumulate(values.begin(), values.end(), 0.0F) /
                       static_cast<float>(count_padding || values.empty() ? taps : std::ssize(values));
    }

    Floats actual(pixels * stride);
    const ImagePair images = {kBatch, image.data(), stride, actual.data(), stride};
    pool_maximum(fast(), threads(), window, images, channels);
    ASSERT_TRUE(close_to(actual, largest, 0)) << "trial " << trial;
    pool_average(fast(), threads(), window, images, channels, count_padding);
    ASSERT_TRUE(close_to(actual, average, 1e-6F)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace loadstone::kernels
