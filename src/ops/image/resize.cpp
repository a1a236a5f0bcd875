// Resize and Upsample, one axis at a time.
#include <cmath>

#include "base/convert.h"
#include "base/copy.h"
#include "ops/families.h"
#include "ops/image/resampling.h"
#include "ops/numbers.h"
#include "ops/scratch.h"
#include "ops/strided_copy.h"
#include "ops/tensor/index_paths.h"
#include "ops/tensor/lines.h"
#include "ops/tensor/take.h"

namespace loadstone {
namespace {

// Along the last axis. A tap's place and weight serve several rows, whose sums do not wait for one another.
template <class T, int kRows>
void interpolate_rows(const T* x, int64_t length, const AxisTaps taps, T* y, int64_t positions) {
  for (int64_t position = 0, tap = 0; position < positions; ++position) {
    std::array<T, kRows> sums{};
    for (const int64_t end = tap + taps.per_output; tap < end; ++tap) {
      const auto weight = static_cast<T>(taps.weights[tap]);
      if (weight == 0) continue;
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) sums[row] += weight * x[row * length + taps.indices[tap]];
    }
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) y[row * positions + position] = sums[row];
  }
}

template <class T>
void interpolate_axis(const Threads& threads, const Tensor& input, int64_t axis, const AxisTaps& taps, Tensor& output) {
  const Lines lines(input.shape(), axis);
  const int64_t positions = output.shape()[axis];
  const int64_t inner = lines.step;
  if (inner == 1) {
    return threads.for_ranges(lines.count, 2 * taps.per_output * positions, [&](int64_t row, int64_t last) {
      constexpr int kRows = 8;
      for (int64_t rows = 0; row < last; row += rows) {
        rows = last - row >= kRows ? kRows : 1;
        (rows == 1 ? interpolate_rows<T, 1>
                   : interpolate_rows<T, kRows>)(input.data<T>() + row * lines.length, lines.length, taps,
                                                 output.data<T>() + row * positions, positions);
      }
    });
  }
  threads.for_ranges(output.size() / inner, taps.per_output * (inner + 2), [&](int64_t first, int64_t last) {
    const T* block = input.data<T>() + first / positions * lines.length * inner;
    for (int64_t row = first, position = first % positions; row < last; ++row) {
      T* y = output.data<T>() + row * inner;
      for (int64_t i = 0; i < inner; ++i) y[i] = 0;
      for (int64_t tap = position * taps.per_output; tap < (position + 1) * taps.per_output; ++tap) {
        const auto weight = static_cast<T>(taps.weights[tap]);
        if (weight == 0) continue;  // An infinity beside the sample must not make NaN.
        const T* x = block + taps.indices[tap] * inner;
        for (int64_t i = 0; i < inner; ++i) y[i] += weight * x[i];
      }
      if (++position < positions) continue;
      position = 0;
      block += lines.length * inner;
    }
  });
}

// Integers are held to their type's range. As in ONNX Runtime, plain linear interpolation rounds toward zero, except
// for uint8, where PyTorch rounds to the nearest.
void store_rounded(const Resampling& resampling, Tensor& values, Tensor& output) {
  constexpr double kSlack = 1e-6;  // For the rounding of the weights, so that whole numbers and halves stay so.
  const bool truncates = resampling.is_plain_linear() && output.type() != ElementType::Uint8;
  const double span = std::ldexp(1.0, bits_of(output.type()));
  const double low = kUnsigned.has(output.type()) ? 0 : -span / 2;
  const double high = std::nextafter(low + span, 0);
  for (double& value : values.elements<double>())
    value = std::clamp(std::trunc(value + std::copysign(truncates ? kSlack : 0.5 + kSlack, value)), low, high);
  convert(values, output);
}

class Resize final : public ResamplingOperator {
 public:
  explicit Resize(const Node& node)
      : resampling_(node.attributes),
        axes_(node.attributes.integers("axes")),
        fit_(node.attributes.choice<Fit>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
        extrapolation_(Tensor::of<float>({}, {node.attributes.real("extrapolation_value", 0)})),
        channels_last_(node.domain == kFusedDomain) {}

  const Resampling& resampling() const override { return resampling_; }

  // Upsample, and Resize before opset 11, took only scales and had one way to map positions.
  static void upgrade(Graph& graph, Node& node) {
    if (node.is("Resize") && node.opset >= 11) return;
    Attributes& attributes = node.attributes;
    if (attributes.has("width_scale")) {
      attributes.set("scales", std::vector<float>{1, 1, attributes.get<float>("height_scale"),
                                                  attributes.get<float>("width_scale")});
    }
    Variable* scales =
        attributes.has("scales") ? graph.add_constant("scales", attributes.tensor("scales")) : node.input(1);
    graph.set_input(node, kScales, scales);
    graph.set_input(node, kRegion, nullptr);
    if (attributes.get_or<std::string>("mode", "") == "bilinear") attributes.set("mode", "linear");
    attributes.set("coordinate_transformation_mode", "asymmetric");
    attributes.set("nearest_mode", "simple");
  }

  void prepare(Planning& plan) const override {
    const Tensor& input = resampling_.is_nearest() ? plan.input(0) : plan.input(0, kNumbers);
    require_whole_bytes(input);
    std::vector<ResizedAxis> axes(static_cast<size_t>(input.rank()));
    find_axes(plan, axes);
    Shape shape;
    for (const ResizedAxis& axis : axes) shape.push_back(axis.output);
    if (input.size() == 0 && shape.element_count() > 0)
      fail_argument("{} is empty, and cannot be resized to {}.", input, shape);
    plan.set_output(0, input.type(), shape);
    if (!plan.has_output_elements()) return;
    Scratch scratch;
    scratch.take<ResizedAxis>(input.rank());
    std::vector<Stage> stages(axes.size());
    scratch.take<Stage>(input.rank());
    find_stages(scratch, input.shape(), axes, stages.data(), computes_in_float32(input.type()));
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    Tensor& output = context.output(0);
    if (output.shape() == context.input(0).shape()) return copy_tensor(context.input(0), output);
    const bool rounds = !resampling_.is_nearest() && kIntegers.has(output.type());
    Tensor current = rounds ? context.input(0).cast(ElementType::Float64) : context.input(0);
    Tensor result = rounds ? Tensor(current.type(), output.shape()) : output;

    Scratch scratch(context);
    const std::span axes(scratch.take<ResizedAxis>(output.rank()), static_cast<size_t>(output.rank()));
    find_axes(context, axes);
    const std::span<Stage> stages = find_stages(scratch, current.shape(), axes, scratch.take<Stage>(output.rank()),
                                                output.type() == ElementType::Float32);
    for (Stage& stage : stages) {
      Shape shape = current.shape();
      shape[stage.axis] = axes[stage.axis].output;
      Tensor next = &stage == &stages.back()  ? result
                    : stage.result != nullptr ? Tensor::borrow(ElementType::Float32, shape, stage.result)
                                              : Tensor(current.type(), shape);
      resampling_.fill_taps(axes[stage.axis], stage.taps);
      resample(context.threads(), current, stage, next);
      current = std::move(next);
    }
    for (const Stage& stage : stages) extrapolate(context.threads(), stage, result);
    if (rounds) store_rounded(resampling_, result, output);
  }

  void for_each_axis(const Operands& operands,
                     FunctionRef<void(int64_t, int64_t, const AxisTaps&)> visit) const override {
    const Shape& shape = operands.input(0).shape();
    std::vector<ResizedAxis> axes(static_cast<size_t>(shape.rank()));
    std::vector<Stage> stages(axes.size());
    find_axes(operands, axes);
    Scratch measure;
    find_stages(measure, shape, axes, stages.data(), false);
    Tensor memory(ElementType::Uint8, {measure.bytes()});
    Scratch scratch(memory.data());
    for (Stage& stage : find_stages(scratch, shape, axes, stages.data(), false)) {
      resampling_.fill_taps(axes[stage.axis], stage.taps);
      visit(stage.axis, axes[stage.axis].output, stage.taps);
    }
  }

 private:
  enum Input { kRegion = 1, kScales, kSizes };
  enum class Fit { Stretch, NotLarger, NotSmaller };

  struct Stage {
    int64_t axis;
    AxisTaps taps;
    float* result = nullptr;  // Not for the last stage, which writes the output. Other types are allocated.
  };

  // Exporters write an empty tensor for an input that they leave out.
  static bool is_given(const Operands& operands, int input) {
    return operands.has_input(input) && operands.input(input).size() > 0;
  }

  // In the order of the input's axes.
  void find_axes(const Operands& operands, std::span<ResizedAxis> axes) const {
    const Shape& shape = operands.input(0).shape();
    for (int64_t i = 0; i < shape.rank(); ++i) std::construct_at(&axes[i], ResizedAxis{shape[i], shape[i]});
    Shape listed = axes_.empty() ? identity_permutation(shape.rank()) : axes_;
    mark_distinct_axes(listed, shape.rank());
    const Shape places =
        channels_last_ ? inverse_permutation(to_channels_last(shape.rank())) : identity_permutation(shape.rank());
    for (int64_t& axis : listed) axis = places[normalize_axis(axis, shape.rank())];

    if (is_given(operands, kScales) == is_given(operands, kSizes))
      fail_argument("it needs either scales or sizes, and not both.");
    is_given(operands, kScales) ? apply_scales(operands, listed, axes) : apply_sizes(operands, listed, axes);
    if (!resampling_.crops() || !is_given(operands, kRegion)) return;
    require_shape(operands.input(kRegion, kFloats), "roi", {2 * listed.rank()});
    const Tensor region = operands.input(kRegion).cast(ElementType::Float32);
    for (int64_t i = 0; i < listed.rank(); ++i) {
      axes[listed[i]].start = region.data<float>()[i];
      axes[listed[i]].end = region.data<float>()[listed.rank() + i];
    }
  }

  // The product is rounded to float32 first, as the scale was: 10 x 0.7 must be 7.
  static void apply_scales(const Operands& operands, const Shape& listed, std::span<ResizedAxis> axes) {
    require_shape(operands.input(kScales, kFloat32), "scales", {listed.rank()});
    for (int64_t i = 0; i < listed.rank(); ++i) {
      const float scale = operands.input(kScales).data<float>()[i];
      if (!(scale > 0)) fail_argument("a scale is {}, but must be above 0.", scale);
      ResizedAxis& axis = axes[listed[i]];
      const double size = static_cast<double>(axis.input) * scale;
      axis.output = convert_number<int64_t>(size < 0x1p24 ? static_cast<float>(size) : size);
      axis.scale = scale;
    }
  }

  void apply_sizes(const Operands& operands, const Shape& listed, std::span<ResizedAxis> axes) const {
    require_shape(operands.input(kSizes), "sizes", {listed.rank()});
    const Shape sizes = operands.integers(kSizes);
    sizes.element_count();
    double common = fit_ == Fit::NotLarger ? HUGE_VAL : 0;
    for (int64_t i = 0; i < listed.rank(); ++i) {
      axes[listed[i]].output = sizes[i];
      const double ratio = static_cast<double>(sizes[i]) / static_cast<double>(axes[listed[i]].input);
      common = fit_ == Fit::NotLarger ? std::fmin(common, ratio) : std::fmax(common, ratio);
    }
    if (fit_ == Fit::Stretch) return;
    for (const int64_t axis : listed) {
      axes[axis].output = convert_number<int64_t>(std::round(common * static_cast<double>(axes[axis].input)));
      axes[axis].scale = convert_number<float>(common);
    }
  }

  // Axes that shrink come first, so that no stage is larger than both ends. They go from the outside in, and those that
  // grow from the inside out, which leaves the long copies for the large stages.
  std::span<Stage> find_stages(Scratch& scratch, Shape shape, std::span<const ResizedAxis> axes, Stage* stages,
                               bool is_float) const {
    // As in PyTorch and ONNX Runtime, scales that change no size change nothing. In the latter, nor does such a crop.
    if (std::ranges::all_of(axes, [](const ResizedAxis& axis) { return axis.output == axis.input; })) return {};
    size_t count = 0;
    for (const bool shrinks : {true, false}) {
      for (int64_t turn = 0; turn < shape.rank(); ++turn) {
        const int64_t i = shrinks ? turn : shape.rank() - 1 - turn;
        const ResizedAxis& axis = axes[i];
        const bool is_idle =
            axis.output == axis.input && axis.scale.value_or(1) == 1 && axis.start == 0 && axis.end == 1;
        if (is_idle || (axis.output < axis.input) != shrinks) continue;
        if (count > 0 && is_float) stages[count - 1].result = scratch.take<float>(shape.element_count());
        shape[i] = axis.output;
        std::construct_at(stages + count++, Stage{i, resampling_.take_taps(axis, scratch)});
      }
    }
    return {stages, count};
  }

  void resample(const Threads& threads, const Tensor& input, const Stage& stage, Tensor& output) const {
    if (resampling_.is_nearest()) {
      return take(threads, input, stage.axis,
                  Tensor::borrow(ElementType::Int64, {output.shape()[stage.axis]}, stage.taps.indices), output);
    }
    dispatch_float(input.type(),
                   [&]<class T>() { interpolate_axis<T>(threads, input, stage.axis, stage.taps, output); });
  }

  void extrapolate(const Threads& threads, const Stage& stage, Tensor& result) const {
    Shape slice = result.shape();
    slice[stage.axis] = 1;
    const Shape strides = strides_of(result.shape());
    for (const int64_t position : std::span(stage.taps.outside, static_cast<size_t>(stage.taps.outside_count))) {
      copy_region(threads, slice, extrapolation_.cast(result.type()), {0, Shape::filled(slice.rank(), 0)}, result,
                  {position * strides[stage.axis], strides});
    }
  }

  Resampling resampling_;
  Shape axes_;
  Fit fit_;
  Tensor extrapolation_;
  bool channels_last_;  // The other inputs and "axes" still count the axes as the standard does.
};

}  // namespace

void register_resize(Registry& registry) {
  const auto add = [&](std::string_view name) -> OperatorDefinition& {
    return registry.add<Resize>(name).inputs(1, 4).plans_with({1, 2, 3}).keeps_type().widens(kHalves);
  };
  add("Resize")
      .since(10)
      .upgrade(Resize::upgrade)
      .channels_last_as("Resize")
      .attributes({"mode"})
      .attributes_since(11, {"antialias", "axes", "coordinate_transformation_mode", "cubic_coeff_a", "exclude_outside",
                             "extrapolation_value", "keep_aspect_ratio_policy", "nearest_mode"});
  add("Upsample")
      .upgrade(Resize::upgrade)
      .channels_last_as("Resize")
      .attributes({"mode"})
      .attributes_before(7, {"height_scale", "width_scale"})
      .attributes_before(9, {"scales"});
  add("loadstone.Resize");
}

}  // namespace loadstone
