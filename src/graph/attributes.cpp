#include "graph/attributes.h"

#include <array>

#include "base/format.h"

namespace loadstone {

void Attributes::set(std::string_view name, Attribute value) {
  entries_.insert_or_assign(std::string(name), std::move(value));
}

void Attributes::erase(std::string_view name) { entries_.erase(std::string(name)); }

const Attribute& Attributes::require(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail_graph("the attribute \"{}\" is required, but missing.", name);
  return found->second;
}

size_t Attributes::choice_index(std::string_view name, std::initializer_list<std::string_view> spellings) const {
  const std::string text = get_or(name, std::string(*spellings.begin()));
  const auto* found = std::ranges::find(spellings, text);
  if (found == spellings.end()) {
    fail_graph("the attribute \"{}\" is {}, but must be {}.", name, in_quotes(text),
               join_words({spellings.begin(), spellings.end()}, "or"));
  }
  return static_cast<size_t>(found - spellings.begin());
}

ElementType Attributes::element_type(std::string_view name) const {
  const std::optional<ElementType> type = element_type_from_onnx(get<int64_t>(name));
  if (!type) fail_graph("the attribute \"{}\" is {}, which is no element type.", name, get<int64_t>(name));
  return *type;
}

void Attributes::fail_wrong_kind(std::string_view name, const Attribute& found, const Attribute& expected) {
  constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kKinds = {
      "an integer",       "a float",           "a string", "a list of integers",
      "a list of floats", "a list of strings", "a tensor", "a type"};
  fail_graph("the attribute \"{}\" is {}, but must be {}.", name, kKinds[found.index()], kKinds[expected.index()]);
}

}  // namespace loadstone
