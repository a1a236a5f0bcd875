// An elementwise node absorbs those that only it reads, one at a time, until they are one pass over memory.
#include "base/strings.h"
#include "ops/elementwise/chain.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

// Its operands are the node's inputs. Empty if it cannot be part of a chain.
std::vector<ChainStep> as_chain(const Node& node, const Registry& registry) {
  if (node.is("Chain", kFusedDomain)) return steps_of_chain(node.attributes);
  const OperatorDefinition& definition = registry.at(node);
  if (!definition.create || !definition.is_elementwise) return {};
  const std::unique_ptr<Operator> op = definition.create(node);
  const auto is_float = [](const Variable* input) { return input->type() == ElementType::Float32; };
  if (const std::optional<kernels::Activation> activation = op->as_activation(); activation && is_float(node.inputs[0]))
    return {{std::nullopt, *activation, 0, 0}};
  if (op->as_binary() && node.inputs.size() == 2 && std::ranges::all_of(node.inputs, is_float))
    return {{op->as_binary(), {}, 0, 1}};
  return {};
}

bool join_chains(const Match& match, const Registry& registry) {
  const Node& maker = match.node("made");
  const std::vector<ChainStep> later = as_chain(match.root(), registry);
  const std::vector<ChainStep> earlier = later.empty() ? later : as_chain(maker, registry);
  if (earlier.empty() || earlier.size() + later.size() > kMostChainSteps) return false;

  std::vector<Variable*> inputs;
  std::vector<ChainStep> steps;
  const auto append = [&](const Node& node, const std::vector<ChainStep>& own_steps) {
    const auto before = static_cast<int>(steps.size());
    const auto renumbered = [&](int operand) {
      if (operand < 0) return operand - before;
      if (node.inputs[operand] == match["made"]) return ~(before - 1);
      if (!has(inputs, node.inputs[operand])) inputs.push_back(node.inputs[operand]);
      return static_cast<int>(std::ranges::find(inputs, node.inputs[operand]) - inputs.begin());
    };
    for (const ChainStep& step : own_steps)
      steps.push_back({step.operation, step.activation, renumbered(step.first), renumbered(step.second)});
  };
  append(maker, earlier);
  append(match.root(), later);
  Node chain = make_node("Chain", inputs, attributes_of_chain(steps));
  chain.domain = kFusedDomain;
  return match.replace_with(std::move(chain));
}

}  // namespace

RewriteCounts fuse_chains(Graph& graph, const Registry& registry) {
  std::vector<Pattern> inputs = {one_of({op("", {}).open(), fused_op("Chain", {})}).named("made")};
  std::vector<Pattern> readers;
  for (size_t place = 0; place <= kMostChainSteps; ++place, inputs.insert(inputs.begin(), any(""))) {
    if (place < 2) readers.push_back(op("", inputs).open());
    readers.push_back(fused_op("Chain", inputs));
  }
  const std::vector<Rule> rules = {
      {"join", one_of(readers), [&](const Match& match) { return join_chains(match, registry); }}};
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
