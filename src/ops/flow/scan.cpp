#include "base/arithmetic.h"
#include "base/copy.h"
#include "ops/families.h"
#include "ops/flow/stacking.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// The body takes (states..., a slice of each scan input) and gives (states..., a slice of each scan output).
// In opset 8, every tensor has a batch axis first, and the first input holds each item's length.
class Scan final : public DynamicOperator {
 public:
  explicit Scan(const Node& node) : body_(node.subgraph_index("body")), batched_(node.opset < 9) {
    const int64_t inputs = std::ssize(node.inputs) - (batched_ ? 1 : 0);
    const int64_t scanned = node.attributes.get<int64_t>("num_scan_inputs");
    if (scanned < 1 || scanned > inputs || inputs - scanned > std::ssize(node.outputs)) {
      fail_graph("num_scan_inputs is {}, which does not fit {} inputs and {} outputs.", scanned, inputs,
                 node.outputs.size());
    }
    states_ = static_cast<int>(inputs - scanned);
    require_ports(node.subgraphs[body_], static_cast<size_t>(inputs), node.outputs.size());
    const std::vector<Port>& ports = node.subgraphs[body_].graph->outputs;
    for (auto port = ports.begin() + states_; port != ports.end(); ++port) output_types_.push_back(port->info.type);

    const auto list = [&](std::string_view name, int64_t count) {
      Shape values = node.attributes.get_or(name, Shape::filled(count, 0));
      if (values.rank() != count) fail_graph("the attribute \"{}\" is {}, but needs {} values.", name, values, count);
      return values;
    };
    input_axes_ = list("scan_input_axes", scanned);
    input_reversed_ = list(batched_ ? "directions" : "scan_input_directions", scanned);
    output_axes_ = list("scan_output_axes", std::ssize(output_types_));
    output_reversed_ = list("scan_output_directions", std::ssize(output_types_));
  }

  void run(DynamicContext& context) const override {
    std::vector<Value> inputs;
    for (int i = batched_ ? 1 : 0; i < context.input_count(); ++i) inputs.push_back(context.input(i));
    std::vector<Value> outputs = batched_ ? scan_batch(context, inputs) : scan(context, inputs, std::nullopt);
    for (int i = 0; i < std::ssize(outputs); ++i) context.set_output(i, std::move(outputs[i]));
  }

 private:
  int64_t steps_of(std::span<const Value> inputs) const {
    int64_t steps = 0;
    for (int i = 0; i < input_axes_.rank(); ++i) {
      const Tensor& input = inputs[states_ + i].tensor();
      const int64_t size = input.shape()[normalize_axis(input_axes_[i], input.rank())];
      if (i > 0 && size != steps) fail_argument("scan input {} has {} steps, but the first has {}.", i, size, steps);
      steps = size;
    }
    return steps;
  }

  // Steps from `length` on are skipped, and give zeros.
  std::vector<Value> scan(DynamicContext& context, std::span<const Value> inputs, std::optional<int64_t> length) const {
    const int64_t all_steps = steps_of(inputs);
    const int64_t steps = length.value_or(all_steps);
    if (length && (steps < 1 || steps > all_steps))
      fail_argument("sequence_lens holds {}, but must be from 1 to {}.", steps, all_steps);
    std::vector<Value> arguments(inputs.begin(), inputs.end());
    std::vector<Value> results(states_ + output_types_.size());
    std::vector<std::vector<Value>> slices(output_types_.size());
    const MemoryCharge charge = charge_for_items(checked_multiply(all_steps, std::ssize(slices)));
    for (int64_t step = 0; step < steps; ++step) {
      context.threads().throw_if_cancelled();
      for (int i = 0; i < input_axes_.rank(); ++i) {
        const Tensor& input = inputs[states_ + i].tensor();
        arguments[states_ + i] = slice_at(context.threads(), input, normalize_axis(input_axes_[i], input.rank()),
                                          input_reversed_[i] != 0 ? steps - 1 - step : step);
      }
      context.run_subgraph(body_, arguments, results);
      for (int i = 0; i < states_; ++i) arguments[i] = std::exchange(results[i], {});
      for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(std::exchange(results[states_ + i], {}));
    }

    std::move(arguments.begin(), arguments.begin() + states_, results.begin());
    for (int i = 0; i < std::ssize(slices); ++i) {
      if (output_reversed_[i] != 0) std::ranges::reverse(slices[i]);
      if (steps < all_steps) {
        Tensor zeros = slices[i][0].tensor().clone();
        fill_with_zeros(zeros);
        slices[i].resize(static_cast<size_t>(all_steps), zeros);
      }
      results[states_ + i] = stack_iterations(context.threads(), slices[i], output_axes_[i], output_types_[i]);
    }
    return results;
  }

  std::vector<Value> scan_batch(DynamicContext& context, std::span<const Value> inputs) const {
    for (const Value& input : inputs) require_rank_at_least(input.tensor(), "each input", 1);
    const int64_t batch = inputs[0].tensor().shape()[0];
    const Value& lengths = context.input(0);
    if (!lengths.is_none()) require_shape(lengths.tensor(), "sequence_lens", {batch});

    std::vector<std::vector<Value>> items(states_ + output_types_.size());
    const MemoryCharge charge = charge_for_items(checked_multiply(batch, std::ssize(items)));
    for (int64_t item = 0; item < batch; ++item) {
      context.threads().throw_if_cancelled();
      std::vector<Value> slices;
      for (const Value& input : inputs) {
        if (input.tensor().shape()[0] != batch) fail_argument("{} and {} differ in batch size.", inputs[0], input);
        slices.emplace_back(slice_at(context.threads(), input.tensor(), 0, item));
      }
      std::vector<Value> results =
          scan(context, slices,
               lengths.is_none() ? std::nullopt : std::optional(lengths.tensor().elements<int64_t>()[item]));
      for (size_t i = 0; i < items.size(); ++i) items[i].push_back(std::move(results[i]));
    }
    std::vector<Value> outputs;
    for (int i = 0; i < std::ssize(items); ++i) {
      outputs.push_back(batch == 0 && i < states_
                            ? inputs[i]
                            : stack_iterations(context.threads(), items[i], 0,
                                               i < states_ ? ValueType{} : output_types_[i - states_]));
    }
    return outputs;
  }

  size_t body_;
  bool batched_;
  int states_ = 0;
  std::vector<ValueType> output_types_;
  Shape input_axes_;
  Shape input_reversed_;
  Shape output_axes_;
  Shape output_reversed_;
};

}  // namespace

void register_scan(Registry& registry) {
  registry.add<Scan>("Scan")
      .since(8)
      .inputs(1, CountRange::kMany)
      .optional_inputs()
      .outputs(1, CountRange::kMany)
      .attributes({"body", "num_scan_inputs"})
      .attributes_before(9, {"directions"})
      .attributes_since(9, {"scan_input_axes", "scan_input_directions", "scan_output_axes", "scan_output_directions"});
}

}  // namespace loadstone
