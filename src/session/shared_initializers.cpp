#include "session/shared_initializers.h"

#include <map>

#include "base/strings.h"

namespace loadstone {
namespace {

// Whether the node may be packed or folded at load, which is worth more than sharing.
bool wants_constant(const Node* reader) {
  constexpr std::string_view kPackers = "MatMul*|Gemm|*Conv*|*Normalization|LSTM|GRU|RNN|QLinear*|*uantizeLinear";
  return !reader->domain.empty() || !reader->subgraphs.empty() || matches(reader->op_type, kPackers) ||
         std::ranges::all_of(reader->reads(), [](const Variable* read) { return read->constant != nullptr; });
}

ValueType fixed_type_of(const Tensor& tensor) {
  ValueType type = {ValueType::Kind::Tensor, tensor.type(), std::vector<Dimension>()};
  for (const int64_t size : tensor.shape()) type.shape->push_back({size});
  return type;
}

}  // namespace

size_t share_initializers(Graph& graph, const SessionOptions& options) {
  if (options.overrides.initializers.empty()) return 0;
  const auto shared_memory = [&](const Variable& variable) -> const Tensor* {
    const auto found = options.overrides.initializers.find(variable.name);
    if (found == options.overrides.initializers.end()) return nullptr;
    const Tensor& tensor = found->second.tensor;
    return found->second.shared && tensor.storage().device == nullptr ? &tensor : nullptr;
  };
  for (Port& input : graph.inputs) {
    const Tensor* memory = shared_memory(*input.variable);
    if (input.default_value && memory != nullptr) input.default_value = make_constant(*memory);
  }

  std::map<std::string, Variable*> chosen;
  const auto consider = [&](Variable* variable) {
    if (!variable->constant || shared_memory(*variable) == nullptr) return;
    if (!options.pack_shared_initializers || std::ranges::none_of(variable->readers, wants_constant))
      chosen[variable->name] = variable;
  };
  for (const Node& node : graph.nodes) std::ranges::for_each(node.reads(), consider);
  for (const Port& output : graph.outputs) consider(output.variable);
  for (const auto& [name, variable] : chosen) {
    const Tensor& memory = *shared_memory(*variable);
    variable->constant.reset();
    graph.inputs.push_back({{name, fixed_type_of(memory)}, variable, make_constant(memory)});
  }
  return chosen.size();
}

}  // namespace loadstone
