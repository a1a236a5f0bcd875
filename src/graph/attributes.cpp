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

ElementType Attributes::element_type(std::string_view name, ElementType fallback) const {
  return integer(name, 0) != 0 ? element_type(name) : fallback;
}

Shape Attributes::integers(std::string_view name) const { return get_or(name, Shape{}); }

std::vector<float> Attributes::reals(std::string_view name) const { return get_or(name, std::vector<float>{}); }

std::vector<std::string> Attributes::strings(std::string_view name) const {
  return get_or(name, std::vector<std::string>{});
}

int64_t Attributes::bounded(std::string_view name, std::optional<int64_t> fallback, int64_t least, int64_t most) const {
  if (fallback && !has(name)) return *fallback;
  const int64_t value = get<int64_t>(name);
  if (value < least || value > most)
    fail_graph("the attribute \"{}\" is {}, but must be from {} to {}.", name, value, least, most);
  return value;
}

Tensor Attributes::tensor(std::string_view name) const {
  const auto convert_kind = [&]<class T>(const T& value) -> Tensor {
    if constexpr (std::is_same_v<T, ConstantHandle>) {
      return value->tensor();
    } else if constexpr (std::is_same_v<T, ValueType>) {
      fail_graph("the attribute \"{}\" is a type, but must be a tensor, a number, a string or a list.", name);
    } else if constexpr (kElementTypeOf<T> != ElementType::Undefined) {
      return Tensor::of<T>({}, {value});
    } else {
      return Tensor::of({value.end() - value.begin()}, std::vector(value.begin(), value.end()));
    }
  };
  return std::visit(convert_kind, require(name));
}

void Attributes::fail_wrong_kind(std::string_view name, const Attribute& found, const Attribute& expected) {
  constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kKinds = {
      "an integer",       "a float",           "a string", "a list of integers",
      "a list of floats", "a list of strings", "a tensor", "a type"};
  fail_graph("the attribute \"{}\" is {}, but must be {}.", name, kKinds[found.index()], kKinds[expected.index()]);
}

}  // namespace loadstone
