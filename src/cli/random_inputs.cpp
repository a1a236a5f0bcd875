#include "cli/random_inputs.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <random>
#include <set>

#include "base/narrow_float.h"
#include "base/sparse.h"
#include "base/type_set.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace loadstone::cli {
namespace {

// An axis is known by its place, as "input:0", and by its name if it has one.
std::string place_of(const ValueInfo& input, size_t axis) { return message("{}:{}", input.name, axis); }

std::string label_of(const ValueInfo& input, size_t axis, const Dimension& dimension) {
  return dimension.name.empty() ? place_of(input, axis) : dimension.name;
}

template <class Visit>
void for_each_free_axis(const ValueInfo& input, const Visit& visit) {
  if (!input.type.shape) return;
  for (size_t axis = 0; axis < input.type.shape->size(); ++axis) {
    if (!(*input.type.shape)[axis].is_fixed()) visit(axis, (*input.type.shape)[axis]);
  }
}

std::string list_labels(const std::set<std::string>& labels) {
  std::vector<std::string> words;
  std::ranges::transform(labels, std::back_inserter(words), in_quotes);
  return join_words(words);
}

std::map<std::string, int64_t> parse_sizes(const std::vector<ValueInfo>& declared,
                                           const std::vector<std::string>& dimensions) {
  std::set<std::string> labels;
  std::set<std::string> places;
  for (const ValueInfo& input : declared) {
    for_each_free_axis(input, [&](size_t axis, const Dimension& dimension) {
      labels.insert(label_of(input, axis, dimension));
      places.insert(place_of(input, axis));
    });
  }
  std::map<std::string, int64_t> sizes;
  for (const std::string& argument : dimensions) {
    const size_t cut = argument.rfind('=');
    const std::string name = argument.substr(0, cut);
    const char* end = argument.data() + argument.size();
    int64_t size = -1;
    if (cut == std::string::npos || std::from_chars(argument.data() + cut + 1, end, size).ptr != end || size < 0) {
      throw UsageError(
          message("--dim is {}, but must be NAME=N, with N a whole number from 0 up.", in_quotes(argument)));
    }
    if (!labels.contains(name) && !places.contains(name)) {
      throw UsageError(message("the model has no free axis {}. It has {}.", in_quotes(name),
                               labels.empty() ? "none" : list_labels(labels)));
    }
    sizes[name] = size;
  }
  return sizes;
}

// Uses the generator's raw bits, which are the same with every C++ library. The standard distributions are not.
Tensor random_tensor(ElementType type, const Shape& shape, std::mt19937& generator) {
  const bool fractions = kFloats.has(type) || is_narrow_float(type);
  Tensor values(ElementType::Float32, shape);
  for (float& value : values.elements<float>()) {
    value = fractions ? static_cast<float>(generator() >> 8) * 0x1p-23F - 1 : static_cast<float>(generator() & 1);
  }
  return type == values.type() ? values : values.cast(type);
}

}  // namespace

void add_random_inputs(const std::vector<ValueInfo>& declared, const std::vector<std::string>& dimensions,
                       std::vector<NamedValue>& inputs) {
  std::map<std::string, int64_t> sizes = parse_sizes(declared, dimensions);
  std::vector<const ValueInfo*> missing;
  for (const ValueInfo& input : declared) {
    const auto given = std::ranges::find(inputs, input.name, &NamedValue::name);
    if (given == inputs.end() && input.type.kind != ValueType::Kind::Optional) missing.push_back(&input);
    if (given == inputs.end() || !given->value.is_tensor()) continue;
    const Shape& shape = given->value.tensor().shape();
    for_each_free_axis(input, [&](size_t axis, const Dimension& dimension) {
      if (std::cmp_less(axis, shape.rank()))
        sizes.emplace(label_of(input, axis, dimension), shape[static_cast<int64_t>(axis)]);
    });
  }

  std::mt19937 generator;  // NOLINT(bugprone-random-generator-seed): each call must give the same inputs.
  std::set<std::string> defaulted;
  for (const ValueInfo* input : missing) {
    const ValueType& type = input->type;
    if (!type.shape || type.element == ElementType::Undefined || kComplex.has(type.element)) {
      throw UsageError(message("input {} is declared as {}, which cannot be filled at random. Give it with -i.",
                               in_quotes(input->name), type));
    }
    Shape shape;
    for (const Dimension& dimension : *type.shape) shape.push_back(dimension.size);
    for_each_free_axis(*input, [&](size_t axis, const Dimension& dimension) {
      auto found = sizes.find(place_of(*input, axis));
      if (found == sizes.end()) found = sizes.find(label_of(*input, axis, dimension));
      if (found == sizes.end()) defaulted.insert(label_of(*input, axis, dimension));
      shape[static_cast<int64_t>(axis)] = found != sizes.end() ? found->second : 1;
    });
    const Tensor tensor = random_tensor(type.element, shape, generator);
    inputs.push_back({input->name, type.kind == ValueType::Kind::Sparse ? Value(sparse_of(tensor)) : tensor});
  }
  if (!defaulted.empty())
    report_note(message("the size of {} is 1. Set another with --dim NAME=N.", list_labels(defaulted)));
}

}  // namespace loadstone::cli
