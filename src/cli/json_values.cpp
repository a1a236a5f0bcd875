#include "cli/json_values.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "base/limits.h"
#include "base/narrow_float.h"
#include "base/sparse.h"
#include "base/type_set.h"
#include "base/utf8.h"
#include "cli/commands.h"

namespace loadstone::cli {
namespace {

// This depth allows any tensor in a sequence, and cannot overflow the stack.
constexpr int64_t kDeepestJson = 2 * limits::kRank;
// An empty tensor takes no memory however long its other axes are, but JSON needs an empty array for each of its rows.
constexpr int64_t kMostEmptyRows = 1'000'000;

bool holds_fractions(ElementType type) { return kFloats.has(type) || is_narrow_float(type); }

// `index` counts the elements of a tensor of this shape.
[[noreturn]] void refuse_element(const Json& element, int64_t index, const Shape& shape, ElementType type) {
  std::string place;
  for (int64_t axis = shape.rank() - 1; axis >= 0; --axis) {
    place.insert(0, message("[{}]", index % shape[axis]));
    index /= shape[axis];
  }
  throw UsageError(message("{}{} is not a value of type {}.", place.empty() ? "" : "at " + place + ", ",
                           printable(json_text(element)), type));
}

void add_key(std::set<std::string>& keys, const std::string& key) {
  if (!keys.insert(key).second) throw UsageError(message("the key {} is given twice.", in_quotes(key)));
}

void collect_elements(const Json& json, const Shape& shape, int64_t axis, std::vector<const Json*>& elements) {
  if (axis == shape.rank() && !json.is_array()) return elements.push_back(&json);
  if (axis == shape.rank() || !json.is_array() || std::ssize(json) != shape[axis]) {
    throw UsageError(message("its rows differ in length or depth. The first ones give the shape {}.", shape));
  }
  for (const Json& item : json) collect_elements(item, shape, axis + 1, elements);
}

std::optional<std::string> text_from(const Json& element) {
  return element.is_string() ? std::optional(element.get<std::string>()) : std::nullopt;
}

std::optional<double> real_from(const Json& element) {
  if (element.is_number()) return element.get<double>();
  if (element == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (element == "Infinity") return std::numeric_limits<double>::infinity();
  if (element == "-Infinity") return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

// The bits of a uint64 pass through an int64 unchanged.
std::optional<int64_t> integer_from(const Json& element, ElementType type) {
  constexpr double kExactUpTo = 0x1p53;
  if (element.is_boolean() && type == ElementType::Bool) return element.get<bool>() ? 1 : 0;
  if (!element.is_number()) return std::nullopt;
  if (element.is_number_float()) {
    const auto real = element.get<double>();
    if (real != std::trunc(real) || std::fabs(real) > kExactUpTo) return std::nullopt;
  }
  const auto integer = element.get<int64_t>();
  if (integer < 0 && element.is_number_unsigned() != (type == ElementType::Uint64)) return std::nullopt;
  return integer;
}

// What a number that is too large becomes in this type: an infinity, or in the smallest types their greatest value.
double overflow_of(ElementType type) {
  if (!is_narrow_float(type)) return std::numeric_limits<double>::infinity();
  const Tensor huge = Tensor::of<float>({1}, {std::numeric_limits<float>::max()});
  return huge.cast(type).cast(ElementType::Float64).data<double>()[0];
}

// Reads the elements as Wide and converts them, refusing any for which `survives(before, after)` is false.
template <class Wide, class Read, class Survives>
Tensor converted_elements(const std::vector<const Json*>& elements, const Shape& shape, ElementType type, Read read,
                          Survives survives) {
  Tensor wide(kElementTypeOf<Wide>, shape);
  for (size_t i = 0; i < elements.size(); ++i) {
    std::optional<Wide> element = read(*elements[i]);
    if (!element) refuse_element(*elements[i], static_cast<int64_t>(i), shape, type);
    wide.data<Wide>()[i] = std::move(*element);
  }
  Tensor tensor = wide.cast(type);
  const Tensor back = tensor.cast(wide.type());
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!survives(wide.data<Wide>()[i], back.data<Wide>()[i]))
      refuse_element(*elements[i], static_cast<int64_t>(i), shape, type);
  }
  return tensor;
}

Tensor tensor_from_json(const Json& json, ElementType type) {
  if (type == ElementType::Undefined || kComplex.has(type))
    throw UsageError(message("JSON cannot give a tensor of {}. Use a .npy file.", type));
  Shape shape;
  for (const Json* level = &json; level != nullptr && level->is_array();
       level = level->empty() ? nullptr : &level->front()) {
    shape.push_back(std::ssize(*level));
  }
  std::vector<const Json*> elements;
  collect_elements(json, shape, 0, elements);

  if (type == ElementType::String)
    return converted_elements<std::string>(elements, shape, type, text_from, std::equal_to());
  if (!holds_fractions(type)) {
    const auto read = [type](const Json& element) { return integer_from(element, type); };
    return converted_elements<int64_t>(elements, shape, type, read, std::equal_to());
  }
  const double overflow = overflow_of(type);
  return converted_elements<double>(elements, shape, type, real_from, [overflow](double before, double after) {
    if (!std::isfinite(before)) return before == after || (std::isnan(before) && std::isnan(after));
    return std::isfinite(after) && !std::isgreater(std::fabs(before), overflow);
  });
}

Value value_from(const Json& json, const ValueType& type) {
  const ValueType inner = type.inner ? *type.inner : ValueType{};
  if (type.kind == ValueType::Kind::Optional) return json.is_null() ? Value() : value_from(json, inner);
  if (type.kind == ValueType::Kind::Sequence) {
    if (!json.is_array()) throw UsageError("a sequence is written as a JSON array.");
    Sequence sequence;
    for (const Json& item : json) sequence.items.push_back(value_from(item, inner));
    return sequence;
  }
  if (type.kind == ValueType::Kind::Sparse) return sparse_of(tensor_from_json(json, type.element));
  if (type.kind != ValueType::Kind::Map) return tensor_from_json(json, type.element);

  if (!json.is_object()) throw UsageError("a map is written as a JSON object.");
  Json keys = Json::array();
  Json values = Json::array();
  for (const auto& [key, value] : json.items()) {
    const Json number = Json::parse(key, nullptr, false);
    keys.push_back(type.element != ElementType::String && number.is_number() ? number : Json(key));
    values.push_back(value);
  }
  Map map = {tensor_from_json(keys, type.element), tensor_from_json(values, inner.element)};
  // Two spellings, such as "1" and "1.0", may be one key.
  const Tensor spellings = map.keys.cast(ElementType::String);
  std::set<std::string> seen;
  for (const std::string& key : spellings.elements<std::string>()) add_key(seen, key);
  return map;
}

Json parse_json(const std::string& text) {
  std::set<std::string> keys;  // The keys of the latest object. Valid input has no nested objects.
  const auto check = [&keys](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kDeepestJson) throw UsageError(message("it is nested more than {} deep.", kDeepestJson));
    if (event == Json::parse_event_t::object_start || event == Json::parse_event_t::object_end) keys.clear();
    if (event == Json::parse_event_t::key) add_key(keys, parsed.get<std::string>());
    return true;
  };
  const auto refusal = [](std::string_view reason, std::string_view advice) {
    // The JSON library's message starts with its own error code in brackets, which is left out.
    return UsageError(message("it is not valid JSON: {}{}", printable(reason.substr(reason.find("] ") + 2)), advice));
  };
  try {
    return Json::parse(text, check);
  } catch (const Json::parse_error& error) {
    // Python's json module writes NaN and Infinity without quotes, which is not valid JSON.
    const std::string_view rest = std::string_view(text).substr(std::min(error.byte - 1, text.size()));
    const bool is_bare_word = rest.starts_with("NaN") || rest.starts_with("Infinity");
    throw refusal(error.what(), is_bare_word ? R"(. Write "NaN", "Infinity" and "-Infinity" in quotes.)" : "");
  } catch (const Json::exception& error) {
    throw refusal(error.what(), "");
  }
}

void require_few_empty_rows(const Tensor& tensor) {
  if (tensor.size() > 0) return;
  int64_t rows = 1;
  for (const int64_t size : tensor.shape()) {
    if (size == 0) return;
    if (size > kMostEmptyRows / rows) {
      throw UsageError(
          message("an empty tensor of the shape {} has too many rows for JSON. Save it with -o.", tensor.shape()));
    }
    rows *= size;
  }
}

// `text` comes from Cast, which writes the shortest text that parses back to the same element.
Json element_from_text(const std::string& text, ElementType type) {
  if (type == ElementType::String) return text;
  if (type == ElementType::Bool) return text == "1";
  if (text == "NaN") return text;
  if (text.ends_with("INF")) return text == "INF" ? "Infinity" : "-Infinity";
  return Json::parse(holds_fractions(type) && text.find_first_of(".e") == std::string::npos ? text + ".0" : text);
}

Json nested(Json& elements, size_t& next, const Shape& shape, int64_t axis) {
  if (axis == shape.rank()) return std::move(elements[next++]);
  Json rows = Json::array();
  for (int64_t i = 0; i < shape[axis]; ++i) rows.push_back(nested(elements, next, shape, axis + 1));
  return rows;
}

}  // namespace

Value value_from_json(std::string_view text, const ValueType& type) {
  return value_from(parse_json(decode_text(text)), type);
}

bool is_json(std::string_view text) { return Json::accept(decode_text(text)); }

Json json_elements(const Tensor& tensor, int64_t count) {
  if (kComplex.has(tensor.type())) {
    const ElementType part = tensor.type() == ElementType::Complex64 ? ElementType::Float32 : ElementType::Float64;
    return json_from_value(Tensor::borrow(part, {count, 2}, tensor.data()));
  }
  const Tensor texts = Tensor::borrow(tensor.type(), {count}, tensor.data()).cast(ElementType::String);
  Json elements = Json::array();
  for (const std::string& text : texts.elements<std::string>())
    elements.push_back(element_from_text(text, tensor.type()));
  return elements;
}

Json json_from_value(const Value& value) {
  if (value.is_none()) return nullptr;
  if (value.is_tensor()) {
    require_few_empty_rows(value.tensor());
    Json elements = json_elements(value.tensor(), value.tensor().size());
    size_t next = 0;
    return nested(elements, next, value.tensor().shape(), 0);
  }
  if (value.kind() == Value::Kind::Sequence) {
    Json items = Json::array();
    for (const Value& item : value.sequence().items) items.push_back(json_from_value(item));
    return items;
  }
  if (value.kind() == Value::Kind::Sparse) {
    const SparseTensor& sparse = value.sparse();
    return {{"shape", std::vector(sparse.shape.begin(), sparse.shape.end())},
            {"values", json_from_value(sparse.values)},
            {"indices", json_from_value(sparse.indices)}};
  }
  const Tensor keys = value.map().keys.cast(ElementType::String);
  const Json values = json_elements(value.map().values, keys.size());
  Json entries = Json::object();
  // operator[] would search all earlier keys.
  auto& members = entries.get_ref<Json::object_t&>();
  for (size_t i = 0; i < values.size(); ++i) members.emplace_back(keys.data<std::string>()[i], values[i]);
  return entries;
}

Json json_layout(const Value& value) {
  if (value.kind() == Value::Kind::Sparse) return {{"type", "sparse"}};
  if (!value.is_tensor())
    return {{"type", value.is_none() ? "none" : value.kind() == Value::Kind::Map ? "map" : "sequence"}};
  const Shape& shape = value.tensor().shape();
  return {{"type", name_of(value.tensor().type())}, {"shape", std::vector(shape.begin(), shape.end())}};
}

}  // namespace loadstone::cli
