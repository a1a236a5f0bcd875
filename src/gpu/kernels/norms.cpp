// Softmax and the norms. Over rows of a usual length each is one shader, and otherwise a few passes.
#include <bit>

#include "base/arithmetic.h"
#include "gpu/kernels/passes.h"
#include "ops/nn/attributes.h"
#include "ops/shapes.h"

namespace loadstone::gpu {
namespace {

// One workgroup would take too long over a longer row.
constexpr int64_t kLongestRow = 65536;

constexpr int kAddend = LayerNormAttributes::kAddend;

// A thread takes at least two loads. With rows enough to fill the device, a row's lanes stay within one of NVIDIA's
// warps, which spares them the barriers. Interleaved rows get few, so that neighbouring threads read neighbours.
int64_t lanes_for(int64_t rows, int64_t loads, int64_t step, int64_t cores) {
  constexpr int64_t kWarp = 32, kWarpsForCore = 16;
  const int64_t most = rows >= kWarpsForCore * cores && loads <= kWarp * kWarp ? kWarp : shader::kThreads;
  return static_cast<int64_t>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(loads / (step == 1 ? 2 : 256), 1, most))));
}

// Reads the scale and the bias from inputs 1 and 2. With `adds`, it also does the sum of an AddNorm.
void run_over_rows(KernelContext& context, const Memory& input, int function, int64_t count, int64_t step,
                   float epsilon = 0, bool adds = false) {
  const int64_t size = context.output_shape(0).element_count();
  const int32_t width = step == 1 && count % 4 == 0 ? 4 : 1;
  const int64_t lanes = lanes_for(size / count, count / width, step, context.capabilities().cores);
  const shader::RowParameters rows = {narrow(size / count), narrow(count),        narrow(step),
                                      narrow(lanes),        context.has_input(2), epsilon};
  const bool gives_sum = adds && context.has_output(kAddend);
  context.launch("rows", std::array<int32_t, 4>{function, width, adds, gives_sum}, rows,
                 {context.output_memory(0), context.output_memory(gives_sum ? kAddend : 0)},
                 std::array{input, context.input_memory(1), context.input_memory(2),
                            adds ? context.input_memory(kAddend) : Memory::kNothing},
                 groups_for(size / count * lanes), 4 * kMemoryCost * size);
}

Kernel load_softmax(LoadContext& load) {
  return [&attributes = attributes_of<SoftmaxAttributes>(load.op)](KernelContext& context) {
    const bool is_logarithmic = attributes.is_logarithmic;
    const Shape shape = attributes.three_axes(context.input(0).shape());
    if (shape[1] <= kLongestRow)
      return run_over_rows(context, context.input_memory(0),
                           is_logarithmic ? shader::kRowLogSoftmax : shader::kRowSoftmax, shape[1], shape[2]);

    const View input = View::dense(context.input_memory(0), shape);
    const View largest = reduce(context, input, {0, 1, 0}, {shader::kMax});
    const View sums = reduce(context, input, {0, 1, 0}, {.term = shader::kTermExponential, .centres = largest.memory});
    const MapStep distance = {shader::kSub, {0, 1}};
    map(context, {input, largest, sums},
        is_logarithmic ? std::vector<MapStep>{distance, {shader::kLog, {2}}, {shader::kSub, {~0, ~1}}}
                       : std::vector<MapStep>{distance, {shader::kExp, {~0}}, {shader::kDiv, {~1, 2}}},
        View::dense(context.output_memory(0), shape));
  };
}

struct Statistics {
  View mean;
  View residue;  // The true mean less that one. It shows where the mean is large beside the deviation.
  View factor;   // One over the standard deviation.
};

// The memory of an operand that is left out holds zeros.
View zero() { return View::dense(Memory::kNothing, {}); }

View mapped(KernelContext& context, const std::vector<View>& inputs, const std::vector<MapStep>& steps) {
  const View result = scratch_view(context, inputs[0].shape);
  map(context, inputs, steps, result);
  return result;
}

Statistics measure(KernelContext& context, const View& input, const Shape& marks, float epsilon, bool centres = true) {
  Statistics statistics = {zero(), zero()};
  Reduction squares = {.term = shader::kTermSquare, .averages = true, .then = shader::kSqrt};
  if (centres) {
    // Rounding moves a sum, so the mean distance from a first estimate corrects it.
    const View estimate = reduce(context, input, marks, {.averages = true});
    const View correction = reduce(context, input, marks, {.averages = true, .centres = estimate.memory});
    statistics.mean = mapped(context, {estimate, correction},
                             {{shader::kAdd, {0, 1}}, {shader::kIsInfinite, {0}, 1, 1}, {shader::kWhere, {~1, 0, ~0}}});
    statistics.residue =
        mapped(context, {estimate, statistics.mean, correction}, {{shader::kSub, {0, 1}}, {shader::kAdd, {~0, 2}}});
    squares.centres = statistics.mean.memory;
  }
  statistics.factor = mapped(context, {reduce(context, input, marks, squares), statistics.residue},
                             {{shader::kInverseDeviation, {0, 1}, epsilon}});
  return statistics;
}

void normalize(KernelContext& context, const View& input, const Statistics& statistics, const View& scale,
               const View& bias) {
  map(context, {input, statistics.mean, statistics.residue, statistics.factor, scale, bias},
      {{shader::kScaledDistance, {0, 1, 3}},
       {shader::kMul, {2, 3}},
       {shader::kSub, {~0, ~1}},
       {shader::kMul, {~2, 4}},
       {shader::kAdd, {~3, 5}}},
      View::dense(context.output_memory(0), input.shape));
}

Kernel load_layer_norm(LoadContext& load) {
  const auto& attributes = attributes_of<LayerNormAttributes>(load.op);
  return [given_axis = attributes.axis, epsilon = attributes.epsilon,
          centres = attributes.is_centred](KernelContext& context) {
    const Shape& shape = context.output_shape(0);
    const int64_t axis = normalize_axis(given_axis, shape.rank());
    const int64_t count = shape.product(axis, shape.rank());
    const auto is_one_row = [&](int input) {
      if (!context.has_input(input)) return true;
      const Shape& own = context.input(input).shape();
      return own.product(std::max<int64_t>(own.rank() - (shape.rank() - axis), 0), own.rank()) == count &&
             own.element_count() == count;
    };
    const bool is_one_shader =
        is_one_row(1) && is_one_row(2) && count <= kLongestRow && !context.has_output(1) && !context.has_output(2);
    View input = input_view(context, 0);
    bool adds = context.has_input(kAddend);
    if (adds && (!is_one_shader || input.shape != shape || context.input(kAddend).shape() != shape)) {
      const View sum = context.has_output(kAddend) ? output_view(context, kAddend) : scratch_view(context, shape);
      map(context, {input, input_view(context, kAddend)}, {{shader::kAdd, {0, 1}}}, sum);
      input = sum;
      adds = false;
    }
    if (is_one_shader && input.shape == shape) {
      const int function = centres ? shader::kRowLayerNorm : shader::kRowRmsNorm;
      return run_over_rows(context, input.memory, function, count, 1, epsilon, adds);
    }

    input = input.broadcast_to(shape);
    const Shape marks = joined(Shape::filled(axis, 0), Shape::filled(shape.rank() - axis, 1));
    const Statistics statistics = measure(context, input, marks, epsilon, centres);
    normalize(context, input, statistics, input_view(context, 1),
              context.has_input(2) ? input_view(context, 2) : zero());
    for (const int output : {1, 2}) {
      if (context.has_output(output))
        copy(context, centres && output == 1 ? statistics.mean : statistics.factor, output_view(context, output));
    }
  };
}

// The scale and the bias are for each channel, or for each group.
Kernel load_group_norm(LoadContext& load) {
  const auto& attributes = attributes_of<GroupNormAttributes>(load.op);
  return [given_groups = attributes.groups, epsilon = attributes.epsilon](KernelContext& context) {
    const Shape& whole = context.input(0).shape();
    const int64_t groups = given_groups != 0 ? given_groups : whole[1];
    const Shape scales = {groups, context.input(1).size() / groups, 1};
    const View input = View::dense(context.input_memory(0),
                                   {whole[0], groups, scales[1], whole.product(1, whole.rank()) / groups / scales[1]});
    normalize(context, input, measure(context, input, {0, 0, 1, 1}, epsilon),
              View::dense(context.input_memory(1), scales), View::dense(context.input_memory(2), scales));
  };
}

Kernel load_norm_factors(LoadContext& load) {
  const auto& attributes = attributes_of<GroupNormAttributes>(load.op);
  return [groups = attributes.groups, epsilon = attributes.epsilon](KernelContext& context) {
    const Shape& whole = context.input(0).shape();
    const int64_t channels = whole.back();
    const int64_t pixels = whole.product(1, whole.rank() - 1);
    if (pixels == 0) {
      for (const int output : {0, 1, 2}) fill_with_zeros(context, output_view(context, output));
      return;
    }
    // Strips are as long as still gives each core a thousand threads. A longer one would round too much.
    const int64_t strip_length =
        std::clamp<int64_t>(whole.element_count() / (1024 * context.capabilities().cores), 16, 128);
    const int64_t strips = ceil_div(pixels, strip_length);
    const shader::GroupNormParameters parameters = {narrow(whole[0]),
                                                    narrow(pixels),
                                                    narrow(channels),
                                                    narrow(channels / groups),
                                                    narrow(strips),
                                                    narrow(strip_length),
                                                    narrow(channels / context.input(1).size()),
                                                    epsilon};
    const Memory input = context.input_memory(0);
    const Memory moments = context.scratch(2 * whole[0] * strips * channels);
    context.launch("moments", {}, parameters, {moments}, std::array{Memory::kNothing, Memory::kNothing, input},
                   groups_for(whole[0] * strips * channels), kMemoryCost * whole.element_count());
    context.launch("norm_factors", {}, parameters,
                   {context.output_memory(0), context.output_memory(1), context.output_memory(2)},
                   std::array{input, moments, context.input_memory(1), context.input_memory(2)}, whole[0] * groups,
                   2 * kMemoryCost * whole[0] * strips * channels);
  };
}

Kernel load_batch_norm(LoadContext& load) {
  return [epsilon = attributes_of<BatchNormAttributes>(load.op).epsilon](KernelContext& context) {
    const auto by_feature = [&](int input) {
      const Shape& features = context.input(input).shape();
      const int64_t after = std::max<int64_t>(context.input(0).rank() - 1 - features.rank(), 0);
      return View::dense(context.input_memory(input), joined(features, Shape::filled(after, 1)));
    };
    const View factor =
        mapped(context, {by_feature(4)},
               {{shader::kAffine, {0}, 1, epsilon}, {shader::kSqrt, {~0}}, {shader::kReciprocal, {~1}}});
    map(context, {input_view(context, 0), by_feature(3), factor, by_feature(1), by_feature(2)},
        {{shader::kScaledDistance, {0, 1, 2}}, {shader::kMul, {~0, 3}}, {shader::kAdd, {~1, 4}}},
        output_view(context, 0));
  };
}

}  // namespace

void add_norm_kernels(KernelSet& kernels) {
  for (const char* name : {"Softmax", "LogSoftmax"}) kernels.add(name, load_softmax);
  for (const char* name : {"LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"}) {
    kernels.add(name, load_layer_norm).unless([](const Node& node, const Operator& op) {
      const ElementType type = attributes_of<LayerNormAttributes>(op).statistics_type;
      if (node.outputs[0] == nullptr) return std::string("it gives only statistics");
      return node.outputs.size() > 1 && type != ElementType::Float32 ? message("its statistics are {}", type) : "";
    });
  }
  for (const char* name : {"GroupNormalization", "InstanceNormalization"}) kernels.add(name, load_group_norm);
  kernels.add("loadstone.AddNorm", load_layer_norm);
  kernels.add("loadstone.NormFactors", load_norm_factors);
  kernels.add("BatchNormalization", load_batch_norm).unless([](const Node&, const Operator& op) {
    return attributes_of<BatchNormAttributes>(op).is_training ? "it is in training mode" : "";
  });
}

}  // namespace loadstone::gpu
