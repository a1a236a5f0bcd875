// QuantizeLinear and DequantizeLinear. Runs of bytes with one scale take a SIMD kernel, and all else goes through
// float32.
#include <cmath>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "kernels/dispatch.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/quantized/quantization.h"
#include "ops/tensor/lines.h"

namespace loadstone {
namespace {

constexpr TypeSet kSmallIntegers =
    kShortIntegers | TypeSet{ElementType::Int4, ElementType::Uint4, ElementType::Int2, ElementType::Uint2};
constexpr TypeSet kQuantizedTypes = kSmallIntegers | kByteFloats | kSubByte;
constexpr TypeSet kRealTypes = kHalves | kFloat32;
constexpr TypeSet kScaleTypes = kRealTypes | TypeSet{ElementType::Float8E8M0, ElementType::Int32};

Tensor as_float32(const Tensor& tensor) {
  return tensor.type() == ElementType::Float32 ? tensor : tensor.cast(ElementType::Float32);
}

// The scale and the zero point are for the whole tensor, each position on an axis, or each block along it.
class LinearMap : public OperatorWith<LinearMapAttributes> {
 protected:
  explicit LinearMap(const Node& node) : OperatorWith(node) {}

  void check_parameters(const Planning& plan) const {
    const Tensor& scale = plan.input(1, kScaleTypes);
    if (scale.size() != 1) {
      Shape shape = plan.input(0).shape();
      const int64_t axis = normalize_axis(attributes_.axis, shape.rank());
      if (attributes_.block_size > 0) shape[axis] = ceil_div(shape[axis], attributes_.block_size);
      require_shape(scale, "the scale", attributes_.block_size > 0 ? shape : Shape{shape[axis]});
    }
    if (plan.has_input(2) && plan.input(2).size() != scale.size())
      require_shape(plan.input(2), "the zero point", scale.shape());
  }

  // Calls map(quantization, first element, count) for runs that have one scale. Returns false unless the kernels apply.
  bool map_runs(const Context& context, const Tensor& real, const Tensor& quantized,
                FunctionRef<void(const Quantization&, int64_t, int64_t)> map) const {
    // A shorter run does not repay its call.
    constexpr int64_t kLeastRun = 8;
    const Tensor& scales = context.input(1);
    if (!kBytes.has(quantized.type()) || real.type() != ElementType::Float32 || scales.type() != real.type())
      return false;
    const int64_t run = scales.size() == 1 ? real.size() : Lines(real.shape(), attributes_.axis).step;
    if (scales.size() != 1 && (attributes_.block_size > 0 || run < kLeastRun)) return false;
    context.threads().for_ranges(real.size(), 2, [&](int64_t first, int64_t last) {
      for (int64_t count = 0; first < last; first += count) {
        const int64_t at = first / run % scales.size();
        count = std::min(last - first, run - first % run);
        map({quantized.type(), scales.data<float>()[at], context.has_input(2) ? byte_at(context.input(2), at) : 0},
            first, count);
      }
    });
    return true;
  }

  // value = change(value, scale, zero point), for float32 values of the input's shape.
  template <class Change>
  void change_each(const Context& context, Tensor& values, const Change& change) const {
    const Tensor scales = as_float32(context.input(1));
    const Tensor zero_points = context.has_input(2) ? as_float32(context.input(2)) : Tensor();
    const Lines lines = scales.size() == 1 ? Lines({values.size(), 1}, 1) : Lines(values.shape(), attributes_.axis);
    const int64_t blocks = attributes_.block_size > 0 ? ceil_div(lines.length, attributes_.block_size) : 0;
    if (lines.step == 1 && lines.length > 1 && blocks == 0) {
      // A whole line at a time, which the compiler vectorizes.
      return context.threads().for_ranges(lines.count, 2 * lines.length, [&](int64_t first, int64_t last) {
        const float* units = scales.data<float>();
        const float* zeros = zero_points.size() > 0 ? zero_points.data<float>() : nullptr;
        for (float* line = values.data<float>() + first * lines.length; first < last; ++first, line += lines.length) {
          for (int64_t i = 0; i < lines.length; ++i)
            line[i] = change(line[i], units[i], zeros != nullptr ? zeros[i] : 0);
        }
      });
    }
    context.threads().for_ranges(values.size() / lines.step, 4 * lines.step, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const bool is_blocked = blocks > 0 && scales.size() > 1;
        const int64_t position = row % lines.length;
        const int64_t start =
            is_blocked ? (row / lines.length * blocks + position / attributes_.block_size) * lines.step : position;
        for (int64_t i = 0; i < lines.step; ++i) {
          const int64_t at = is_blocked ? start + i : start;
          float& value = values.data<float>()[row * lines.step + i];
          value = change(value, scales.data<float>()[at], zero_points.size() > 0 ? zero_points.data<float>()[at] : 0);
        }
      }
    });
  }
};

class QuantizeLinear final : public LinearMap {
 public:
  explicit QuantizeLinear(const Node& node) : LinearMap(node) {
    if (attributes_.output_type != ElementType::Undefined && !kQuantizedTypes.has(attributes_.output_type))
      fail_graph("output_dtype is {}, but must be {}.", attributes_.output_type, kQuantizedTypes);
  }

  void prepare(Planning& plan) const override {
    check_parameters(plan);
    const bool is_named = attributes_.output_type != ElementType::Undefined;
    const ElementType type = plan.has_input(2)
                                 ? plan.input(2, is_named ? TypeSet{attributes_.output_type} : kQuantizedTypes).type()
                             : is_named ? attributes_.output_type
                                        : ElementType::Uint8;
    plan.set_output(0, type, plan.input(0, kRealTypes | TypeSet{ElementType::Int32}).shape());
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    const ElementType precision =
        attributes_.precision != ElementType::Undefined ? attributes_.precision : context.input(1).type();
    const auto quantize = [&](const Quantization& own, int64_t first, int64_t count) {
      kernels::integer_table().quantize(input.data<float>() + first, own.scale, own.range(),
                                        output.data<uint8_t>() + first, count);
    };
    if (!kHalves.has(precision) && map_runs(context, input, output, quantize)) return;

    const auto rounded = [&](const Tensor& tensor) {
      return (kHalves.has(precision) ? tensor.cast(precision) : tensor).cast(ElementType::Float32);
    };
    Tensor values = rounded(input);
    change_each(context, values, [](float value, float scale, float) { return value / scale; });
    if (kHalves.has(precision)) values = rounded(values);
    const float span = std::ldexp(1.0F, bits_of(output.type()));
    const float low = kUnsigned.has(output.type()) ? 0 : -span / 2;
    const bool is_integer = kSmallIntegers.has(output.type());
    change_each(context, values, [=](float value, float, float zero_point) {
      if (is_integer) return std::fmin(std::fmax(std::rint(value) + zero_point, low), low + span - 1);
      return zero_point != 0 ? value + zero_point : value;
    });
    convert(values, output, {.saturate = attributes_.saturates});
  }
};

class DequantizeLinear final : public LinearMap {
 public:
  explicit DequantizeLinear(const Node& node) : LinearMap(node) {
    if (attributes_.output_type != ElementType::Undefined && !kRealTypes.has(attributes_.output_type))
      fail_graph("output_dtype is {}, but must be {}.", attributes_.output_type, kRealTypes);
  }

  void prepare(Planning& plan) const override {
    check_parameters(plan);
    if (plan.has_input(2)) plan.input_like_first(2);
    const ElementType of_scale = kHalves.has(plan.input(1).type()) ? plan.input(1).type() : ElementType::Float32;
    plan.set_output(0, attributes_.output_type != ElementType::Undefined ? attributes_.output_type : of_scale,
                    plan.input(0, kQuantizedTypes | TypeSet{ElementType::Int32}).shape());
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    const auto dequantize = [&](const Quantization& own, int64_t first, int64_t count) {
      kernels::integer_table().dequantize(input.data<uint8_t>() + first, own.is_signed(), own.zero_point, own.scale,
                                          output.data<float>() + first, count);
    };
    if (map_runs(context, output, input, dequantize)) return;
    Tensor values = output.type() == ElementType::Float32 ? output : Tensor(ElementType::Float32, output.shape());
    convert(input, values);
    change_each(context, values,
                [](float value, float scale, float zero_point) { return (value - zero_point) * scale; });
    convert(values, output);
  }
};

// To uint8, over a range that holds every element and 0.
class DynamicQuantizeLinear final : public Operator {
 public:
  void prepare(Planning& plan) const override {
    plan.set_output(0, ElementType::Uint8, plan.input(0, kFloat32).shape());
    plan.set_output(1, ElementType::Float32, {});
    plan.set_output(2, ElementType::Uint8, {});
    plan.set_scratch<float>(int64_t{2} * kParts);
  }

  void run(Context& context) const override {
    const kernels::IntegerTable& table = kernels::integer_table();
    const auto* x = context.input(0).data<float>();
    const int64_t count = context.input(0).size();
    const Threads threads = context.threads().for_cost(2 * count);
    const int64_t parts = threads.count() > 1 ? kParts : 1;
    const auto start = [&](int64_t part) { return count * part / parts; };
    auto* bounds = context.scratch<float>();
    std::fill_n(bounds, 2 * parts, 0.0F);
    threads.for_each(parts, [&](int64_t part, int) {
      table.widen_bounds(x + start(part), start(part + 1) - start(part), bounds + 2 * part);
    });
    const auto [low, high] = std::ranges::minmax(std::span(bounds, static_cast<size_t>(2 * parts)));

    const float scale = *context.output(1).data<float>() = high > low ? (high - low) / 255 : 1;
    auto* zero_point = context.output(2).data<uint8_t>();
    table.quantize(&low, -scale, {}, zero_point, 1);
    threads.for_each(parts, [&](int64_t part, int) {
      table.quantize(x + start(part), scale, {*zero_point}, context.output(0).data<uint8_t>() + start(part),
                     start(part + 1) - start(part));
    });
  }

 private:
  static constexpr int64_t kParts = 16;
};

void expand_to_standard_form(Expansion& e) {
  Attributes attributes = e.attributes({"axis"});
  if (e.node().op_type == "QuantizeLinear") attributes.set("precision", static_cast<int64_t>(ElementType::Float32));
  e.become(e.node().op_type, e.node().inputs, attributes);
}

}  // namespace

void register_quantize_linear(Registry& registry) {
  registry.add<QuantizeLinear>("QuantizeLinear")
      .since(10)
      .inputs(2, 3)
      .elementwise_with_scalars()
      .attributes({"axis", "block_size", "output_dtype", "precision", "saturate"});
  registry.add<DequantizeLinear>("DequantizeLinear")
      .since(10)
      .inputs(2, 3)
      .elementwise_with_scalars()
      .attributes({"axis", "block_size", "output_dtype"});
  registry.add<DynamicQuantizeLinear>("DynamicQuantizeLinear").since(11).outputs(3);
  registry.expand("com.microsoft.QuantizeLinear", expand_to_standard_form).inputs(2, 3).attributes({"axis"});
  registry.expand("com.microsoft.DequantizeLinear", expand_to_standard_form).inputs(2, 3).attributes({"axis"});
}

}  // namespace loadstone
