#include "loadstone/inspect.h"

#include <unordered_set>

#include "kernels/dispatch.h"
#include "onnx/model_reader.h"
#include "optimize/upgrade.h"
#include "session/model_errors.h"
#include "session/preparation.h"
#include "session/provider_requests.h"

namespace loadstone {
namespace {

// Weights are initializers and tensor attributes.
void count_contents(const Graph& graph, std::unordered_set<const Constant*>& weights, ModelSummary& summary) {
  for (const Port& input : graph.inputs) weights.insert(input.default_value.get());
  for (const Port& output : graph.outputs) weights.insert(output.variable->constant.get());
  for (const Node& node : graph.nodes) {
    ++summary.operator_counts[qualified_name(node.domain, node.op_type)];
    for (const Variable* read : node.reads()) weights.insert(read->constant.get());
    for (const auto& [name, attribute] : node.attributes.entries()) {
      if (const auto* tensor = std::get_if<ConstantHandle>(&attribute)) weights.insert(tensor->get());
    }
    for (const Subgraph& subgraph : node.subgraphs) count_contents(*subgraph.graph, weights, summary);
  }
}

ModelSummary summarize(onnx::Model model) {
  Graph& graph = *model.graph;
  ModelSummary summary = {.metadata = std::move(model.metadata), .file_bytes = static_cast<int64_t>(model.file_bytes)};
  for (const Port& input : graph.inputs) {
    if (!input.default_value) summary.inputs.push_back(input.info);
  }
  for (const Port& output : graph.outputs) summary.outputs.push_back(output.info);
  for (const Node& node : graph.nodes) {
    NodeSummary& listed = summary.nodes.emplace_back(NodeSummary{node.name, qualified_name(node.domain, node.op_type)});
    for (const Variable* output : node.outputs) {
      if (output != nullptr) listed.outputs.push_back(output->name);
    }
  }

  std::unordered_set<const Constant*> weights;
  count_contents(graph, weights, summary);
  weights.erase(nullptr);
  for (const Constant* weight : weights) {
    summary.weight_count += weight->size();
    summary.weight_bytes += static_cast<int64_t>(weight->byte_size());
  }

  const Registry registry = Registry::built_in();
  summary.missing_operators = missing_operators(graph, registry);
  try {
    refuse_compiled_nodes(graph);
    check_and_upgrade(graph, registry);
  } catch (const Error& error) {
    summary.refusal = error.what();
  }
  return summary;
}

}  // namespace

ModelSummary inspect_model(const std::filesystem::path& model) {
  return loading_model(printable(platform::text_of_path(model)), [&] { return summarize(onnx::read_model(model)); });
}

ModelMetadata read_metadata(const std::filesystem::path& model) {
  return loading_model(printable(platform::text_of_path(model)),
                       [&] { return onnx::read_metadata(onnx::open_source(model, {})); });
}

ModelMetadata read_metadata_from_bytes(std::span<const std::byte> model) {
  return loading_model("model in memory", [&] { return onnx::read_metadata(onnx::open_source(model, {})); });
}

Placement place_model(const std::filesystem::path& model, const SessionOptions& options) {
  Registry registry = Registry::built_in();
  RewriteCounts counts;
  const Optimizer optimizer(registry, options, counts);
  const Threads alone;
  const ProviderRequests requests(options);
  ProviderList providers(requests.opened(), registry, optimizer, alone, false);
  if (providers.empty()) return {};
  return loading_model(printable(platform::text_of_path(model)), [&] {
    const auto [metadata, graph, file_bytes] = onnx::read_model(model, options.overrides);
    admit_graph(*graph, registry, options, providers, {requests.opened(), options, metadata, model});
    optimizer.simplify_and_fuse(*graph, true);
    providers.assign_fused(*graph);
    return providers.placement();
  });
}

std::string_view version() { return LOADSTONE_VERSION; }

std::string_view instruction_set() { return kernels::integer_table().name; }

std::vector<std::string> supported_operators() { return Registry::built_in().names(); }

}  // namespace loadstone
