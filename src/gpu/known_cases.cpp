#include "gpu/known_cases.h"

#include <cmath>

#include "base/strings.h"
#include "ops/evaluate.h"

namespace loadstone::gpu {
namespace {

// One node. The empty inputs are left out.
struct KnownCase {
  std::string op_type;
  std::vector<Tensor> inputs;
  Attributes attributes;
  size_t outputs = 1;
};

// Between -1 and 1, with no short period.
Tensor sample_floats(const Shape& shape) {
  Tensor tensor(ElementType::Float32, shape);
  auto state = static_cast<uint32_t>(tensor.size());
  for (float& element : tensor.elements<float>()) {
    state = state * 1664525 + 1013904223;
    element = static_cast<float>(state >> 16) / 32768 - 1;
  }
  return tensor;
}

Tensor sample_bytes(const Shape& shape) {
  Tensor tensor = sample_floats(shape);
  for (float& element : tensor.elements<float>()) element *= 127;
  return tensor.cast(ElementType::Int8);
}

Tensor sample_integers(const Shape& shape, const std::vector<int64_t>& elements) { return Tensor::of(shape, elements); }

// The sizes are odd, and take more than one tile or workgroup.
KnownCase known_case_of(std::string_view shader) {
  const auto x = sample_floats;
  if (shader == "map") return {"Div", {x({23, 31}), Tensor::of<float>({1}, {0.3F})}};
  if (shader == "reduce") return {"ReduceSum", {x({5, 67, 3}), sample_integers({1}, {1})}};
  if (shader == "rows") return {"Softmax", {x({7, 131})}};
  if (shader == "gather") return {"Gather", {x({5, 47}), sample_integers({3}, {4, -5, 2})}};
  if (shader == "resample") {
    return {"Resize", {x({7, 9}), {}, {}, sample_integers({2}, {11, 20})}, {{"mode", std::string("linear")}}};
  }
  if (shader == "row_product") return {"MatMul", {x({2, 71}), x({71, 19})}};
  if (shader == "tiled_product") return {"MatMul", {x({37, 35}), x({35, 67})}};
  if (shader == "window") return {"AveragePool", {x({1, 3, 9, 11})}, {{"kernel_shape", Shape{3, 2}}}};
  if (shader == "query_attention") return {"Attention", {x({1, 2, 1, 12}), x({1, 2, 131, 12}), x({1, 2, 131, 9})}};
  if (shader == "tiled_attention") return {"Attention", {x({1, 1, 35, 12}), x({1, 1, 37, 12}), x({1, 1, 37, 9})}};
  if (shader == "rotary")
    return {"RotaryEmbedding", {x({1, 9, 2, 8}), x({5, 4}), x({5, 4}), sample_integers({1, 2}, {3, 1})}};
  if (shader == "integer_map")
    return {"Div", {sample_integers({3}, {-7, 9'000'000'000'000, 5}), sample_integers({3}, {2, -70'000'000'001, 3})}};
  if (shader == "exact_reduce") return {"ArgMax", {x({131, 7})}};
  if (shader == "locate") return {"GatherND", {x({5, 7, 3}), sample_integers({2, 2}, {4, -2, 1, 3})}};
  if (shader == "scatter") return {"ScatterND", {x({5, 47}), sample_integers({3, 1}, {4, -2, 4}), x({3, 47})}};
  if (shader == "merge") return {"TopK", {x({3, 67}), sample_integers({1}, {5})}, {}, 2};
  if (shader == "scan") return {"CumSum", {x({9, 31}), sample_integers({}, {0})}};
  if (shader == "grid_sample") return {"GridSample", {x({1, 3, 5, 7}), x({1, 7, 9, 2})}};
  if (shader == "recurrent") return {"LSTM", {x({3, 2, 5}), x({1, 140, 5}), x({1, 140, 35})}};
  if (shader == "integer_product") return {"loadstone.IntegerMatMul", {sample_bytes({67, 19}), sample_bytes({19, 35})}};
  if (shader == "append") {
    const Tensor recent = x({1, 1, 8});
    const Tensor past = x({1, 1, 19, 8});
    return {"com.microsoft.GroupQueryAttention",
            {recent, recent, recent, past, past, Tensor::of<int32_t>({1}, {19}), Tensor::of<int32_t>({}, {20})},
            {{"num_heads", int64_t{1}}, {"kv_num_heads", int64_t{1}}},
            3};
  }
  fail(ErrorCode::Fail, "the shader {} has no known case.", shader);
}

// The first input is the graph's if it `has_input`. The others are constants.
Node& add_known_node(Graph& graph, const KnownCase& known, bool has_input) {
  constexpr int64_t kOpset = 23;
  Node node = {.op_type = known.op_type, .opset = kOpset, .attributes = known.attributes};
  if (const size_t dot = known.op_type.rfind('.'); dot != std::string::npos) {
    node.op_type = known.op_type.substr(dot + 1);
    node.domain = known.op_type.substr(0, dot);
  }
  for (const Tensor& input : known.inputs)
    node.inputs.push_back(input.type() != ElementType::Undefined ? graph.add_constant("weight", input) : nullptr);
  if (has_input) {
    node.inputs[0] = graph.add_variable("x");
    node.inputs[0]->hint = {known.inputs[0].type(), known.inputs[0].shape()};
    graph.inputs.push_back({{"x"}, node.inputs[0]});
  }
  for (size_t i = 0; i < known.outputs; ++i) node.outputs.push_back(graph.add_variable("y"));
  return graph.insert(std::move(node));
}

std::string difference_of(const Tensor& actual, const Tensor& expected) {
  const Tensor got = actual.cast(ElementType::Float64);
  const Tensor wanted = expected.cast(ElementType::Float64);
  for (int64_t i = 0; i < wanted.size(); ++i) {
    const double a = got.data<double>()[i];
    const double b = wanted.data<double>()[i];
    // The terms of each result are of about the size 1.
    if (!(std::abs(a - b) <= 1e-4 * (1 + std::abs(b)))) return message("{:.6g} for {:.6g}", a, b);
  }
  return "";
}

std::string run_known_case(std::string_view shader, GraphRunner run) {
  const Registry registry = Registry::built_in();  // A session's may have other operators under these names.
  const KnownCase known = known_case_of(shader);
  Graph on_cpu;
  const Node& twin = add_known_node(on_cpu, known, false);
  const std::vector<Tensor> expected = evaluate(twin, registry.at(twin), SIZE_MAX, Threads());
  if (expected.empty()) fail(ErrorCode::Fail, "the CPU cannot run the known case of the shader {}.", shader);

  Graph graph;
  const Node& node = add_known_node(graph, known, true);
  for (size_t i = 0; i < expected.size(); ++i) {
    node.outputs[i]->hint = {expected[i].type(), expected[i].shape()};
    graph.add_output({"y"}, node.outputs[i]);
  }
  const std::vector<Value> actual = run(graph, registry, {known.inputs[0]});
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string difference = difference_of(actual[i].tensor(), expected[i]);
    if (!difference.empty()) return message("its kernel {} gives {} in a known case", shader, difference);
  }
  return "";
}

}  // namespace

std::string first_fault(std::string_view shaders, const Gpu& gpu, GraphRunner run) {
  Verdicts& verdicts = gpu.verdicts();
  const std::lock_guard lock(verdicts.mutex);
  for (const std::string& shader : split(shaders, "|")) {
    auto verdict = verdicts.faults.find(shader);
    try {
      if (verdict == verdicts.faults.end())
        verdict = verdicts.faults.emplace(shader, run_known_case(shader, run)).first;
    } catch (const Error& error) {
      // It is not kept, since a lack of memory may pass.
      return message("its kernel {} cannot run a known case: {}", shader, trim(error.what(), "."));
    }
    if (!verdict->second.empty()) return verdict->second;
  }
  return "";
}

}  // namespace loadstone::gpu
