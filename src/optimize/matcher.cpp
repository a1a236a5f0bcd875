#include "optimize/matcher.h"

#include <algorithm>
#include <cmath>

#include "base/function_ref.h"

namespace loadstone {

Pattern Pattern::named(std::string_view new_name) const {
  Pattern copy = *this;
  copy.name = new_name;
  return copy;
}

Pattern Pattern::with(std::vector<std::string_view> attributes) const {
  Pattern copy = *this;
  copy.known_attributes = std::move(attributes);
  return copy;
}

Pattern Pattern::open() const {
  Pattern copy = *this;
  copy.is_open = true;
  return copy;
}

namespace patterns {

Pattern any(std::string_view name) { return {.name = name}; }

Pattern weight(std::string_view name) { return {.kind = Pattern::Kind::Weight, .name = name}; }

Pattern scalar(std::string_view name) { return {.kind = Pattern::Kind::Scalar, .name = name}; }

Pattern scalar(float value) { return {.kind = Pattern::Kind::Scalar, .value = value}; }

Pattern rounded_scalar(float value) {
  constexpr float kFewLastPlaces = 5e-7F;
  return {.kind = Pattern::Kind::Scalar, .value = value, .slack = kFewLastPlaces};
}

Pattern op(std::string_view op_type, std::vector<Pattern> inputs) {
  return {.kind = Pattern::Kind::Operator, .op_type = op_type, .parts = std::move(inputs)};
}

Pattern fused_op(std::string_view op_type, std::vector<Pattern> inputs) {
  return {.kind = Pattern::Kind::Operator,
          .domain = kFusedDomain,
          .op_type = op_type,
          .parts = std::move(inputs),
          .is_open = true};
}

Pattern one_of(std::vector<Pattern> choices) { return {.kind = Pattern::Kind::OneOf, .parts = std::move(choices)}; }

}  // namespace patterns

Variable* Match::operator[](std::string_view name) const {
  const auto found = std::ranges::find(bindings_, name, &decltype(bindings_)::value_type::first);
  return found != bindings_.end() ? found->second : nullptr;
}

bool Match::replace_with(Node node) const {
  node.outputs = root_.outputs;
  if (node.name.empty()) inherit_name(node, root_);
  graph_.insert(std::move(node), &root_);
  graph_.remove_if_dead(root_);
  return true;
}

bool Match::replace_with(Variable* variable) const {
  graph_.replace_uses(root_.outputs[0], variable);
  graph_.remove_if_dead(root_);
  return true;
}

// A search with backtracking. Each step calls `rest` for what remains, and undoes its own choice if that fails.
class Matcher {
 public:
  Matcher(Graph& graph, Node& root) : match_(graph, root) {}

  bool try_rule(const Rule& rule) {
    return match(rule.pattern, match_.root_.outputs[0], match_.root_,
                 [&] { return is_self_contained() && rule.rewrite(match_); });
  }

 private:
  using Rest = FunctionRef<bool()>;

  bool match(const Pattern& pattern, Variable* variable, const Node& reader, Rest rest) {
    if (variable == nullptr) return false;
    if (pattern.name.empty()) return match_kind(pattern, variable, reader, rest);
    if (const Variable* bound = match_[pattern.name]) return bound == variable && rest();
    match_.bindings_.emplace_back(pattern.name, variable);
    if (match_kind(pattern, variable, reader, rest)) return true;
    match_.bindings_.pop_back();
    return false;
  }

  bool match_kind(const Pattern& pattern, Variable* variable, const Node& reader, Rest rest) {
    const auto is_weight = [&] { return variable->constant && variable->type() == ElementType::Float32; };
    switch (pattern.kind) {
      case Pattern::Kind::Any: {
        leaves_.push_back(variable);
        const bool found = rest();
        leaves_.pop_back();
        return found;
      }
      case Pattern::Kind::Weight: return is_weight() && rest();
      case Pattern::Kind::Scalar: return is_weight() && is_fitting_scalar(pattern, *variable, reader) && rest();
      case Pattern::Kind::Operator: return match_producer(pattern, variable, rest);
      case Pattern::Kind::OneOf:
        return std::ranges::any_of(pattern.parts,
                                   [&](const Pattern& choice) { return match(choice, variable, reader, rest); });
    }
    return false;
  }

  static bool is_fitting_scalar(const Pattern& pattern, const Variable& variable, const Node& reader) {
    const auto covers_rank = [&](const Variable* other) {
      return other != nullptr && other != &variable && other->rank() >= variable.rank();
    };
    if (variable.constant->size() != 1 || (variable.rank() > 0 && !std::ranges::any_of(reader.inputs, covers_rank)))
      return false;
    return !pattern.value || std::fabs(*variable.constant->tensor().data<float>() - *pattern.value) <=
                                 pattern.slack * std::fabs(*pattern.value);
  }

  bool match_producer(const Pattern& pattern, const Variable* variable, Rest rest) {
    Node* node = variable->producer;
    if (node == nullptr || node->outputs[0] != variable || node->domain != pattern.domain) return false;
    if (!pattern.op_type.empty() && node->op_type != pattern.op_type) return false;
    if (pattern.is_open ? node->inputs.size() < pattern.parts.size() : node->inputs.size() != pattern.parts.size())
      return false;
    for (const auto& [name, attribute] : node->attributes.entries()) {
      if (!pattern.is_open && std::ranges::count(pattern.known_attributes, name) == 0) return false;
    }
    match_.nodes_.push_back(node);
    const bool commutes = pattern.op_type == "Add" || pattern.op_type == "Mul";
    if (match_inputs(pattern, *node, 0, false, rest) || (commutes && match_inputs(pattern, *node, 0, true, rest)))
      return true;
    match_.nodes_.pop_back();
    return false;
  }

  bool match_inputs(const Pattern& pattern, const Node& node, size_t index, bool swapped, Rest rest) {
    if (index == pattern.parts.size()) return rest();
    return match(pattern.parts[index], node.inputs[swapped ? 1 - index : index], node,
                 [&] { return match_inputs(pattern, node, index + 1, swapped, rest); });
  }

  // A subgraph's reads count as those of its node, which is never part of a match.
  bool is_self_contained() const {
    const auto is_matched = [&](const Node* node) {
      return node != nullptr && std::ranges::count(match_.nodes_, node) > 0;
    };
    for (const Node* node : match_.nodes_) {
      if (!node->subgraphs.empty()) return false;
      for (const Variable* output : node->outputs) {
        if (node == &match_.root_ || output == nullptr) continue;
        if (output->output_uses > 0 || !std::ranges::all_of(output->readers, is_matched)) return false;
      }
    }
    return std::ranges::none_of(leaves_, [&](const Variable* leaf) { return is_matched(leaf->producer); });
  }

  Match match_;
  std::vector<const Variable*> leaves_;
};

namespace {

// A node absorbs one more of those before it in each sweep, so a long chain of them would take quadratic time.
constexpr int kMostSweeps = 32;

// The operators that a pass's patterns name.
class WantedOperators {
 public:
  explicit WantedOperators(std::span<const Rule> rules) {
    for (const Rule& rule : rules) add(rule.pattern, true);
  }

  // The nodes that a match could end in. Turning the others down by name spares a large graph most of its cache misses.
  std::vector<Node*> find_roots(Graph& graph) {
    std::vector<Node*> roots;
    for (Node& node : graph.nodes) {
      const auto found = std::ranges::find(entries_, node.op_type, &Entry::op_type);
      if (found != entries_.end()) found->is_present = true;
      if (takes_any_root_ || (found != entries_.end() && found->is_root)) roots.push_back(&node);
    }
    return roots;
  }

  // Whether the graph that was searched has all that the pattern needs.
  bool is_possible(const Pattern& pattern) const {
    const auto is_part_possible = [&](const Pattern& part) { return is_possible(part); };
    if (pattern.kind == Pattern::Kind::OneOf) return std::ranges::any_of(pattern.parts, is_part_possible);
    return (pattern.op_type.empty() || std::ranges::find(entries_, pattern.op_type, &Entry::op_type)->is_present) &&
           std::ranges::all_of(pattern.parts, is_part_possible);
  }

 private:
  struct Entry {
    std::string_view op_type;
    bool is_root = false;
    bool is_present = false;
  };

  void add(const Pattern& pattern, bool is_root) {
    const bool is_choice = pattern.kind == Pattern::Kind::OneOf;
    for (const Pattern& part : pattern.parts) add(part, is_root && is_choice);
    if (pattern.op_type.empty()) {
      takes_any_root_ = takes_any_root_ || (is_root && !is_choice);
      return;
    }
    const auto found = std::ranges::find(entries_, pattern.op_type, &Entry::op_type);
    (found != entries_.end() ? *found : entries_.emplace_back(Entry{pattern.op_type})).is_root |= is_root;
  }

  std::vector<Entry> entries_;
  bool takes_any_root_ = false;
};

// A match reads a root's lists of operands, and then the variables in them. Each is fetched some roots ahead.
void prefetch_for(std::span<Node* const> roots) {
  constexpr size_t kAhead = 4;
  if (roots.size() <= 3 * kAhead) return;
  __builtin_prefetch(&roots[3 * kAhead]->inputs);
  __builtin_prefetch(&roots[3 * kAhead]->outputs);
  __builtin_prefetch(roots[2 * kAhead]->inputs.data());
  __builtin_prefetch(roots[2 * kAhead]->outputs.data());
  for (const std::vector<Variable*>* operands : {&roots[kAhead]->inputs, &roots[kAhead]->outputs}) {
    for (const Variable* operand : *operands) {
      if (operand != nullptr) __builtin_prefetch(&operand->producer);
    }
  }
}

}  // namespace

RewriteCounts apply_rules(Graph& graph, std::span<const Rule> rules) {
  RewriteCounts counts;
  for (const Rule& rule : rules) counts[rule.name] = 0;
  WantedOperators wanted(rules);
  bool changed = true;
  for (int sweep = 0; changed && sweep < kMostSweeps; ++sweep) {
    changed = false;
    // A rewrite removes only its root and earlier nodes.
    const std::vector<Node*> roots = wanted.find_roots(graph);
    if (std::ranges::none_of(rules, [&](const Rule& rule) { return wanted.is_possible(rule.pattern); })) break;
    for (size_t i = 0; i < roots.size(); ++i) {
      prefetch_for(std::span(roots).subspan(i));
      if (roots[i]->outputs.size() != 1) continue;
      Matcher matcher(graph, *roots[i]);
      const auto applied = std::ranges::find_if(rules, [&](const Rule& rule) { return matcher.try_rule(rule); });
      if (applied == rules.end()) continue;
      ++counts[applied->name];
      changed = true;
    }
  }
  return counts;
}

Node copy_of(const Node& node) {
  return {.op_type = node.op_type,
          .domain = node.domain,
          .opset = node.opset,
          .name = node.name,
          .original_type = node.original_type,
          .inputs = node.inputs,
          .attributes = node.attributes};
}

}  // namespace loadstone
