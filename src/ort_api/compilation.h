// Compiled models, in which an EPContext node stands for each group that a plug-in has compiled.
#pragma once

#include "loadstone/saved_model.h"
#include "ort_api/sessions.h"

namespace loadstone::ort_api {

struct Compilation {
  // OrtCompileApiFlags.
  static constexpr uint32_t kNeedsCompiledNodes = 1;
  static constexpr uint32_t kKeepsExistingFile = 2;

  ModelSource source;
  // With no path and no function for the model, it goes beside the source, with "_ctx" added to its name.
  SaveOptions saving;
  // As SaveOptions::place_weight, with the initializer's place in the source.
  std::function<std::optional<ExternalLocation>(const std::string&, const Tensor&,
                                                const std::optional<ExternalLocation>&)>
      place_weight;
  uint32_t flags = 0;
};

// A model is written even if no provider compiles any of it, unless the flags forbid that.
void compile_model(const Environment& environment, Options options, Compilation compilation);

// What SessionOptions::on_compiled must be for the entries ep.context_*. Empty unless they ask for a compiled model.
std::function<void(const CompiledModel&)> compiled_model_writer(const Options& options, const ModelSource& source);

}  // namespace loadstone::ort_api
