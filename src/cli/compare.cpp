#include <cmath>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/platform/path_text.h"
#include "cli/console.h"
#include "cli/difference.h"
#include "cli/inputs.h"
#include "cli/trial.h"
#include "doctor/swap/original_library.h"

namespace loadstone::cli {
namespace {

// The first node whose result differs, though its inputs agree.
struct Parting {
  std::string problem;  // Why there is no such node to name.
  NodeSummary node;
  std::string value;
  Difference difference;
};

std::vector<NamedTensor> tensor_inputs(const Arguments& arguments) {
  std::vector<NamedTensor> tensors;
  for (const auto& [name, value] : gather_inputs(open_session(arguments), arguments, true)) {
    if (!value.is_tensor())
      throw UsageError(message("input {} is {}, and compare takes only tensors.", in_quotes(name), value));
    tensors.push_back({name, value.tensor()});
  }
  return tensors;
}

std::string difference_text(const Difference& difference) {
  return !difference.mismatch.empty()
             ? difference.mismatch
             : message("by up to {:.3g}, or {:.3g} relative", difference.absolute, difference.relative);
}

Json difference_json(const Difference& difference) {
  const auto number = [](double value) { return std::isinf(value) ? Json("Infinity") : Json(value); };
  return {{"mismatch", text_or_null(difference.mismatch)},
          {"absolute", number(difference.absolute)},
          {"relative", number(difference.relative)}};
}

Json trial_json(const Trial& trial) {
  if (!trial.failure.empty()) return {{"failure", trial.failure}};
  return {{"failure", nullptr},           {"version", trial.version},
          {"load_ms", trial.load_ms},     {"first_run_ms", trial.first_run_ms},
          {"median_ms", trial.median_ms}, {"peak_memory_bytes", trial.peak_bytes}};
}

class Comparison {
 public:
  explicit Comparison(const Arguments& arguments)
      : arguments_(arguments),
        library_(doctor::find_original_library(arguments.ort)),
        trials_(tensor_inputs(arguments)),
        summary_(inspect_model(platform::path_from_text(arguments.model))),
        ours_(trials_.run(arguments, "")),
        theirs_(trials_.run(arguments, library_)) {}

  int report() {
    json_ = {{"library", library_},
             {"loadstone", trial_json(ours_)},
             {"onnxruntime", trial_json(theirs_)},
             {"outputs", Json::array()},
             {"agrees", nullptr},
             {"first_difference", nullptr}};
    text_ = message("{}, beside {}\n\n{}\n", styled(printable(arguments_.model), Style::Heading), printable(library_),
                    speed_table());
    const int status = verdict();
    arguments_.json ? print_json(json_) : print(text_);
    return status;
  }

 private:
  std::string speed_table() const {
    std::vector<std::vector<std::string>> rows = {{"", "load", "first run", "median run", "peak memory"}};
    for (const auto& [name, trial] : {std::pair("Loadstone", &ours_), std::pair("ONNX Runtime", &theirs_)}) {
      if (!trial->failure.empty()) continue;
      rows.push_back({message("{} {}", name, trial->version), message("{:.1f} ms", trial->load_ms),
                      message("{:.3f} ms", trial->first_run_ms), message("{:.3f} ms", trial->median_ms),
                      describe_bytes(trial->peak_bytes)});
    }
    return rows.size() > 1 ? table(rows, "lrrrr") : "";
  }

  int verdict() {
    if (!ours_.failure.empty()) text_ += message("{} {}\n", styled("Loadstone failed:", Style::Bad), ours_.failure);
    if (!theirs_.failure.empty())
      text_ += message("{} {}\n", styled("ONNX Runtime failed:", Style::Bad), theirs_.failure);
    if (!theirs_.failure.empty()) return kWrongCall;
    if (!ours_.failure.empty()) return kModelAtFault;

    const bool agrees = compare_outputs();
    json_["agrees"] = agrees;
    const double speed = theirs_.median_ms / ours_.median_ms;
    text_ +=
        message("\n{} Loadstone runs at {:.2f} times ONNX Runtime's speed.\n",
                agrees ? styled("The outputs agree.", Style::Good) : styled("The outputs differ.", Style::Bad), speed);
    if (agrees) return kSuccess;

    const Parting parting = find_parting();
    if (parting.problem.empty()) {
      text_ += message("They part at node {} ({}), whose output {} differs: {}.\n", in_quotes(parting.node.name),
                       printable(parting.node.op_type), in_quotes(parting.value), difference_text(parting.difference));
      json_["first_difference"] = {
          {"node", parting.node.name}, {"operator", parting.node.op_type}, {"value", parting.value}};
      json_["first_difference"].update(difference_json(parting.difference));
    } else {
      text_ += message("No node can be named, since {}\n", parting.problem);
    }
    return kModelAtFault;
  }

  bool compare_outputs() {
    bool all_agree = true;
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, type] : summary_.outputs) {
      if (type.kind == ValueType::Kind::Sparse)
        throw UsageError(message("output {} is sparse, which compare cannot read.", in_quotes(name)));
      const Difference difference = difference_of(ours_.outputs[name], theirs_.outputs[name]);
      const bool agrees = difference.agrees(arguments_.tolerance);
      all_agree = all_agree && agrees;
      rows.push_back({printable(name), agrees ? "agrees" : "differs",
                      agrees && difference.absolute == 0 ? "exactly" : difference_text(difference)});
      json_["outputs"].emplace_back(Json{{"name", name}, {"agrees", agrees}}).update(difference_json(difference));
    }
    text_ += table(rows, "lll");
    return all_agree;
  }

  // Both engines run a copy of the model in which every value is an output.
  Parting find_parting() const {
    SessionOptions exposing = {.optimization = OptimizationLevel::None};
    for (const NodeSummary& node : summary_.nodes)
      exposing.overrides.inner_outputs.insert(exposing.overrides.inner_outputs.end(), node.outputs.begin(),
                                              node.outputs.end());
    Arguments once = arguments_;
    once.model = platform::text_of_path(trials_.folder() / "exposed.onnx");
    once.runs = 1;
    try {
      save_model(platform::path_from_text(arguments_.model), exposing, {platform::path_from_text(once.model)});
    } catch (const Error& error) {
      return {error.what()};
    }
    Trial ours = trials_.run(once, "");
    Trial theirs = trials_.run(once, library_);
    if (!ours.failure.empty() || !theirs.failure.empty())
      return {"a run with all inner values failed: " + (ours.failure.empty() ? theirs.failure : ours.failure)};
    for (const NodeSummary& node : summary_.nodes) {
      for (const std::string& value : node.outputs) {
        const Difference difference = difference_of(ours.outputs[value], theirs.outputs[value]);
        if (!difference.agrees(arguments_.tolerance)) return {"", node, value, difference};
      }
    }
    return {"all values agree when no nodes are fused. Try --disable-pass, to see whether the fusion is Loadstone's."};
  }

  const Arguments& arguments_;
  std::string library_;
  Trials trials_;
  ModelSummary summary_;
  Trial ours_;
  Trial theirs_;
  Json json_;
  std::string text_;
};

}  // namespace

int compare_command(const Arguments& arguments) { return Comparison(arguments).report(); }

}  // namespace loadstone::cli
