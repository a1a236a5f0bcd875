#include "ops/families.h"
#include "ops/flow/stacking.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

template <class T>
T only_element(const Value& value, std::string_view role) {
  if (!value.is_tensor() || value.tensor().type() != kElementTypeOf<T> || value.tensor().size() != 1) {
    fail_argument("{} is {}, but must be one {}.", role, value, kElementTypeOf<T>);
  }
  return *value.tensor().data<T>();
}

class If final : public DynamicOperator {
 public:
  explicit If(const Node& node) : then_(node.subgraph_index("then_branch")), else_(node.subgraph_index("else_branch")) {
    for (const size_t branch : {then_, else_}) require_ports(node.subgraphs[branch], 0, node.outputs.size());
  }

  void run(DynamicContext& context) const override {
    context.run_branch(only_element<bool>(context.input(0), "the condition") ? then_ : else_);
  }

 private:
  size_t then_;
  size_t else_;
};

// The body takes (iteration, condition, states...) and gives (condition, states..., scan outputs...).
class Loop final : public DynamicOperator {
 public:
  explicit Loop(const Node& node)
      : body_(node.subgraph_index("body")), states_(std::max<int>(static_cast<int>(node.inputs.size()) - 2, 0)) {
    if (std::ssize(node.outputs) < states_)
      fail_graph("it carries {} values, but has only {} outputs.", states_, node.outputs.size());
    require_ports(node.subgraphs[body_], 2 + static_cast<size_t>(states_), 1 + node.outputs.size());
    const Graph& body = *node.subgraphs[body_].graph;
    for (size_t i = 1 + static_cast<size_t>(states_); i < body.outputs.size(); ++i)
      scan_types_.push_back(body.outputs[i].info.type);
    const auto& declared = body.inputs[0].info.type.shape;
    if (declared && declared->size() == 1) iteration_shape_ = {1};
  }

  void run(DynamicContext& context) const override {
    const int64_t limit =
        context.input(0).is_none() ? INT64_MAX : only_element<int64_t>(context.input(0), "the trip count");
    std::vector<Value> inputs = {Value(), context.input(1).is_none() ? Tensor::of<bool>({}, {true}) : context.input(1)};
    for (int i = 0; i < states_; ++i) inputs.push_back(context.input(2 + i));
    std::vector<Value> outputs(1 + states_ + scan_types_.size());
    std::vector<std::vector<Value>> scans(scan_types_.size());
    MemoryCharge charge;

    for (int64_t iteration = 0; iteration < limit && only_element<bool>(inputs[1], "the condition"); ++iteration) {
      context.threads().throw_if_cancelled();
      inputs[0] = Tensor::of<int64_t>(iteration_shape_, {iteration});
      context.run_subgraph(body_, inputs, outputs);
      for (int i = 0; i <= states_; ++i) inputs[1 + i] = std::exchange(outputs[i], {});
      charge.add(scans.size() * kItemBytes);
      for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(std::exchange(outputs[1 + states_ + i], {}));
    }

    for (int i = 0; i < states_; ++i) context.set_output(i, std::move(inputs[2 + i]));
    for (int i = 0; i < std::ssize(scans); ++i) {
      context.set_output(states_ + i, stack_iterations(context.threads(), scans[i], 0, scan_types_[i]));
    }
  }

 private:
  size_t body_;
  int states_;
  std::vector<ValueType> scan_types_;
  Shape iteration_shape_;  // A scalar, unless the body declares a vector.
};

// Runs its body on each item of the first input, with the same item of other sequences, and with other tensors whole.
class SequenceMap final : public DynamicOperator {
 public:
  explicit SequenceMap(const Node& node) : body_(node.subgraph_index("body")), output_count_(node.outputs.size()) {
    require_ports(node.subgraphs[body_], node.inputs.size(), output_count_);
  }

  void run(DynamicContext& context) const override {
    const size_t length = context.input(0).sequence().items.size();
    std::vector<Sequence> results(output_count_);
    std::vector<Value> inputs(static_cast<size_t>(context.input_count()));
    std::vector<Value> outputs(output_count_);
    MemoryCharge charge;
    for (size_t item = 0; item < length; ++item) {
      context.threads().throw_if_cancelled();
      charge.add(output_count_ * kItemBytes);
      for (int i = 0; i < context.input_count(); ++i) {
        const Value& input = context.input(i);
        if (!input.is_tensor() && input.sequence().items.size() != length)
          fail_argument("input {} is {}, but input 0 has {}.", i, input, length);
        inputs[i] = input.is_tensor() ? input : input.sequence().items[item];
      }
      context.run_subgraph(body_, inputs, outputs);
      for (size_t i = 0; i < output_count_; ++i) {
        // A Loop could otherwise nest sequences deeper than any stack.
        if (outputs[i].kind() == Value::Kind::Sequence || outputs[i].is_none())
          fail_argument("output {} of its body is {}, but must be a tensor.", i, outputs[i]);
        results[i].items.push_back(std::exchange(outputs[i], {}));
      }
    }
    for (int i = 0; i < std::ssize(results); ++i) context.set_output(i, std::move(results[i]));
  }

 private:
  size_t body_;
  size_t output_count_;
};

// Runs a graph of one input and one output.
class Call final : public DynamicOperator {
 public:
  explicit Call(const Node& node) { require_ports(node.subgraphs[0], 1, 1); }

  void run(DynamicContext& context) const override {
    Value input = context.input(0);
    Value output;
    context.run_subgraph(0, {&input, 1}, {&output, 1});
    context.set_output(0, std::move(output));
  }
};

}  // namespace

void register_control_flow(Registry& registry) {
  registry.add<If>("If").outputs(1, CountRange::kMany).attributes({"else_branch", "then_branch"});
  registry.add<Loop>("Loop")
      .inputs(0, CountRange::kMany)
      .optional_inputs()
      .outputs(1, CountRange::kMany)
      .attributes({"body"});
  registry.add<SequenceMap>("SequenceMap")
      .since(17)
      .inputs(1, CountRange::kMany)
      .outputs(1, CountRange::kMany)
      .attributes({"body"});
  registry.add<Call>("loadstone.Call");
}

}  // namespace loadstone
