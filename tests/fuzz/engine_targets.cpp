#include <chrono>
#include <stdexcept>

#include "fuzz/proto_mutator.h"
#include "fuzz/target.h"
#include "loadstone/loadstone.h"
#include "onnx/npy.h"
#include "onnx/tensor_formats.h"

namespace loadstone::fuzz {
namespace {

// A model may rightly ask for any amount of memory and time. It gets what a careful host would give it.
constexpr size_t kMemoryLimit = 16 << 20;
constexpr std::chrono::milliseconds kTimeLimit(100);
constexpr int64_t kLargestInput = 1 << 14;

Value value_for(const ValueType& type, int64_t free_size) {
  const Value inner = type.inner ? value_for(*type.inner, free_size) : Value();
  if (type.kind == ValueType::Kind::Optional) return free_size % 2 == 0 ? Value() : inner;
  if (type.kind == ValueType::Kind::Sequence) return Sequence{{inner, inner}};
  Shape shape;
  for (const Dimension& axis : type.shape.value_or(std::vector<Dimension>(1)))
    shape.push_back(axis.is_fixed() ? axis.size : free_size);
  if (type.kind == ValueType::Kind::Unknown || shape.element_count() > kLargestInput) return {};
  Tensor numbers(ElementType::Float32, shape);
  for (int64_t i = 0; i < numbers.size(); ++i) numbers.data<float>()[i] = static_cast<float>(i * 5 % 7) / 2 - 1;
  const Tensor tensor = numbers.cast(type.element);
  if (type.kind == ValueType::Kind::Sparse) {
    // One of the positions is out of range for a small tensor.
    return SparseTensor{SparseTensor::Format::Coo, shape, Tensor::of<float>({2}, {1, 2}).cast(type.element),
                        Tensor::of<int64_t>({2}, {0, 5})};
  }
  return type.kind == ValueType::Kind::Map && inner.is_tensor() ? Value(Map{tensor, inner.tensor()}) : tensor;
}

void load_and_run(std::string_view model) try {
  const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
  const auto is_late = [&] { return std::chrono::steady_clock::now() > deadline; };
  const Session session =
      Session::from_bytes(std::as_bytes(std::span(model)),
                          {.threads = 1,
                           .optimization = model.size() % 4 == 0 ? OptimizationLevel::None : OptimizationLevel::All,
                           .seed = 1,
                           .memory_limit = kMemoryLimit,
                           .should_stop = is_late});
  // The second run plans again in a workspace that has been used, or else reuses the plan.
  for (const int64_t free_size : {3, 2}) {
    std::vector<NamedValue> inputs;
    for (const ValueInfo& input : session.inputs()) inputs.push_back({input.name, value_for(input.type, free_size)});
    session.run(inputs, {}, {.should_stop = is_late});
  }
} catch (const Error&) {
  return;
}

void read_tensor_file(std::string_view file) try {
  const onnx::Bytes bytes = std::as_bytes(std::span(file));
  const bool is_adapter = file.size() > 8 && file.substr(4, 4) == "TORT";
  for (const auto& [name, tensor] : is_adapter ? read_adapter(bytes) : onnx::parse_tensors({{.bytes = bytes}})) {
    const std::string written = onnx::write_npy(tensor);
    if (tensor.type() != ElementType::String && onnx::write_npy(onnx::read_npy(written)) != written)
      throw std::logic_error("a tensor changed on its way through a .npy file");
  }
} catch (const Error&) {
  return;
}

constexpr Target kEngineTargets[] = {{"model", load_and_run, mutate_model}, {"tensor_file", read_tensor_file}};

}  // namespace

std::span<const Target> targets() { return kEngineTargets; }

}  // namespace loadstone::fuzz
