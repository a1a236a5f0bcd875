#include "session/compiled_model.h"

#include "base/format.h"
#include "onnx/additions.h"
#include "onnx/graph_writer.h"
#include "session/custom_operators.h"
#include "session/model_files.h"

namespace loadstone {
namespace {

class ModelWithCompiledNodes final : public CompiledModel {
 public:
  // The original is needed only until the last call of `take`.
  ModelWithCompiledNodes(const Graph& graph, const DescribedModel& original, const std::filesystem::path& data_folder)
      : original_(original), model_{original.description().metadata, graph.clone(copies_)} {
    // A plug-in may bind its engine's ports by the names that it was shown.
    for (const auto& [variable, copy] : copies_) {
      if (original.has(variable)) copy->name = original.of(variable)->info.name;
    }
    find_copies(graph, *model_.graph);
    restore_replaced_nodes(*model_.graph);
    const ModelDescription& description = original.description();
    for (const ValueDescription& value : description.values) {
      if (value.external) locations_[value.info.name] = *value.external;
    }
    needed_ = {description.path};
    for (const std::string& file : description.metadata.external_files)
      needed_.push_back((data_folder.empty() ? description.path.parent_path() : data_folder) /
                        platform::path_from_text(file));
  }

  void take(const ProviderClaims& claims, const std::vector<bool>& is_enclosed) {
    for (const auto& [key, value] : claims.properties) model_.metadata.properties[key] = value;
    std::unordered_set<Graph*> changed;
    for (const NodeGroup& group : claims.groups) {
      if (group.compiled && !is_enclosed[group.nodes[0]]) changed.insert(&replace(group));
    }
    for (Graph* graph : changed) graph->sort();
  }

  int64_t compiled_node_count() const override { return count_; }

  std::optional<ExternalLocation> original_location(const std::string& name) const override {
    return locations_.contains(name) ? std::optional(locations_.at(name)) : std::nullopt;
  }

  void save(const SaveOptions& options) const override {
    if (!onnx::can_encode(model_))
      fail(ErrorCode::NotImplemented,
           "a model with sparse tensors or functions of mixed opsets cannot be saved as compiled.");
    onnx::Source source;
    onnx::encode_into(model_, source);
    platform::FileBatch batch;
    write_model_files(source, {}, options, batch, [&](const std::filesystem::path& file) {
      return std::ranges::any_of(needed_, [&](const std::filesystem::path& one) { return are_one_file(one, file); });
    });
    batch.commit();
  }

 private:
  void find_copies(const Graph& graph, Graph& copy) {
    auto twin = copy.nodes.begin();
    for (const Node& node : graph.nodes) {
      twins_[&node] = {&copy, &*twin};
      for (size_t i = 0; i < node.subgraphs.size(); ++i) {
        Graph& inner = *twin->subgraphs[i].graph;
        for (Port& output : inner.outputs) output.info.name = output.variable->name;
        find_copies(*node.subgraphs[i].graph, inner);
      }
      ++twin;
    }
  }

  Graph& replace(const NodeGroup& group) {
    std::unordered_map<std::string_view, Variable*> operands = {{"", nullptr}};
    for (const size_t id : group.nodes) {
      const Node& node = *original_.nodes()[id].node;
      for (const std::vector<Variable*>& list : {node.reads(), node.outputs}) {
        for (const Variable* variable : list) {
          if (variable != nullptr) operands[original_.of(variable)->info.name] = declared_copy(variable);
        }
      }
    }
    const NodeDefinition& compiled = *group.compiled;
    const auto named = [&](const std::string& name) {
      if (operands.contains(name)) return operands[name];
      fail(ErrorCode::ProviderFail, "the compiled node {} names {}, which its group neither reads nor makes.",
           in_quotes(compiled.name), in_quotes(name));
    };
    Node node = {.op_type = compiled.op_type, .domain = compiled.domain, .name = compiled.name};
    const auto opset = model_.metadata.opsets.find(node.domain);
    node.opset = opset != model_.metadata.opsets.end() ? opset->second : 1;
    for (const std::string& name : compiled.inputs) node.inputs.push_back(named(name));
    for (const std::string& name : compiled.outputs) node.outputs.push_back(named(name));
    for (const auto& [name, value] : compiled.attributes) node.attributes.set(name, onnx::attribute_of(name, value));
    const auto [graph, first] = twins_.at(original_.nodes()[group.nodes[0]].node);
    graph->insert(std::move(node), first);
    for (const size_t id : group.nodes) graph->remove(*twins_.at(original_.nodes()[id].node).second);
    ++count_;
    return *graph;
  }

  // Nothing can be inferred through a compiled node, so the file declares what surrounds it.
  Variable* declared_copy(const Variable* variable) const {
    Variable* copy = copies_.at(variable);
    const ValueType& type = original_.of(variable)->info.type;
    if (type.kind != ValueType::Kind::Unknown) copy->declared = std::make_shared<const ValueType>(type);
    return copy;
  }

  const DescribedModel& original_;
  std::unordered_map<const Variable*, Variable*> copies_;
  onnx::Model model_;
  std::unordered_map<const Node*, std::pair<Graph*, Node*>> twins_;
  std::map<std::string, ExternalLocation> locations_;
  std::vector<std::filesystem::path> needed_;  // The original's files.
  int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<CompiledModel> make_compiled_model(const Graph& graph, const DescribedModel& model,
                                                   std::span<const ProviderClaims* const> claims,
                                                   const std::vector<bool>& is_enclosed,
                                                   const std::filesystem::path& data_folder) {
  auto compiled = std::make_unique<ModelWithCompiledNodes>(graph, model, data_folder);
  for (const ProviderClaims* taken : claims) compiled->take(*taken, is_enclosed);
  return compiled;
}

}  // namespace loadstone
