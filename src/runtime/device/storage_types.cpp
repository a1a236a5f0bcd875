#include "runtime/device/storage_types.h"

#include <ranges>

namespace loadstone {
namespace {

class StorageChoice {
 public:
  StorageChoice(const Registry& registry, const std::unordered_map<const Node*, Claim>& claims)
      : registry_(registry), claims_(claims) {}

  std::unordered_map<const Variable*, ElementType> choose(const Graph& partition) {
    for (const Node& node : partition.nodes | std::views::reverse) {
      if (const Claim* claim = claim_of(node); claim != nullptr && claim->role != Claim::Role::Reduces)
        narrow_factors(node);
    }
    for (const Node& node : partition.nodes) {
      if (const Claim* claim = claim_of(node); claim != nullptr && moves_numbers(*claim)) narrow_copies(node, *claim);
    }
    return std::move(types_);
  }

 private:
  static bool moves_numbers(const Claim& claim) {
    return claim.role == Claim::Role::Copies || claim.role == Claim::Role::Converts;
  }

  // The partition's outputs have their own type.
  static bool is_inner_float(const Variable* variable) {
    return variable != nullptr && variable->type() == ElementType::Float32 && variable->output_uses == 0;
  }

  const Claim* claim_of(const Node& node) const {
    const auto found = claims_.find(&node);
    return found != claims_.end() ? &found->second : nullptr;
  }

  ElementType stored_type(const Variable& variable) const {
    if (variable.constant && variable.constant->narrow_form() != nullptr)
      return variable.constant->narrow_form()->type();
    const auto found = types_.find(&variable);
    return found != types_.end() ? found->second : variable.type();
  }

  bool takes_as_factor(const Node& reader, const Variable& value) const {
    if (registry_.at(reader).is_shape_query) return true;
    const Claim* claim = claim_of(reader);
    if (claim == nullptr) return false;
    if (moves_numbers(*claim)) {
      return std::ranges::all_of(reader.outputs, [&](const Variable* output) {
        return output == nullptr || stored_type(*output) == value.hint.narrow_type;
      });
    }
    for (size_t i = 0; i < reader.inputs.size(); ++i) {
      if (reader.inputs[i] == &value && !Claim::has(claim->factor_inputs, i)) return false;
    }
    return true;
  }

  void narrow_factors(const Node& node) {
    for (const Variable* output : node.outputs) {
      if (!is_inner_float(output) || output->hint.narrow_type == ElementType::Undefined) continue;
      if (std::ranges::all_of(output->readers, [&](const Node* reader) { return takes_as_factor(*reader, *output); }))
        types_[output] = output->hint.narrow_type;
    }
  }

  // Copies of values that all have one 16-bit type need no more than that.
  void narrow_copies(const Node& node, const Claim& claim) {
    const ElementType type = stored_type(*node.inputs[0]);
    if (!kHalves.has(type)) return;
    for (size_t i = 1; i < node.inputs.size() && claim.role == Claim::Role::Copies; ++i) {
      const Variable* input = node.inputs[i];
      if (input != nullptr && !claim.needs_on_host(i) && !kIndexTypes.has(input->type()) && stored_type(*input) != type)
        return;
    }
    for (const Variable* output : node.outputs) {
      if (is_inner_float(output)) types_.try_emplace(output, type);
    }
  }

  const Registry& registry_;
  const std::unordered_map<const Node*, Claim>& claims_;
  std::unordered_map<const Variable*, ElementType> types_;
};

}  // namespace

std::unordered_map<const Variable*, ElementType> choose_storage_types(
    const Graph& partition, const Registry& registry, const std::unordered_map<const Node*, Claim>& claims) {
  return StorageChoice(registry, claims).choose(partition);
}

}  // namespace loadstone
