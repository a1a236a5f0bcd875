#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/constant.h"
#include "loadstone/value_type.h"

namespace loadstone {

// A list of integers is a Shape, since nearly all of them have one entry per axis.
using Attribute = std::variant<int64_t, float, std::string, Shape, std::vector<float>, std::vector<std::string>,
                               ConstantHandle, ValueType>;

// A node's attributes, apart from its subgraphs. Reading one as the wrong kind throws, naming it.
class Attributes {
 public:
  using Entries = std::map<std::string, Attribute, std::less<>>;

  Attributes() = default;
  Attributes(std::initializer_list<Entries::value_type> entries) : entries_(entries) {}

  const Entries& entries() const { return entries_; }
  bool has(std::string_view name) const { return entries_.contains(name); }
  void set(std::string_view name, Attribute value);
  void erase(std::string_view name);

  // Throws if the attribute is missing.
  template <class T>
  const T& get(std::string_view name) const {
    const Attribute& attribute = require(name);
    if (!std::holds_alternative<T>(attribute)) fail_wrong_kind(name, attribute, T{});
    return std::get<T>(attribute);
  }

  template <class T>
  T get_or(std::string_view name, T fallback) const {
    return has(name) ? get<T>(name) : std::move(fallback);
  }

  int64_t integer(std::string_view name, int64_t fallback) const { return get_or(name, fallback); }
  float real(std::string_view name, float fallback) const { return get_or(name, fallback); }
  bool flag(std::string_view name, bool fallback) const { return integer(name, fallback ? 1 : 0) != 0; }
  Shape integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;

  // The enumerator whose position is that of the attribute's text in `spellings`. The first is the default.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> spellings) const {
    return static_cast<Enum>(choice_index(name, spellings));
  }

  // An integer that must lie in a range. The default upper limit keeps a product of two within 64 bits.
  int64_t bounded(std::string_view name, std::optional<int64_t> fallback, int64_t least,
                  int64_t most = INT32_MAX) const;

  ElementType element_type(std::string_view name) const;
  // An attribute of 0 means the same as none.
  ElementType element_type(std::string_view name, ElementType fallback) const;

  // A tensor, or a number, string or list as a scalar or vector.
  Tensor tensor(std::string_view name) const;

 private:
  const Attribute& require(std::string_view name) const;
  size_t choice_index(std::string_view name, std::initializer_list<std::string_view> spellings) const;
  [[noreturn]] static void fail_wrong_kind(std::string_view name, const Attribute& found, const Attribute& expected);

  Entries entries_;
};

}  // namespace loadstone
