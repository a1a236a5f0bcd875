// What the standard and ONNX Runtime declare about each version of an operator. Plug-ins find their kernels by these
// versions and names of types, and expect the attributes' defaults to be filled in.
#pragma once

#include <memory>
#include <optional>

#include "loadstone/model_description.h"

namespace loadstone::ort_api {

// OrtOpSchema.
struct Schema {
  struct Operand {
    std::string name;
    std::string type;  // A constraint's name, or a type such as "tensor(int64)".
  };

  struct Constraint {
    std::string name;
    std::vector<std::string> types;
    std::vector<const char*> type_texts;
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
  };

  int64_t since_version = 1;
  std::vector<Operand> inputs;  // The last may stand for several; likewise for outputs.
  std::vector<Operand> outputs;
  std::deque<Constraint> constraints;
  std::map<std::string, std::optional<Tensor>, std::less<>> attributes;  // With their defaults.

  // The newest that is not newer than the opset. Null if there is none.
  static std::unique_ptr<Schema> find(std::string_view domain, std::string_view op_type, int64_t opset);
};

// Keeps those that it has found.
class Schemas {
 public:
  // Null for an operator that has none.
  const Schema* of(const NodeDescription& node);
  // Without a schema it is the opset.
  int64_t since_version_of(const NodeDescription& node);
  // Also for the nodes of its subgraphs.
  void fill_in_defaults(NodeDescription& node);

 private:
  std::map<std::tuple<std::string, std::string, int64_t>, std::unique_ptr<Schema>> found_;
};

}  // namespace loadstone::ort_api
