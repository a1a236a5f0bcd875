// Operators that read an image between its pixels, at places that a tensor gives.
#include <array>
#include <cmath>

#include "base/convert.h"
#include "ops/families.h"
#include "ops/image/grid_attributes.h"
#include "ops/image/resampling.h"
#include "ops/nn/dense_product.h"
#include "ops/nn/window.h"
#include "ops/numbers.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// The pixels that one sample is made of, which serve all channels.
class Sample {
 public:
  struct Tap {
    int64_t pixel;
    double weight;
  };

  // Each axis multiplies the taps by up to four, even in an image of one pixel.
  static constexpr int64_t kMostAxes = 8;

  static int64_t cost(int64_t axes, int64_t channels) {
    return (8 * channels + 100) << 2 * std::max<int64_t>(axes - 2, 0);
  }

  // Starts anew, with no axes.
  void reset(double weight) { taps_.assign(1, {0, weight}); }

  // Adds an inner axis of this size, with these taps along it.
  void extend(int64_t size, std::span<const Tap> along) {
    earlier_.swap(taps_);
    taps_.clear();
    for (const Tap& outer : earlier_) {
      for (const Tap& inner : along) {
        if (inner.pixel >= 0 && inner.pixel < size)
          taps_.push_back({outer.pixel * size + inner.pixel, outer.weight * inner.weight});
      }
    }
  }

  template <class T>
  T of(const T* plane) const {
    double sum = 0;
    for (const Tap& tap : taps_) sum += tap.weight * plane[tap.pixel];
    return static_cast<T>(sum);
  }

 private:
  std::vector<Tap> taps_;
  std::vector<Tap> earlier_;
};

class GridSample final : public OperatorWith<GridSampleAttributes> {
 public:
  explicit GridSample(const Node& node) : OperatorWith(node) {}

  void prepare(Planning& plan) const override {
    ImageShape image = ImageShape::of(plan.input(0, kNumbers | kBooleans), false);
    require_rank(plan.input(0), "the input", 3, 2 + Sample::kMostAxes);
    require_rank(plan.input(1, kFloats), "the grid", plan.input(0).rank());
    image.spatial = plan.input(1).shape().slice(1, plan.input(1).rank() - 1);
    require_shape(plan.input(1), "the grid", joined(joined({image.batch}, image.spatial), {image.spatial.rank()}));
    plan.set_output(0, plan.input(0).type(), image.to_shape(false));
  }

  void run(Context& context) const override {
    const Tensor& grid = context.input(1);
    if (context.input(0).type() == ElementType::Float32)
      return sample<float>(context.threads(), context.input(0), grid, context.output(0));
    Tensor result(ElementType::Float64, context.output(0).shape());
    sample<double>(context.threads(), context.input(0).cast(ElementType::Float64), grid, result);
    convert(result, context.output(0));
  }

 private:
  using Mode = GridSampleAttributes::Mode;
  using Padding = GridSampleAttributes::Padding;

  template <class T>
  void sample(const Threads& threads, const Tensor& input, const Tensor& grid, Tensor& output) const {
    const ImageShape image = ImageShape::of(input, false);
    const int64_t rank = image.spatial.rank();
    const int64_t plane = image.spatial.element_count();
    const int64_t points = output.shape().product(2, output.rank());
    threads.for_ranges(image.batch * points, Sample::cost(rank, image.channels), [&](int64_t first, int64_t last) {
      Sample sample;
      for (int64_t point = first; point < last; ++point) {
        const int64_t item = point / points;
        const T* x = input.data<T>() + item * image.channels * plane;
        T* y = output.data<T>() + point + item * (image.channels - 1) * points;
        if (rank == 2 && sample_inside(grid, point, image, x, y, points)) continue;
        sample.reset(1);
        // The grid lists the innermost axis first.
        for (int64_t axis = 0; axis < rank; ++axis) {
          const int64_t size = image.spatial[axis];
          add_axis(sample, position_at(grid, (point + 1) * rank - 1 - axis, size), size);
        }
        for (int64_t c = 0; c < image.channels; ++c) y[c * points] = sample.of(x + c * plane);
      }
    });
  }

  // Most points lie between four pixels of a picture, where padding plays no part. Returns false for any other.
  template <class T>
  bool sample_inside(const Tensor& grid, int64_t point, const ImageShape& image, const T* x, T* y, int64_t step) const {
    const int64_t height = image.spatial[0];
    const int64_t width = image.spatial[1];
    const double column = position_at(grid, 2 * point, width);
    const double row = position_at(grid, 2 * point + 1, height);
    const auto is_inside = [](double at, int64_t size) { return at >= 0 && at < static_cast<double>(size - 1); };
    if (attributes_.mode == Mode::Cubic || !is_inside(column, width) || !is_inside(row, height)) return false;
    const bool is_nearest = attributes_.mode == Mode::Nearest;
    const auto left = static_cast<int64_t>(is_nearest ? std::rint(column) : column);
    const auto top = static_cast<int64_t>(is_nearest ? std::rint(row) : row);
    const double across = column - static_cast<double>(left);
    const double down = row - static_cast<double>(top);
    const std::array weights = {(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across};
    for (int64_t c = 0, at = top * width + left; c < image.channels; ++c, at += height * width) {
      y[c * step] = is_nearest ? x[at]
                               : static_cast<T>((weights[0] * x[at] + weights[1] * x[at + 1]) +
                                                (weights[2] * x[at + width] + weights[3] * x[at + width + 1]));
    }
    return true;
  }

  // In pixels. The nearest one is found in the grid's own precision, so that ties fall as in PyTorch and ONNX Runtime.
  double position_at(const Tensor& grid, int64_t index, int64_t size) const {
    const auto position = [&]<class T>(T coordinate) -> double {
      const auto length = static_cast<T>(size);
      return attributes_.align_corners ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    };
    if (grid.type() == ElementType::Float64) return position(grid.data<double>()[index]);
    const float coordinate = grid.data<float>()[index];
    return attributes_.mode == Mode::Nearest ? position(coordinate) : position(double{coordinate});
  }

  void add_axis(Sample& sample, double x, int64_t size) const {
    const auto length = static_cast<double>(size);
    if (attributes_.mode != Mode::Cubic) x = folded(x, length);
    if (attributes_.mode != Mode::Nearest && !std::isfinite(x))
      return sample.extend(size, std::array{Sample::Tap{0, NAN}});
    const size_t count = attributes_.mode == Mode::Nearest ? 1 : attributes_.mode == Mode::Linear ? 2 : 4;
    const double first =
        attributes_.mode == Mode::Nearest ? std::rint(x) : std::floor(x) - (attributes_.mode == Mode::Cubic ? 1 : 0);
    std::array<Sample::Tap, 4> taps;
    for (size_t i = 0; i < count; ++i) {
      const double pixel = first + static_cast<double>(i);
      taps[i] = {std::isfinite(pixel) ? convert_number<int64_t>(folded(pixel, length)) : -1,
                 attributes_.mode == Mode::Nearest  ? 1
                 : attributes_.mode == Mode::Linear ? 1 - std::fabs(x - pixel)
                                                    : cubic_weight(x - pixel, -0.75)};
    }
    sample.extend(size, std::span(taps).first(count));
  }

  // Brings a position into the image, unless what lies outside is zero.
  double folded(double x, double length) const {
    if (attributes_.padding == Padding::Zeros) return x;
    const double low = attributes_.align_corners ? 0 : -0.5;
    const double span = attributes_.align_corners ? length - 1 : length;
    if (attributes_.padding == Padding::Reflection && span > 0)
      x = low + span - std::fabs(std::fmod(std::fabs(x - low), 2 * span) - span);
    return std::fmin(std::fmax(x, 0), length - 1);
  }
};

// The grid on which GridSample applies an affine map.
class AffineGrid final : public Operator {
 public:
  explicit AffineGrid(const Node& node) : align_corners_(node.attributes.flag("align_corners", false)) {}

  void prepare(Planning& plan) const override {
    const Shape size = plan.integers(1);
    if (size.rank() != 4 && size.rank() != 5) fail_argument("the size is {}, but must have 4 or 5 values.", size);
    require_shape(plan.input(0, kFloats), "theta", {size[0], size.rank() - 2, size.rank() - 1});
    plan.set_output(0, plan.input(0).type(), joined(joined({size[0]}, size.slice(2, size.rank())), {size.rank() - 2}));
  }

  void run(Context& context) const override {
    Tensor& grid = context.output(0);
    const int64_t rank = grid.shape().back();
    const Shape points = grid.shape().slice(0, rank + 1);
    dispatch_float(grid.type(), [&]<class T>() {
      const int64_t width = points.back();
      const Shape lines = points.slice(0, rank);
      std::vector<double> across(static_cast<size_t>(width));
      for (int64_t i = 0; i < width; ++i) across[i] = coordinate(i, width);
      context.threads().for_ranges(lines.element_count(), rank * width + 64, [&](int64_t first, int64_t last) {
        for (int64_t line = first; line < last; ++line) {
          const Shape place = coordinates_of(line, lines);
          for (int64_t row = 0; row < rank; ++row) {
            const T* theta = context.input(0).data<T>() + (place[0] * rank + row) * (rank + 1);
            double start = theta[rank];
            for (int64_t i = 1; i < rank; ++i) start += theta[i] * coordinate(place[rank - i], points[rank - i]);
            const double slope = theta[0];
            T* y = grid.data<T>() + line * width * rank + row;
            for (int64_t i = 0; i < width; ++i) y[i * rank] = static_cast<T>(start + slope * across[i]);
          }
        }
      });
    });
  }

 private:
  double coordinate(int64_t position, int64_t size) const {
    if (size == 1) return 0;  // As in PyTorch.
    const int64_t steps = align_corners_ ? size - 1 : size;
    return static_cast<double>(2 * position + (align_corners_ ? 0 : 1)) / static_cast<double>(steps) - 1;
  }

  bool align_corners_;
};

// A convolution whose taps are moved by offsets. The samples are gathered into a matrix, one image at a time.
class DeformConv final : public Operator {
 public:
  explicit DeformConv(const Node& node)
      : attributes_(node.attributes),
        groups_(node.attributes.bounded("group", 1, 1)),
        offset_groups_(node.attributes.bounded("offset_group", 1, 1)) {}

  void prepare(Planning& plan) const override {
    const ImageShape image = ImageShape::of(plan.input(0, kFloats), false);
    require_rank(plan.input(0), "the input", 3, 2 + Sample::kMostAxes);
    require_rank(plan.input_like_first(kWeights), "the weights", plan.input(0).rank());
    const Shape& weights = plan.input(kWeights).shape();
    if (image.channels != checked_multiply(weights[1], groups_) || weights[0] % groups_ != 0 ||
        image.channels % offset_groups_ != 0) {
      fail_argument("{} channels do not fit the weights {}, {} groups and {} offset groups.", image.channels, weights,
                    groups_, offset_groups_);
    }
    const kernels::Window window = window_of(plan);
    const auto planes = [&](int64_t count) { return joined({image.batch, count}, window.output); };
    const int64_t moved = checked_multiply(offset_groups_, window.taps.element_count());
    require_shape(plan.input_like_first(kOffsets), "the offsets", planes(checked_multiply(moved, window.rank())));
    if (plan.has_input(kBias)) require_shape(plan.input_like_first(kBias), "the bias", {weights[0]});
    if (plan.has_input(kMask)) require_shape(plan.input_like_first(kMask), "the mask", planes(moved));
    plan.set_output(0, plan.input(0).type(), planes(weights[0]));
  }

  void run(Context& context) const override {
    const kernels::Window window = window_of(context);
    const int64_t pixels = window.output.element_count();
    Tensor weights = context.input(kWeights);
    weights.reinterpret(weights.type(),
                        {groups_, weights.shape()[0] / groups_, weights.shape().product(1, weights.rank())});
    Tensor samples(weights.type(), {groups_, weights.shape()[2], pixels});
    dispatch_float(weights.type(), [&]<class T>() {
      for (int64_t item = 0; item < context.input(0).shape()[0]; ++item) {
        gather_samples(context, window, item, samples.data<T>());
        const Tensor product = dense_product(context.threads(), weights, samples);
        T* y = context.output(0).data<T>() + item * product.size();
        for (int64_t channel = 0; channel * pixels < product.size(); ++channel) {
          const T bias = context.has_input(kBias) ? context.input(kBias).data<T>()[channel] : 0;
          const T* sums = product.data<T>() + channel * pixels;
          y = std::transform(sums, sums + pixels, y, [=](T sum) { return sum + bias; });
        }
      }
    });
  }

 private:
  enum Input { kWeights = 1, kOffsets, kBias, kMask };

  kernels::Window window_of(const Operands& operands) const {
    return attributes_.window_over(ImageShape::of(operands.input(0), false).spatial,
                                   attributes_.taps_of(operands.input(kWeights).shape()));
  }

  // `samples` is [channel][tap][output pixel].
  template <class T>
  void gather_samples(const Context& context, const kernels::Window& window, int64_t item, T* samples) const {
    const int64_t channels = context.input(0).shape()[1] / offset_groups_;
    const int64_t taps = window.taps.element_count();
    const int64_t pixels = window.output.element_count();
    const int64_t plane = window.input.element_count();
    const int64_t cost = Sample::cost(window.rank(), channels);
    context.threads().for_ranges(offset_groups_ * taps * pixels, cost, [&](int64_t first, int64_t last) {
      Sample sample;
      for (int64_t i = first; i < last; ++i) {
        const int64_t moved = item * offset_groups_ * taps + i / pixels;
        const Shape tap = coordinates_of(moved % taps, window.taps);
        const Shape pixel = coordinates_of(i % pixels, window.output);
        sample.reset(context.has_input(kMask) ? context.input(kMask).data<T>()[moved * pixels + i % pixels] : 1);
        for (int64_t axis = 0; axis < window.rank(); ++axis) {
          const double x = static_cast<double>(window.axis(axis).position(pixel[axis], tap[axis])) +
                           context.input(kOffsets).data<T>()[(moved * window.rank() + axis) * pixels + i % pixels];
          const double low = std::floor(x);
          const std::array<Sample::Tap, 2> pair = {
              {{convert_number<int64_t>(low), low + 1 - x}, {convert_number<int64_t>(low + 1), x - low}}};
          sample.extend(window.input[axis], std::span(pair).first(std::isnan(x) ? 0 : 2));
        }
        const int64_t channel = i / pixels / taps * channels;
        const T* planes = context.input(0).data<T>() + (item * offset_groups_ * channels + channel) * plane;
        T* column = samples + (channel * taps + moved % taps) * pixels + i % pixels;
        for (int64_t c = 0; c < channels; ++c) column[c * taps * pixels] = sample.of(planes + c * plane);
      }
    });
  }

  WindowAttributes attributes_;
  int64_t groups_;
  int64_t offset_groups_;
};

}  // namespace

void register_sampling(Registry& registry) {
  registry.add<GridSample>("GridSample")
      .since(16)
      .inputs(2)
      .keeps_type()
      .widens(kHalves)
      .attributes({"align_corners", "mode", "padding_mode"});
  registry.add<AffineGrid>("AffineGrid")
      .since(20)
      .inputs(2)
      .plans_with({1})
      .keeps_type()
      .widens(kHalves)
      .attributes({"align_corners"});
  registry.add<DeformConv>("DeformConv")
      .since(19)
      .inputs(3, 5)
      .keeps_type()
      .widens(kHalves)
      .attributes({"dilations", "group", "kernel_shape", "offset_group", "pads", "strides"});
}

}  // namespace loadstone
