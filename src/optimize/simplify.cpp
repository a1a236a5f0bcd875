// Nodes that change nothing, or that a simpler one can stand for once types and ranks are known.
#include "ops/shapes.h"
#include "optimize/matcher.h"
#include "optimize/passes.h"

namespace loadstone::passes {
namespace {

using namespace patterns;

bool remove_idle_cast(const Match& match) {
  return match["x"]->type() == match.root().attributes.element_type("to") && match.replace_with(match["x"]);
}

bool remove_idle_widening(const Match& match) {
  return match["x"]->type() != ElementType::Undefined && !kHalves.has(match["x"]->type()) &&
         match.replace_with(match["x"]);
}

bool name_cast_type(const Match& match) {
  if (match["model"]->type() == ElementType::Undefined) return false;
  Node cast = make_node("Cast", {match["x"]}, match.root().attributes);
  cast.attributes.set("to", static_cast<int64_t>(match["model"]->type()));
  return match.replace_with(std::move(cast));
}

// Without "perm", a Transpose reverses the axes.
bool remove_idle_transpose(const Match& match) {
  const Shape order = match.root().attributes.integers("perm");
  return !order.empty() && order == identity_permutation(order.rank()) && match.replace_with(match["x"]);
}

bool merge_transposes(const Match& match) {
  const Shape first = match.node("first").attributes.integers("perm");
  const Shape second = match.root().attributes.integers("perm");
  if (first.empty() || first.rank() != second.rank()) return false;
  return match.replace_with(make_node("Transpose", {match["x"]}, {{"perm", permuted(first, second)}}));
}

// Asking a Transpose's result for its shape would keep it from being cancelled or absorbed.
bool ask_shape_before_transpose(const Match& match) {
  const Node* transpose = match["x"]->producer;
  const Shape order =
      transpose != nullptr && transpose->is("Transpose") ? transpose->attributes.integers("perm") : Shape();
  if (order.empty() || transpose->inputs[0]->rank() != order.rank()) return false;
  const Shape places = queried_part_of(order, match.root());
  Graph& graph = match.graph();
  Node query = make_node("Shape", {transpose->inputs[0]});
  inherit_name(query, match.root());
  Variable* sizes = query.outputs.emplace_back(graph.add_variable(match.root().outputs[0]->name));
  sizes->hint = {ElementType::Int64, Shape{order.rank()}};
  graph.insert(std::move(query), &match.root());
  return match.replace_with(make_node("Gather", {sizes, graph.add_constant("places", integer_vector(places))}));
}

// PyTorch's masked assignment asks each scatter for its shape, which would make the next mask wait for that one.
bool ask_shape_before_scatter(const Match& match) {
  Variable* data = match["x"];
  while (data->producer != nullptr && (data->producer->is("ScatterND") || data->producer->is("ScatterElements")))
    data = data->producer->inputs[0];
  if (data == match["x"]) return false;
  Node query = make_node("Shape", {data});
  query.attributes = match.root().attributes;
  return match.replace_with(std::move(query));
}

}  // namespace

Shape queried_part_of(const Shape& list, const Node& query) {
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = query.attributes.integer(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + list.rank() : axis, 0, list.rank());
  };
  return list.slice(bound("start", 0), std::max(bound("start", 0), bound("end", list.rank())));
}

RewriteCounts simplify(Graph& graph, const Registry& /*registry*/) {
  const Pattern transposed = op("Transpose", {any("x")}).with({"perm"});
  const std::vector<Rule> rules = {
      {"idle-cast", op("Cast", {any("x")}).with({"to", "saturate", "round_mode"}), remove_idle_cast},
      {"cast-like", op("CastLike", {any("x"), any("model")}).with({"saturate", "round_mode"}), name_cast_type},
      {"idle-widening", fused_op("Widen", {any("x")}), remove_idle_widening},
      {"idle-transpose", transposed, remove_idle_transpose},
      {"two-transposes", op("Transpose", {transposed.named("first")}).with({"perm"}), merge_transposes},
  };
  return apply_rules(graph, rules);
}

RewriteCounts move_shape_queries(Graph& graph, const Registry& /*registry*/) {
  const Pattern query = op("Shape", {any("x")}).with({"start", "end"});
  const std::vector<Rule> rules = {{"before-transpose", query, ask_shape_before_transpose},
                                   {"before-scatter", query, ask_shape_before_scatter}};
  return apply_rules(graph, rules);
}

}  // namespace loadstone::passes
