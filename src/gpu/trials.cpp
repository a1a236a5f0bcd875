#include "gpu/trials.h"

#include <cmath>

#include "base/platform/float_mode.h"
#include "base/strings.h"
#include "gpu/known_cases.h"
#include "ops/evaluate.h"

namespace loadstone::gpu {
namespace {

// The first input is the graph's if it `has_input`. The others are constants.
Node& add_known_node(Graph& graph, const KnownCase& known, bool has_input) {
  constexpr int64_t kOpset = 23;
  Node node = {.op_type = known.op_type, .opset = kOpset, .attributes = known.attributes};
  if (const size_t dot = known.op_type.rfind('.'); dot != std::string::npos) {
    node.op_type = known.op_type.substr(dot + 1);
    node.domain = known.op_type.substr(0, dot);
  }
  for (const Tensor& input : known.inputs) {
    Variable* weight = input.type() != ElementType::Undefined ? graph.add_constant("weight", input) : nullptr;
    if (input.type() == ElementType::Bfloat16) weight->constant = Constant::widened(weight->constant);
    node.inputs.push_back(weight);
  }
  if (has_input) {
    node.inputs[0] = graph.add_variable("x");
    node.inputs[0]->hint = {known.inputs[0].type(), known.inputs[0].shape()};
    graph.inputs.push_back({{"x"}, node.inputs[0]});
  }
  for (size_t i = 0; i < known.outputs; ++i) node.outputs.push_back(graph.add_variable("y"));
  return graph.insert(std::move(node));
}

std::string difference_of(const Tensor& actual, const Tensor& expected, double tolerance) {
  const Tensor got = actual.cast(ElementType::Float64);
  const Tensor wanted = expected.cast(ElementType::Float64);
  for (int64_t i = 0; i < wanted.size(); ++i) {
    const double a = got.data<double>()[i];
    const double b = wanted.data<double>()[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (!(std::abs(a - b) <= tolerance * (1 + std::abs(b)))) return message("{:.6g} for {:.6g}", a, b);
  }
  return "";
}

std::string run_known_case(std::string_view name, Paths paths, const GraphRunner& run) {
  const platform::DenormalMode kept(false);
  const Registry registry = Registry::built_in();  // A session's may have other operators under these names.
  const KnownCase known = known_case_of(name);
  Graph on_cpu;
  const Node& twin = add_known_node(on_cpu, known, false);
  const std::vector<Tensor> expected = evaluate(twin, registry.at(twin), SIZE_MAX, Threads());
  if (expected.empty()) fail(ErrorCode::Fail, "the CPU cannot run the known case of the kernel {}.", name);

  Graph graph;
  const Node& node = add_known_node(graph, known, true);
  for (size_t i = 0; i < expected.size(); ++i) {
    node.outputs[i]->hint = {expected[i].type(), expected[i].shape()};
    graph.add_output({"y"}, node.outputs[i]);
  }
  const std::vector<Value> actual = run(graph, registry, paths, {known.inputs[0]});
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string difference = difference_of(actual[i].tensor(), expected[i], known.tolerance);
    if (!difference.empty()) return message("its kernel {} gives {} in a known case", name, difference);
  }
  return "";
}

// The first of `choices` on which the case passes says what is lost.
Verdict verdict_on(std::string_view name, std::initializer_list<Paths> choices, const Gpu& gpu,
                   const GraphRunner& run) {
  Verdicts& verdicts = gpu.verdicts();
  const std::lock_guard lock(verdicts.mutex);
  if (const auto known = verdicts.by_case.find(name); known != verdicts.by_case.end()) return known->second;
  Verdict verdict;
  bool lasts = true;
  for (const Paths paths : choices) {
    std::string fault;
    try {
      fault = run_known_case(name, paths, run);
    } catch (const Error& error) {
      fault = message("its kernel {} cannot run a known case: {}", name, trim(error.what(), "."));
      lasts = false;  // A lack of memory may pass.
    }
    if (fault.empty()) {
      verdict.lost = *choices.begin() & ~paths;
      break;
    }
    verdict.fault = fault;
  }
  if (lasts) verdicts.by_case.emplace(name, verdict);
  return verdict;
}

}  // namespace

Verdict try_shader(std::string_view name, const Gpu& gpu, const GraphRunner& run) {
  const Paths basic = gpu.capabilities().paths & (kSubgroups | kByteDots);
  return basic != 0 ? verdict_on(name, {basic, 0}, gpu, run) : verdict_on(name, {0}, gpu, run);
}

Verdict try_path(Path path, const Gpu& gpu, const GraphRunner& run) {
  Verdict verdict = verdict_on(name_of_case_for(path), {path}, gpu, run);
  if (!verdict.fault.empty()) verdict.lost = path;
  return verdict;
}

}  // namespace loadstone::gpu
