// The steps run on a block at a time, with their results in the first-level cache. A step whose result is smaller than
// the output, such as a function of a gate, runs once beforehand instead. So fusing never needs to know shapes.
#include "ops/elementwise/chain.h"

#include <bit>

#include "kernels/dispatch.h"
#include "ops/families.h"
#include "ops/scratch.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class Chain final : public OperatorWith<ChainAttributes> {
 public:
  explicit Chain(const Node& node) : OperatorWith(node) {
    // A result takes the first buffer that no later step reads, so that few are in use.
    uint32_t in_use = 0;
    for (int number = 0; number < std::ssize(attributes_.steps); ++number) {
      for (int earlier = 0; earlier < number; ++earlier) {
        const auto reads_it = [&](const ChainStep& step) { return step.first == ~earlier || step.second == ~earlier; };
        if (reads_it(attributes_.steps[number]) &&
            std::none_of(attributes_.steps.begin() + number + 1, attributes_.steps.end(), reads_it))
          in_use &= ~(1U << buffers_[earlier]);
      }
      buffers_[number] = std::countr_one(in_use);
      in_use |= 1U << buffers_[number];
    }
  }

  void prepare(Planning& plan) const override {
    for (int i = 0; i < plan.input_count(); ++i) plan.input(i, kFloat32);
    Scratch scratch;
    plan.set_output(0, ElementType::Float32, results_of(plan, scratch).shapes[attributes_.steps.size() - 1]);
    scratch.reserve_in(plan);
    for (int i = 0; i < plan.input_count(); ++i) plan.may_overwrite(i);
  }

  void run(Context& context) const override {
    Scratch scratch(context);
    const Results results = results_of(context, scratch);
    uint32_t together = 0;
    for (size_t number = 0; number < attributes_.steps.size(); ++number) {
      if (results.early[number] == nullptr) {
        together |= 1U << number;
      } else {
        run_steps(context, results, 1U << number, results.early[number], 0);
      }
    }
    run_steps(context, results, together, context.output(0).data<float>(), context.output_operand(0).row_stride);
  }

 private:
  // Three such blocks and their operands fit any first-level cache, and each call then has 64 of the widest vectors.
  static constexpr int64_t kBlock = 1024;

  struct Results {
    std::array<Shape, kMostChainSteps> shapes;
    std::array<float*, kMostChainSteps> early{};  // Null for those of the output's size.
  };

  Results results_of(const Operands& operands, Scratch& scratch) const {
    Results results;
    const auto shape_of = [&](int operand) -> const Shape& {
      return operand >= 0 ? operands.input(operand).shape() : results.shapes[~operand];
    };
    for (size_t i = 0; i < attributes_.steps.size(); ++i)
      results.shapes[i] = broadcast(shape_of(attributes_.steps[i].first), shape_of(attributes_.steps[i].second));
    const int64_t size = results.shapes[attributes_.steps.size() - 1].element_count();
    for (size_t i = 0; i + 1 < attributes_.steps.size(); ++i) {
      if (const int64_t own = results.shapes[i].element_count(); own < size)
        results.early[i] = scratch.take<float>(own);
    }
    return results;
  }

  // Runs the steps whose bits are set, which have results of one size. The last one writes to `output`.
  void run_steps(const Context& context, const Results& results, uint32_t chosen, float* output,
                 int64_t row_stride) const {
    const int last = std::bit_width(chosen) - 1;
    const Shape& shape = results.shapes[last];
    std::array<Shape, kMostWideViews> strides = {strides_of(shape, row_stride)};
    std::array<const float*, kMostWideViews> data = {output};
    // For each operand of each step: its view, or 0 if a chosen step makes it.
    std::array<std::array<size_t, 2>, kMostChainSteps> views{};
    size_t view_count = 1;
    const auto view_of = [&](int operand) -> size_t {
      if (operand < 0 && (chosen >> ~operand & 1) != 0) return 0;
      const Operand* input = operand >= 0 ? &context.input_operand(operand) : nullptr;
      data[view_count] = input != nullptr ? input->tensor.data<float>() : results.early[~operand];
      strides[view_count] = input != nullptr
                                ? broadcast_strides(input->tensor.shape(), strides_of(*input), shape.rank())
                                : broadcast_strides(results.shapes[~operand], shape.rank());
      return view_count++;
    };
    for (uint32_t rest = chosen; rest != 0; rest &= rest - 1) {
      const int number = std::countr_zero(rest);
      views[number][0] = view_of(attributes_.steps[number].first);
      views[number][1] = attributes_.steps[number].second == attributes_.steps[number].first
                             ? views[number][0]
                             : view_of(attributes_.steps[number].second);
    }

    const kernels::KernelTable& table = kernels::table();
    const WideStridedLoop loop(shape, std::span(strides).first(view_count));
    loop.for_each_block(context.threads(), std::popcount(chosen), kBlock, [&](const WideStridedLoop::Block& block) {
      alignas(kAlignment) std::array<std::array<float, kBlock>, kMostChainSteps> buffers;
      const auto source = [&](int operand, size_t view) -> kernels::RowSource {
        if (view == 0) return {buffers[buffers_[~operand]].data(), block.count};
        return {data[view] + block.offsets[view], block.row_steps[view], block.steps[view]};
      };
      // Each step fetches the next block of one dense view, so that memory stays busy while the others compute.
      size_t unfetched = view_count;
      const auto upcoming = [&]() -> const float* {
        while (unfetched > 0) {
          const size_t view = --unfetched;
          if (block.steps[view] != 0 && (block.rows == 1 || block.row_steps[view] == block.count))
            return data[view] + block.offsets[view] + block.rows * block.count;
        }
        return nullptr;
      };
      for (uint32_t rest = chosen; rest != 0; rest &= rest - 1) {
        const int number = std::countr_zero(rest);
        const ChainStep& step = attributes_.steps[number];
        const kernels::RowTarget target = {
            number == last ? output + block.offsets[0] : buffers[buffers_[number]].data(),
            number == last ? block.row_steps[0] : block.count, block.rows, block.count, upcoming()};
        const kernels::RowSource first = source(step.first, views[number][0]);
        step.operation ? table.binary(*step.operation, first, source(step.second, views[number][1]), target)
                       : table.unary(step.activation, first, target);
      }
    });
  }

  std::array<int, kMostChainSteps> buffers_{};
};

}  // namespace

Attributes attributes_of_chain(const std::vector<ChainStep>& steps) {
  Shape codes;
  std::vector<float> parameters;
  for (const ChainStep& step : steps) {
    codes.append(Shape{step.operation ? static_cast<int64_t>(*step.operation) : -1,
                       static_cast<int64_t>(step.activation.function), step.first, step.second});
    parameters.insert(parameters.end(), {step.activation.alpha, step.activation.beta});
  }
  return {{"steps", codes}, {"parameters", parameters}};
}

std::vector<ChainStep> steps_of_chain(const Attributes& attributes) {
  const auto& parameters = attributes.get<std::vector<float>>("parameters");
  const int64_t* code = attributes.get<Shape>("steps").begin();
  std::vector<ChainStep> steps;
  for (size_t i = 0; i < parameters.size(); i += 2, code += 4) {
    steps.push_back({code[0] >= 0 ? std::optional(static_cast<kernels::Binary>(code[0])) : std::nullopt,
                     {static_cast<kernels::Unary>(code[1]), parameters[i], parameters[i + 1]},
                     static_cast<int>(code[2]),
                     static_cast<int>(code[3])});
  }
  return steps;
}

void register_chain(Registry& registry) {
  registry.add<Chain>("loadstone.Chain").inputs(1, CountRange::kMany).strided_inputs().strided_outputs();
}

}  // namespace loadstone
