// STFT of short frames, as a product of the frames with a table of the windowed waves.
#include "ops/math/stft.h"

#include <cmath>
#include <numbers>

#include "gpu/kernels/product.h"

namespace loadstone::gpu {
namespace {

// The table grows with its square, and crosses to the device in each run. At this length it takes 1 MB.
constexpr int64_t kLongestFrame = 512;
constexpr int kWindow = 2;

// Of part / whole of a turn. Its zeros are exact, since vocoders test a bin's imaginary part for zero.
double sine_of(int64_t part, int64_t whole) {
  if (2 * part % whole == 0) return 0;
  return std::sin(2 * std::numbers::pi * static_cast<double>(part % whole) / static_cast<double>(whole));
}

// [sample][its parts][bin][real, imaginary]
std::vector<float> waves_of(const KernelContext& context, int64_t length, int64_t parts, int64_t bins) {
  const Tensor window = context.has_input(kWindow) ? context.input(kWindow).cast(ElementType::Float64) : Tensor();
  std::vector<float> waves;
  for (int64_t sample = 0; sample < length; ++sample) {
    const double weight = context.has_input(kWindow) ? window.data<double>()[sample] : 1;
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t bin = 0; bin < bins; ++bin) {
        const auto sine = static_cast<float>(weight * sine_of(sample * bin, length));
        const auto cosine = static_cast<float>(weight * sine_of(4 * sample * bin + length, 4 * length));
        waves.insert(waves.end(), {part == 0 ? cosine : sine, part == 0 ? -sine : cosine});
      }
    }
  }
  return waves;
}

void transform_frames(KernelContext& context) {
  const Shape& signal = context.input(0).shape();
  const Shape& result = context.output_shape(0);
  const int64_t parts = signal.rank() == 3 ? signal[2] : 1;
  const int64_t length = frame_length_of_stft(context);
  const int64_t step = std::min(context.integer(1, "frame_step"), signal[1]);
  const int64_t columns = 2 * result[2];
  const std::vector<float> waves = waves_of(context, length, parts, result[2]);
  multiply(context,
           {.window = window_of_matrix(step * parts, 1, columns),
            .rows = result[1],
            .batch = {result[0]},
            .left_steps = {signal[1] * parts},
            .right_steps = {0},
            .output_steps = {result[1] * columns}},
           {.layout = {{1, length * parts, 1, columns}, {0, columns, 0, 1}},
            .memory = context.table(std::as_bytes(std::span(waves)))},
           {context.output_memory(0)});
}

std::string refusal_of_stft(const Node& node, const Operator& /*op*/) {
  const Constant* window = node.constant_input(kWindow);
  Constant* length = node.constant_input(3);
  if (node.input(kWindow) != nullptr ? window == nullptr : length == nullptr || length->size() != 1)
    return "its window or the length of its frames is not constant";
  const int64_t samples =
      window != nullptr ? window->size() : *length->tensor().cast(ElementType::Int64).data<int64_t>();
  return samples > kLongestFrame ? message("its frames have over {} samples", kLongestFrame) : "";
}

}  // namespace

void add_stft_kernel(KernelSet& kernels) {
  kernels.add("STFT", [](LoadContext&) { return transform_frames; }).unless(refusal_of_stft).claim.host_inputs =
      1U << kWindow;
}

}  // namespace loadstone::gpu
