// Between maps and tensors.
#include <map>

#include "base/copy.h"
#include "ops/elementwise/number_text.h"
#include "ops/families.h"
#include "ops/flow/stacking.h"
#include "ops/ml/key_index.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

// A row of `width`, with each value at its position, and `blank` elsewhere. Positions past the end are dropped.
Tensor spread_into_row(const Tensor& values, const std::vector<int64_t>& positions, int64_t width,
                       const Tensor& blank) {
  Tensor row(values.type(), {1, width});
  fill_with(Threads(), blank, row);
  const auto size = static_cast<int64_t>(size_of(values.type()));
  for (int64_t i = 0; i < values.size(); ++i) {
    if (positions[i] < width)
      copy_elements(values.type(), values.data() + i * size, row.data() + positions[i] * size, 1);
  }
  return row;
}

class DictVectorizer final : public DynamicOperator {
 public:
  explicit DictVectorizer(const Node& node)
      : vocabulary_(one_list_of(node.attributes, {"string_vocabulary", "int64_vocabulary"})) {}

  void run(DynamicContext& context) const override {
    const Map& map = context.input(0).map();
    if (map.keys.type() != vocabulary_.keys().type() || !(kNumbers | kStrings).has(map.values.type())) {
      fail_argument("the map is from {} to {}, but must be from {} to numbers or strings.", map.keys.type(),
                    map.values.type(), vocabulary_.keys().type());
    }
    Tensor blank(map.values.type(), {});
    fill_with_zeros(blank);
    context.set_output(
        0, spread_into_row(map.values, vocabulary_.positions_of(map.keys), vocabulary_.keys().size(), blank));
  }

 private:
  KeyIndex vocabulary_;
};

class CastMap final : public DynamicOperator {
 public:
  explicit CastMap(const Node& node)
      : type_(std::array{
            ElementType::Float32, ElementType::String,
            ElementType::Int64}[node.attributes.choice<size_t>("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})]),
        sparse_(node.attributes.choice<bool>("map_form", {"DENSE", "SPARSE"})),
        width_(node.attributes.bounded("max_map", 1, sparse_ ? 1 : 0)) {}

  void run(DynamicContext& context) const override {
    const Map& map = context.input(0).map();
    const std::span<const int64_t> keys = map.keys.elements<int64_t>();
    std::vector<int64_t> sorted(keys.begin(), keys.end());
    std::ranges::sort(sorted);
    std::vector<int64_t> positions;
    for (const int64_t key : keys) {
      if (sparse_ && key < 0) fail_argument("the map has the key {}, but its keys must be positions.", key);
      positions.push_back(sparse_ ? key : std::ranges::lower_bound(sorted, key) - sorted.begin());
    }
    const Tensor blank = Tensor::of<std::string>({}, {type_ == ElementType::String ? "0.f" : "0"}).cast(type_);
    context.set_output(0,
                       spread_into_row(cast_values(map.values), positions, sparse_ ? width_ : std::ssize(keys), blank));
  }

 private:
  // Unlike Cast, ONNX Runtime writes floats with six decimals here.
  Tensor cast_values(const Tensor& values) const {
    Tensor result(type_, values.shape());
    if (type_ == ElementType::String && values.type() == ElementType::Float32) {
      std::ranges::transform(values.elements<float>(), result.data<std::string>(),
                             [](double value) { return message("{:f}", value); });
    } else {
      cast_elements(values, result);
    }
    return result;
  }

  ElementType type_;
  bool sparse_;
  int64_t width_;
};

// Pairs each row of scores with the class labels, which it sorts.
class ZipMap final : public DynamicOperator {
 public:
  explicit ZipMap(const Node& node) {
    const Shape integers = node.attributes.integers("classlabels_int64s");
    const auto strings = node.attributes.get_or<std::vector<std::string>>("classlabels_strings", {});
    if (integers.empty() == strings.empty()) fail_graph("it needs either classlabels_int64s or classlabels_strings.");
    if (strings.empty()) {
      sort_labels(std::vector(integers.begin(), integers.end()));
    } else {
      sort_labels(strings);
    }
  }

  void run(DynamicContext& context) const override {
    const Tensor& scores = context.input(0).tensor();
    require_rank(scores, "the input", 1, 2);
    if (scores.type() != ElementType::Float32 || scores.shape().back() != label_count_) {
      fail_argument("the input is {}, but must be float32 with {} scores in each row.", scores, label_count_);
    }
    const MemoryCharge charge = charge_for_items(scores.size() / label_count_);
    Sequence maps;
    for (int64_t first = 0; first < scores.size(); first += label_count_) {
      Tensor values(ElementType::Float32, keys_.shape());
      std::ranges::transform(columns_, values.data<float>(),
                             [&](int64_t column) { return scores.data<float>()[first + column]; });
      maps.items.emplace_back(Map{keys_, std::move(values)});
    }
    context.set_output(0, std::move(maps));
  }

 private:
  // A label that is listed twice keeps its last column.
  template <class Label>
  void sort_labels(const std::vector<Label>& labels) {
    std::map<Label, int64_t> columns;
    for (const Label& label : labels) columns[label] = label_count_++;
    std::vector<Label> keys;
    for (const auto& [label, column] : columns) {
      keys.push_back(label);
      columns_.push_back(column);
    }
    keys_ = Tensor::of({std::ssize(keys)}, keys);
  }

  int64_t label_count_ = 0;
  Tensor keys_;
  std::vector<int64_t> columns_;
};

}  // namespace

void register_maps(Registry& registry) {
  registry.add<DictVectorizer>("ai.onnx.ml.DictVectorizer").attributes({"int64_vocabulary", "string_vocabulary"});
  registry.add<CastMap>("ai.onnx.ml.CastMap").attributes({"cast_to", "map_form", "max_map"});
  registry.add<ZipMap>("ai.onnx.ml.ZipMap").attributes({"classlabels_int64s", "classlabels_strings"});
}

}  // namespace loadstone
