// What the toy plug-in makes of nodes: a text with one step on each line, which a compiled model stores too.
#pragma once

#include <map>
#include <memory>

#include "device.h"

namespace toy {

inline bool is_supported(Ort::ConstNode node) {
  const std::string type = node.GetOperatorType();
  if (type != "Add" && type != "Mul" && type != "Neg") return false;
  const auto output = node.GetOutputs()[0].TypeInfo().GetTensorTypeAndShapeInfo();
  return output.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}

inline std::string step_for(Ort::ConstNode node) {
  return joined(node.GetOperatorType(), node.GetOutputs()[0].GetName(), node.GetInputs().front().GetName(),
                node.GetInputs().back().GetName(), "\n");
}

inline std::string step_for_weight(Ort::ConstValueInfo weight) {
  Ort::ConstValue value(nullptr);
  Ort::ThrowOnError(weight.GetInitializer(value));
  std::string text = joined("Weight", weight.GetName());
  for (size_t i = 0; i < value.GetTensorTypeAndShapeInfo().GetElementCount(); ++i)
    text += joined("", value.GetTensorData<float>()[i]);
  return text + "\n";
}

// Every output has the shape of the first input. A shorter operand repeats.
struct Program {
  using Values = std::map<std::string, std::vector<float>>;

  void interpret(Values& values, size_t count) const {
    std::istringstream lines(steps);
    for (std::string line, type, result, left, right; std::getline(lines, line);) {
      std::istringstream words(line);
      words >> type >> result;
      std::vector<float>& made = values[result] = {};
      if (type == "Weight") {
        for (float number = 0; words >> number;) made.push_back(number);
        continue;
      }
      words >> left >> right;
      for (size_t i = 0; i < count; ++i) {
        const float a = values[left][i % values[left].size()], b = values[right][i % values[right].size()];
        made.push_back(type == "Add" ? a + b : type == "Mul" ? a * b : -a);
      }
    }
  }

  void run(Ort::KernelContext context) const {
    std::vector<std::pair<const float*, size_t>> sources;
    for (size_t i = 0; i < context.GetInputCount(); ++i) {
      const Ort::ConstValue input = context.GetInput(i);
      sources.emplace_back(input.GetTensorData<float>(), input.GetTensorTypeAndShapeInfo().GetElementCount());
      require(is_on_device(input) == is("device"), "an input is in the wrong memory");
    }
    const std::vector<int64_t> shape = context.GetInput(0).GetTensorTypeAndShapeInfo().GetShape();
    std::vector<float*> targets;
    for (size_t i = 0; i < context.GetOutputCount() && !is("idle"); ++i) {
      Ort::UnownedValue output = context.GetOutput(i, shape);
      targets.push_back(output.GetTensorMutableData<float>());
      require(is_on_device(output) == is("device"), "an output is in the wrong memory");
    }
    void* stream = context.GetGPUComputeStream();
    trace(" ", sources.size(), "inputs,", targets.size(), "outputs,", stream != nullptr ? "a stream" : "no stream");
    enqueue(stream, [this, sources, targets] {
      Values values;
      for (size_t i = 0; i < sources.size(); ++i) {
        values[inputs[i]].resize(sources[i].second);
        move_bytes(values[inputs[i]].data(), sources[i].first, sources[i].second * sizeof(float));
      }
      interpret(values, sources[0].second);
      for (size_t i = 0; i < targets.size(); ++i)
        move_bytes(targets[i], values[outputs[i]].data(), sources[0].second * sizeof(float));
    });
  }

  std::string steps;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

struct CompiledProgram : OrtNodeComputeInfo {
  explicit CompiledProgram(Program compiled) : OrtNodeComputeInfo{ORT_API_VERSION}, program(std::move(compiled)) {
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) {
      return answer("CreateState", [&] { *state = new Program(static_cast<CompiledProgram*>(self)->program); });
    };
    Compute = [](OrtNodeComputeInfo*, void* state, OrtKernelContext* context) {
      return answer("Compute", [&] { static_cast<Program*>(state)->run(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void* state) {
      trace("ReleaseState");
      delete static_cast<Program*>(state);
    };
  }

  Program program;
};

}  // namespace toy
