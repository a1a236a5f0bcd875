#include "session/value_caches.h"

#include <unordered_set>

#include "base/format.h"

namespace loadstone {
namespace {

constexpr size_t kPastValue = 4;
constexpr size_t kPresentValue = 2;

bool has_value_cache(const Node& node) { return node.is("GroupQueryAttention", "com.microsoft"); }

[[noreturn]] void refuse_layout(const std::string& reason) {
  fail(ErrorCode::Fail, "session.gqa_value_layout cannot be BNHS, since {}. Leave it at BNSH.", reason);
}

void swap_last_axes(ValueInfo& info) {
  if (!info.type.shape) return;
  std::vector<Dimension>& axes = *info.type.shape;
  if (axes.size() != 4) refuse_layout(message("{} is {}, and not of rank 4", in_quotes(info.name), info.type));
  std::swap(axes[2], axes[3]);
}

Node cache_transpose(Variable* from, Variable* to) {
  return {.op_type = "Transpose",
          .opset = 21,
          .inputs = {from},
          .outputs = {to},
          .attributes = {{"perm", Shape{0, 1, 3, 2}}}};
}

}  // namespace

void transpose_value_caches(Graph& graph) {
  std::unordered_set<const Variable*> pasts;
  std::unordered_set<const Variable*> presents;
  for (const Node& node : graph.nodes) {
    for (const Subgraph& subgraph : node.subgraphs) {
      for_each_node(*subgraph.graph, [](const Node& inner) {
        if (has_value_cache(inner)) refuse_layout(message("{} is in a subgraph", inner));
      });
    }
    if (!has_value_cache(node)) continue;
    if (node.attributes.integer("kv_cache_bit_width", 0) == 4) refuse_layout(message("{} packs its cache", node));
    pasts.insert(node.input(kPastValue));
    if (node.outputs.size() > kPresentValue) presents.insert(node.outputs[kPresentValue]);
  }
  for (Port& input : graph.inputs) {
    if (!pasts.contains(input.variable)) continue;
    if (input.default_value) refuse_layout(message("input {} has an initializer", in_quotes(input.info.name)));
    swap_last_axes(input.info);
    Variable* past = std::exchange(input.variable, graph.add_variable(input.info.name));
    past->name += "/bnsh";
    graph.insert(cache_transpose(input.variable, past), &graph.nodes.front());
  }
  for (Port& output : graph.outputs) {
    if (!presents.contains(output.variable)) continue;
    swap_last_axes(output.info);
    Variable* present = std::exchange(output.variable, graph.add_variable(output.info.name + "/bnhs"));
    --present->output_uses;
    ++output.variable->output_uses;
    graph.insert(cache_transpose(present, output.variable));
  }
}

}  // namespace loadstone
