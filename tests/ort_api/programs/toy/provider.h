// The toy plug-in's provider for one session.
#pragma once

#include "describe.h"
#include "kernels.h"

namespace toy {

inline std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names;
  for (const auto& value : values) names.push_back(value.GetName());
  return names;
}

template <class T>
T attribute_of(Ort::ConstNode node, const char* name) {
  Ort::ConstOpAttr attribute(nullptr);
  Ort::ThrowOnError(node.GetAttributeByName(name, attribute));
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

inline std::string compatibility() { return is("other") ? "toy chip 2" : "toy chip 1"; }

struct Provider : OrtEp {
  explicit Provider(Ort::ConstSessionOptions options)
      : OrtEp{ORT_API_VERSION},
        writes_context(options.GetConfigEntryOrDefault("ep.context_enable", "0") == "1"),
        embeds(options.GetConfigEntryOrDefault("ep.context_embed_mode", "0") == "1"),
        context_path(options.GetConfigEntryOrDefault("ep.context_file_path", "")) {
    trace("  flavour", options.GetConfigEntryOrDefault("ep.toyexecutionprovider.flavour", "none"));
    require(options.GetConfigEntryOrDefault("ep.nvtensorrtrtxexecutionprovider.device_id", "").empty(),
            "unknown option");
    set(GetName, [](auto*) { return provider_name(); });
    set(GetCapability, [](auto* self, auto* graph, auto* info) {
      return answer("GetCapability", [&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), info); });
    });
    set(OnRunStart, [](auto*, auto* run) {
      return answer("OnRunStart", [&] {
        if (const char* mood = Ort::GetApi().GetRunConfigEntry(run, "toy.mood")) trace("  mood", mood);
      });
    });
    set(OnRunEnd, [](auto*, auto*, bool) { return answer("OnRunEnd", [] {}); });
    set(SetDynamicOptions, [](auto*, auto* keys, auto* values, size_t count) {
      return answer("SetDynamicOptions", [&] { trace(" ", listed(keys, count), listed(values, count)); });
    });
    if (is("kernels") || is("device")) offer_kernels();
    if (!is("kernels")) offer_compiler();
  }

  void offer_kernels() {
    set(GetKernelRegistry, [](auto* self, auto** given) {
      return answer("GetKernelRegistry", [&] { *given = static_cast<Provider*>(self)->registry = make_registry(); });
    });
  }

  void offer_compiler() {
    set(Compile, [](auto* self, auto** graphs, auto** fused, size_t count, auto** infos, auto** stored) {
      return answer("Compile", [&] {
        for (size_t i = 0; i < count; ++i)
          infos[i] =
              static_cast<Provider*>(self)->compile(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]), stored, i);
      });
    });
    set(ReleaseNodeComputeInfos, [](auto*, auto** infos, size_t count) {
      trace("ReleaseNodeComputeInfos", count);
      for (size_t i = 0; i < count; ++i) delete static_cast<CompiledProgram*>(infos[i]);
    });
    set(GetCompiledModelCompatibilityInfo,
        [](auto* self, auto*) { return static_cast<Provider*>(self)->chip.c_str(); });
  }

  // No path leaves a run of consecutive nodes and comes back.
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* info) {
    trace_graph(graph);
    const OrtEpApi& api = Ort::GetEpApi();
    std::vector<std::vector<const OrtNode*>> groups(1);
    for (const Ort::ConstNode& node : graph.GetNodes()) {
      const OrtKernelDef* kernel = nullptr;
      if (is("kernels")) {
        Ort::ThrowOnError(api.EpGraphSupportInfo_LookUpKernel(info, node, &kernel));
        if (kernel != nullptr) Ort::ThrowOnError(api.EpGraphSupportInfo_AddSingleNode(info, node));
      } else if (node.GetOperatorType() == "EPContext" &&
                 attribute_of<std::string>(node, "source") == provider_name()) {
        groups.insert(groups.end(), {{node}, {}});
      } else if (is_supported(node)) {
        groups.back().push_back(node);
      } else if (!is("greedy")) {
        groups.emplace_back();
      }
    }
    const OrtNodeFusionOptions options = {ORT_API_VERSION, !is("borrows")};
    for (const auto& group : groups) {
      if (!group.empty())
        Ort::ThrowOnError(api.EpGraphSupportInfo_AddNodesToFuse(info, group.data(), group.size(), &options));
    }
  }

  std::string stored_steps(Ort::ConstGraph graph, Ort::ConstNode node) const {
    auto content = attribute_of<std::string>(node, "ep_cache_context");
    if (attribute_of<int64_t>(node, "embed_mode") == 1) return content;
    const std::filesystem::path model = graph.GetModelPath();
    std::ifstream file((model.empty() ? context_path : model).parent_path() / content);
    require(file.is_open(), "the compiled steps are missing");
    return {std::istreambuf_iterator<char>(file), {}};
  }

  OrtNode* store(const Program& program, const std::string& name) {
    std::string content = program.steps;
    if (!embeds) {
      content = context_path.stem().string() + std::to_string(file_count++) + ".toy";
      std::ofstream(context_path.parent_path() / content) << program.steps;
    }
    const int64_t mode = embeds ? 1 : 0;
    std::vector<Ort::OpAttr> attributes;
    attributes.emplace_back("embed_mode", &mode, 1, ORT_OP_ATTR_INT);
    attributes.emplace_back("ep_cache_context", content.data(), static_cast<int>(content.size()), ORT_OP_ATTR_STRING);
    attributes.emplace_back("source", provider_name(), static_cast<int>(std::strlen(provider_name())),
                            ORT_OP_ATTR_STRING);
    return Ort::Node("EPContext", "com.microsoft", name, program.inputs, program.outputs, attributes).release();
  }

  CompiledProgram* compile(Ort::ConstGraph graph, Ort::ConstNode fused, OrtNode** stored, size_t index) {
    trace_graph(graph);
    Program program = {"", names_of(fused.GetInputs()), names_of(fused.GetOutputs())};
    trace("  fused", fused.GetName(), fused.GetEpName(), listed(program.inputs.data(), program.inputs.size()), "to",
          listed(program.outputs.data(), program.outputs.size()));
    for (const Ort::ConstNode& node : graph.GetNodes()) {
      for (const auto& input : node.GetInputs()) {
        if (input.IsConstantInitializer() && !is("borrows")) program.steps += step_for_weight(input);
      }
      program.steps += node.GetOperatorType() == "EPContext" ? stored_steps(graph, node) : step_for(node);
    }
    if (writes_context) stored[index] = store(program, fused.GetName());
    return new CompiledProgram(std::move(program));
  }

  bool writes_context;
  bool embeds;
  std::filesystem::path context_path;
  size_t file_count = 0;
  std::string chip = compatibility();
  Ort::KernelRegistry registry{nullptr};
};

}  // namespace toy
