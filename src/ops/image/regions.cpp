// The operators of object detection, which work on boxes.
#include <array>
#include <cmath>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "base/memory_budget.h"
#include "ops/families.h"
#include "ops/indices.h"
#include "ops/nn/empty_operands.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// The first plane of one image of the batch.
template <class T>
const T* image_at(const Tensor& images, int64_t item) {
  if (item < 0 || item >= images.shape()[0])
    fail_argument("a region is in image {}, but the input is {}.", item, images);
  return images.data<T>() + item * images.shape().product(1, 4);
}

class RoiAlign final : public Operator {
 public:
  explicit RoiAlign(const Node& node)
      : takes_maximum_(node.attributes.choice<bool>("mode", {"avg", "max"})),
        half_pixel_(node.opset >= 16 && !node.attributes.choice<bool>("coordinate_transformation_mode",
                                                                      {"half_pixel", "output_half_pixel"})),
        bins_{node.attributes.bounded("output_height", 1, 1), node.attributes.bounded("output_width", 1, 1)},
        samples_(node.attributes.bounded("sampling_ratio", 0, 0, kMostSamples)),
        scale_(node.attributes.real("spatial_scale", 1)) {}

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kFloats), "the input", 4);
    require_rank(plan.input(2, kIndexTypes), "batch_indices", 1);
    require_shape(plan.input_like_first(1), "rois", {plan.input(2).size(), 4});
    plan.set_output(0, plan.input(0).type(), joined({plan.input(2).size(), plan.input(0).shape()[1]}, bins_));
  }

  void run(Context& context) const override {
    const Shape& shape = context.input(0).shape();
    dispatch_float(context.input(0).type(), [&]<class T>() {
      context.threads()
          .for_cost(16 * context.output(0).size())
          .for_each(context.input(2).size(), [&](int64_t region, int) {
            const T* box = context.input(1).data<T>() + 4 * region;
            MemoryCharge charge;
            const std::vector<Between<T>> rows = samples_along(box[1], box[3], bins_[0], shape[2], charge);
            const std::vector<Between<T>> columns = samples_along(box[0], box[2], bins_[1], shape[3], charge);
            const size_t per_row = rows.size() / static_cast<size_t>(bins_[0]);
            const size_t per_column = columns.size() / static_cast<size_t>(bins_[1]);
            const T* plane = image_at<T>(context.input(0), index_at(context.input(2), region));
            const int64_t bins = bins_.element_count();
            T* y = context.output(0).data<T>() + region * shape[1] * bins;
            std::vector<double> results(static_cast<size_t>(shape[1]));
            for (int64_t row = 0; row < bins_[0]; ++row) {
              for (int64_t column = 0; column < bins_[1]; ++column, ++y) {
                pool<T>(context.threads(), plane, shape, {rows.data() + row * per_row, per_row},
                        {columns.data() + column * per_column, per_column}, results);
                for (int64_t c = 0; c < shape[1]; ++c) y[c * bins] = static_cast<T>(results[c]);
              }
            }
          });
    });
  }

 private:
  // Along one side of a bin. It bounds the work that a wild box can cause.
  static constexpr int64_t kMostSamples = 1 << 14;

  // A sample between two pixels of one axis. Both weights are 0 for one outside the image.
  template <class T>
  struct Between {
    std::array<int64_t, 2> pixels{};
    std::array<T, 2> weights{};
  };

  // Each bin's samples, one bin after the other.
  template <class T>
  std::vector<Between<T>> samples_along(T low, T high, int64_t bins, int64_t size, MemoryCharge& charge) const {
    const T offset = half_pixel_ ? 0.5 : 0;
    const T start = low * scale_ - offset;
    const T length = high * scale_ - offset - start;
    const T bin = (half_pixel_ ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
    const int64_t count = samples_ > 0 ? samples_ : std::max<int64_t>(convert_number<int64_t>(std::ceil(bin)), 0);
    if (count > kMostSamples)
      fail_argument("a region spans {} pixels, which is more than {} for each bin.", length, kMostSamples);
    charge.add(static_cast<size_t>(checked_multiply(bins, count * int64_t{sizeof(Between<T>)})));
    std::vector<Between<T>> samples(static_cast<size_t>(bins * count));
    for (int64_t i = 0; i < bins * count; ++i) {
      const int64_t whole_bins = i / count;
      T x =
          start + static_cast<T>(whole_bins) * bin + (static_cast<T>(i % count) + T{0.5}) * bin / static_cast<T>(count);
      if (!(x >= -1 && x <= static_cast<T>(size)) || size == 0) continue;
      x = std::clamp<T>(x, 0, static_cast<T>(size - 1));
      const int64_t pixel = std::min(convert_number<int64_t>(x), size - 1);
      samples[i] = {{pixel, std::min(pixel + 1, size - 1)}, {1 - (x - std::floor(x)), x - std::floor(x)}};
    }
    return samples;
  }

  // One bin of every channel. As the standard's tests have it, the maximum is that of the weighted pixels, not of the
  // samples.
  template <class T>
  void pool(const Threads& threads, const T* planes, const Shape& shape, std::span<const Between<T>> rows,
            std::span<const Between<T>> columns, std::span<double> results) const {
    const bool has_samples = !rows.empty() && !columns.empty();
    std::ranges::fill(results, takes_maximum_ && has_samples ? -HUGE_VAL : 0);
    const int64_t plane = shape[2] * shape[3];
    for (const Between<T>& row : rows) {
      for (const Between<T>& column : columns) {
        threads.throw_if_cancelled();
        std::array<T, 4> weights;
        std::array<int64_t, 4> pixels;
        for (size_t i = 0; i < 4; ++i) {
          weights[i] = row.weights[i / 2] * column.weights[i % 2];
          pixels[i] = row.pixels[i / 2] * shape[3] + column.pixels[i % 2];
        }
        const bool is_plain_sum = !takes_maximum_ && std::ranges::count(weights, 0) == 0;
        for (int64_t c = 0; c < std::ssize(results); ++c) {
          const auto term = [&](size_t i) -> double { return weights[i] * planes[c * plane + pixels[i]]; };
          if (is_plain_sum) {
            results[c] += (term(0) + term(1)) + (term(2) + term(3));
            continue;
          }
          for (size_t i = 0; i < 4; ++i) {
            const double value = weights[i] != 0 ? term(i) : 0;
            results[c] = takes_maximum_ ? maximum<double>(results[c], value) : results[c] + value;
          }
        }
      }
    }
    if (takes_maximum_ || !has_samples) return;
    for (double& result : results) result /= static_cast<double>(rows.size() * columns.size());
  }

  bool takes_maximum_;
  bool half_pixel_;
  Shape bins_;
  int64_t samples_;
  float scale_;
};

class MaxRoiPool final : public Operator {
 public:
  explicit MaxRoiPool(const Node& node)
      : bins_(node.attributes.get<Shape>("pooled_shape")), scale_(node.attributes.real("spatial_scale", 1)) {
    if (bins_.rank() != 2 || std::ranges::min(bins_) < 1)
      fail_graph("pooled_shape is {}, but must be two sizes of 1 or more.", bins_);
  }

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kFloats), "the input", 4);
    require_modest_if_empty(plan.input(0).shape());
    require_rank(plan.input_like_first(1), "rois", 2);
    require_shape(plan.input(1), "rois", {plan.input(1).shape()[0], 5});
    plan.set_output(0, plan.input(0).type(), joined({plan.input(1).shape()[0], plan.input(0).shape()[1]}, bins_));
  }

  void run(Context& context) const override {
    const Shape& shape = context.input(0).shape();
    const int64_t pixels_per_bin = (shape[2] / bins_[0] + 2) * (shape[3] / bins_[1] + 2);
    dispatch_float(context.input(0).type(), [&]<class T>() {
      context.threads().for_ranges(context.output(0).size(), 200 + pixels_per_bin, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          const Shape place = coordinates_of(i, context.output(0).shape());
          const T* box = context.input(1).data<T>() + 5 * place[0];
          const T* plane =
              image_at<T>(context.input(0), convert_number<int64_t>(box[0])) + place[1] * shape[2] * shape[3];
          const auto [top, bottom] = pixels_of(box[2], box[4], place[2], bins_[0], shape[2]);
          const auto [left, right] = pixels_of(box[1], box[3], place[3], bins_[1], shape[3]);
          T largest = top < bottom && left < right ? least_value<T>() : 0;
          for (int64_t row = top; row < bottom && left < right; ++row) {
            for (int64_t column = left; column < right; ++column)
              largest = std::max(largest, plane[row * shape[3] + column]);
          }
          context.output(0).data<T>()[i] = largest;
        }
      });
    });
  }

 private:
  template <class T>
  std::pair<int64_t, int64_t> pixels_of(T low, T high, int64_t bin, int64_t bins, int64_t size) const {
    const T start = std::round(low * scale_);
    const T step = std::max<T>(std::round(high * scale_) - start + 1, 1) / static_cast<T>(bins);
    const auto clamped = [&](T offset) {
      return std::clamp<int64_t>(convert_number<int64_t>(start + offset), 0, size);
    };
    return {clamped(std::floor(static_cast<T>(bin) * step)), clamped(std::ceil(static_cast<T>(bin + 1) * step))};
  }

  Shape bins_;
  float scale_;
};

// TensorFlow's: a box is (top, left, bottom, right) as shares of the image, and its corners are sampled.
class CropAndResize final : public Operator {
 public:
  explicit CropAndResize(const Node& node)
      : takes_nearest_(node.attributes.choice<bool>("mode", {"bilinear", "nearest"})),
        outside_(node.attributes.real("extrapolation_value", 0)) {}

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kHalves | kFloat32), "the input", 4);
    require_rank(plan.input(2, kIndexTypes), "batch_indices", 1);
    require_shape(plan.input_like_first(1), "rois", {plan.input(2).size(), 4});
    const Shape size = plan.integers(3);
    if (size.rank() != 2 || std::min(size[0], size[1]) < 1)
      fail_argument("crop_size is {}, but must be a height and a width.", size);
    plan.set_output(0, plan.input(0).type(), joined({plan.input(2).size(), plan.input(0).shape()[1]}, size));
  }

  void run(Context& context) const override {
    const Shape& image = context.input(0).shape();
    const Shape& crops = context.output(0).shape();
    context.threads().for_ranges(crops.product(0, 3), 32 * crops[3], [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        const int64_t region = line / crops[2] / crops[1];
        const float* box = context.input(1).data<float>() + 4 * region;
        const float* plane = image_at<float>(context.input(0), index_at(context.input(2), region)) +
                             line / crops[2] % crops[1] * image[2] * image[3];
        const std::optional<Taps> rows = taps_of(box[0], box[2], line % crops[2], crops[2], image[2]);
        for (int64_t x = 0; x < crops[3]; ++x) {
          const std::optional<Taps> columns = taps_of(box[1], box[3], x, crops[3], image[3]);
          float& result = context.output(0).data<float>()[line * crops[3] + x] = outside_;
          if (!rows || !columns) continue;
          result = rows->blend(
              [&](int64_t y) { return columns->blend([&](int64_t i) { return plane[y * image[3] + i]; }); });
        }
      }
    });
  }

 private:
  struct Taps {
    int64_t first;
    float share;  // Of the next.

    float blend(FunctionRef<float(int64_t)> at) const {
      return share > 0 ? at(first) * (1 - share) + at(first + 1) * share : at(first);
    }
  };

  // Empty outside the image.
  std::optional<Taps> taps_of(float start, float end, int64_t index, int64_t count, int64_t size) const {
    const auto last = static_cast<float>(size - 1);
    const float place =
        count == 1 ? (start + end) / 2 * last
        : index == count - 1
            ? end * last
            : start * last + static_cast<float>(index) * ((end - start) * last / static_cast<float>(count - 1));
    if (!(place >= 0 && place <= last)) return std::nullopt;
    const int64_t first = std::min(static_cast<int64_t>(takes_nearest_ ? std::round(place) : place), size - 1);
    return Taps{first, takes_nearest_ || first == size - 1 ? 0 : place - static_cast<float>(first)};
  }

  bool takes_nearest_;
  float outside_;
};

}  // namespace

void register_regions(Registry& registry) {
  registry.add<RoiAlign>("RoiAlign")
      .since(10)
      .inputs(3)
      .keeps_type()
      .widens(kHalves)
      .attributes({"coordinate_transformation_mode", "mode", "output_height", "output_width", "sampling_ratio",
                   "spatial_scale"});
  registry.add<MaxRoiPool>("MaxRoiPool")
      .inputs(2)
      .keeps_type()
      .widens(kHalves)
      .attributes({"pooled_shape", "spatial_scale"});
  registry.add<CropAndResize>("com.microsoft.CropAndResize")
      .inputs(4)
      .plans_with({3})
      .keeps_type()
      .widens(kHalves)
      .attributes({"extrapolation_value", "mode"});
}

}  // namespace loadstone
