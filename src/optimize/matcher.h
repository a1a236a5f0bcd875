// Patterns of nodes, and the one place that decides whether a match may be rewritten.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "ops/registry.h"
#include "optimize/rewrite_counts.h"

namespace loadstone {

// Describes a variable. Parts with one name must be one variable.
struct Pattern {
  enum class Kind { Any, Weight, Scalar, Operator, OneOf };

  Kind kind = Kind::Any;
  std::string_view name;
  std::optional<float> value;
  float slack = 0;  // As a share of `value`.
  std::string_view domain;
  std::string_view op_type;  // Empty for any.
  std::vector<Pattern> parts;
  std::vector<std::string_view> known_attributes;
  bool is_open = false;

  Pattern named(std::string_view new_name) const;
  // The attributes that the rewrite takes into account. A node with any other does not match.
  Pattern with(std::vector<std::string_view> attributes) const;
  // Allows any attributes and further inputs, for a rewrite that keeps them.
  Pattern open() const;
};

namespace patterns {

Pattern any(std::string_view name);
// A float32 constant.
Pattern weight(std::string_view name);
// A float32 constant of one element that does not raise the rank of the value that it is combined with.
Pattern scalar(std::string_view name);
Pattern scalar(float value);
// The same for a number that float32 does not hold, which exporters round differently.
Pattern rounded_scalar(float value);
// The first output of such a node. The inputs of Add and Mul match in either order.
Pattern op(std::string_view op_type, std::vector<Pattern> inputs);
Pattern fused_op(std::string_view op_type, std::vector<Pattern> inputs);
Pattern one_of(std::vector<Pattern> choices);

}  // namespace patterns

class Match {
 public:
  Match(Graph& graph, Node& root) : graph_(graph), root_(root) {}

  Graph& graph() const { return graph_; }
  Node& root() const { return root_; }

  // Null if the name is in a choice that was not taken.
  Variable* operator[](std::string_view name) const;
  Node& node(std::string_view name) const { return *(*this)[name]->producer; }
  const Tensor& tensor(std::string_view name) const { return (*this)[name]->constant->tensor(); }
  float scalar(std::string_view name) const { return *tensor(name).data<float>(); }

  // Each replaces the root, and removes the nodes that only it needed. They return true, for a rewrite to pass on.
  bool replace_with(Node node) const;
  bool replace_with(Variable* variable) const;

 private:
  friend class Matcher;

  Graph& graph_;
  Node& root_;
  std::vector<std::pair<std::string_view, Variable*>> bindings_;
  std::vector<Node*> nodes_;
};

struct Rule {
  std::string name;
  Pattern pattern;
  // Either replaces the root and returns true, or changes nothing and returns false.
  std::function<bool(const Match&)> rewrite;
};

// Rewrites until no rule applies, within a bounded number of sweeps over the graph. A match is refused if any value
// inside it is read from outside, is an output of the graph, or is read by a subgraph.
RewriteCounts apply_rules(Graph& graph, std::span<const Rule> rules);

// A node like this one, without outputs.
Node copy_of(const Node& node);

}  // namespace loadstone
