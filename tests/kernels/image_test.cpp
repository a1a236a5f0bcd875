#include <array>

#include "kernels/convolution.h"
#include "kernels/kernel_test.h"

namespace loadstone::kernels {
namespace {

class Image : public KernelTest {
 protected:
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
      window.output.push_back(
          (window.input[axis] + window.pad_before[axis] + window.pad_after[axis] - extent) / window.stride[axis] + 1);
    }
    return window;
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

TEST_P(Image, ConvolutionMatchesItsDefinition) {
  // Groups, and the inputs and outputs of each: dense, grouped and depthwise.
  constexpr std::array<std::array<int64_t, 3>, 7> kChannels = {
      {{1, 3, 67}, {1, 17, 5}, {1, 1, 1}, {3, 2, 5}, {6, 1, 2}, {37, 1, 1}, {16, 1, 1}}};
  for (int trial = 0; trial < 140; ++trial) {
    const Window window = random_window(pick(1, 3));
    const auto [groups, inputs, outputs] = kChannels[trial % kChannels.size()];
    const Filters filters = {groups, inputs, outputs, window.taps.element_count(), window.rank()};
    const int64_t input_stride = groups * inputs + pick(0, 1);
    const int64_t stride = groups * outputs + pick(0, 1);
    const int64_t pixels = kBatch * window.output.element_count();
    Floats image = random(kBatch * window.input.element_count() * input_stride);
    Floats weights = random(groups * outputs * inputs * filters.taps);
    Floats bias = random(groups * outputs);
    Floats residual = random(pixels * stride);

    Floats expected(pixels * stride);
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (int64_t channel = 0; channel < groups * outputs; ++channel) {
        double sum = bias[channel] + residual[pixel * stride + channel];
        for (int64_t tap = 0; tap < filters.taps; ++tap) {
          const int64_t source = pixel_under(window, pixel, tap);
          for (int64_t c = 0; c < inputs && source >= 0; ++c) {
            sum += image[source * input_stride + channel / outputs * inputs + c] *
                   weights[(channel * inputs + c) * filters.taps + tap];
          }
        }
        expected[pixel * stride + channel] = static_cast<float>(sum < 0 ? sum / 4 : sum);
      }
    }

    Floats packed(packed_filters_size(fast(), filters));
    pack_filters(fast(), threads(), filters, weights.data(), packed.data());
    Floats scratch(convolution_scratch_bytes(filters, window, kBatch) / 4);
    Floats actual(expected.size());
    convolve(fast(), threads(), filters, window, {kBatch, image.data(), input_stride, actual.data(), stride},
             packed.data(), {bias.data(), residual.data(), stride, {Unary::LeakyRelu, 0.25F}},
             reinterpret_cast<std::byte*>(scratch.data()));
    ASSERT_TRUE(close_to(actual, expected, 2e-5F)) << "trial " << trial;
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
