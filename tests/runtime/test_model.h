#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "loadstone/loadstone.h"
#include "onnx/tensor_proto.h"

namespace loadstone {

// Writes a small .onnx file in memory. Its values have no declared types, unless they are given axes.
class TestModel {
 public:
  TestModel& input(const std::string& name) { return add_port(11, name); }
  // These two declare float32. An axis is a number or a name.
  TestModel& input(const std::string& name, const std::vector<std::string>& axes) { return add_port(11, name, &axes); }
  TestModel& declare(const std::string& name, const std::vector<std::string>& axes) {
    return add_port(13, name, &axes);
  }
  TestModel& output(const std::string& name) { return add_port(12, name); }

  TestModel& constant(const std::string& name, const Tensor& tensor) {
    onnx::write_bytes_field(graph_, 5, onnx::write_tensor(name, tensor));
    return *this;
  }

  // The node's name is that of its first output. Outside the default domain, the operator is "domain.Name".
  TestModel& node(const std::string& op_type, const std::vector<std::string>& inputs,
                  const std::vector<std::string>& outputs, const std::map<std::string, int64_t>& attributes = {}) {
    std::string node;
    for (const std::string& name : inputs) onnx::write_bytes_field(node, 1, name);
    for (const std::string& name : outputs) onnx::write_bytes_field(node, 2, name);
    const size_t dot = op_type.rfind('.');
    onnx::write_bytes_field(node, 4, op_type.substr(dot + 1));
    if (dot != op_type.npos) onnx::write_bytes_field(node, 7, op_type.substr(0, dot));
    for (const auto& [name, value] : attributes) {
      std::string attribute;
      onnx::write_bytes_field(attribute, 1, name);
      onnx::write_integer_field(attribute, 3, value);
      onnx::write_bytes_field(node, 5, attribute);
    }
    onnx::write_bytes_field(graph_, 1, node);
    return *this;
  }

  std::string bytes() const {
    std::string opset;
    onnx::write_integer_field(opset, 2, 21);
    std::string model;
    onnx::write_integer_field(model, 1, 10);
    onnx::write_bytes_field(model, 7, graph_);
    onnx::write_bytes_field(model, 8, opset);
    return model;
  }

  Session session(const SessionOptions& options = {}) const {
    const std::string model = bytes();
    return Session::from_bytes(std::as_bytes(std::span(model)), options);
  }

 private:
  static std::string float_type(const std::vector<std::string>& axes) {
    std::string shape;
    for (const std::string& axis : axes) {
      std::string dimension;
      axis[0] <= '9' ? onnx::write_integer_field(dimension, 1, std::stoi(axis))
                     : onnx::write_bytes_field(dimension, 2, axis);
      onnx::write_bytes_field(shape, 1, dimension);
    }
    std::string tensor;
    onnx::write_integer_field(tensor, 1, 1);
    onnx::write_bytes_field(tensor, 2, shape);
    std::string type;
    onnx::write_bytes_field(type, 1, tensor);
    return type;
  }

  TestModel& add_port(uint32_t field, const std::string& name, const std::vector<std::string>* axes = nullptr) {
    std::string port;
    onnx::write_bytes_field(port, 1, name);
    if (axes != nullptr) onnx::write_bytes_field(port, 2, float_type(*axes));
    onnx::write_bytes_field(graph_, field, port);
    return *this;
  }

  std::string graph_;
};

// Small whole numbers, so that sums are exact in any order.
inline Tensor pattern(const Shape& shape) {
  Tensor tensor(ElementType::Float32, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.data<float>()[i] = static_cast<float>(i * 5 % 7 - 3);
  return tensor;
}

inline std::vector<float> floats_in(const Value& value) {
  const std::span<const float> elements = value.tensor().elements<float>();
  return {elements.begin(), elements.end()};
}

}  // namespace loadstone
