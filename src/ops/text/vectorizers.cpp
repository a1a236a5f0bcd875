// Operators that turn tokens into numbers.
#include <bit>
#include <cstring>
#include <map>
#include <unordered_map>

#include "base/copy.h"
#include "ops/families.h"
#include "ops/ml/key_index.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// Counts the n-grams of a pool in each row of tokens.
class TfIdfVectorizer final : public Operator {
 public:
  explicit TfIdfVectorizer(const Node& node)
      : mode_(node.attributes.choice<Mode>("mode", {"TF", "IDF", "TFIDF"})),
        shortest_(node.attributes.bounded("min_gram_length", std::nullopt, 1)),
        longest_(node.attributes.bounded("max_gram_length", std::nullopt, shortest_)),
        most_skipped_(node.attributes.bounded("max_skip_count", std::nullopt, 0)),
        tokens_(one_list_of(node.attributes, {"pool_strings", "pool_int64s"})) {
    const Shape& columns = node.attributes.get<Shape>("ngram_indexes");
    for (const int64_t column : columns) {
      if (column < 0 || column >= INT32_MAX) fail_graph("ngram_indexes holds {}, which is no column.", column);
      width_ = std::max(width_, column + 1);
    }
    const std::vector<float> weights = node.attributes.reals("weights");
    if (!weights.empty() && std::ssize(weights) != columns.rank())
      fail_graph("there are {} weights for {} n-grams.", weights.size(), columns.rank());
    for (int64_t i = 0; i < std::ssize(weights); ++i) weights_[columns[i]] = weights[i];
    build_trie(node.attributes.get<Shape>("ngram_counts"), columns);
  }

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0, tokens_.holds_strings() ? kStrings : kIndexTypes);
    require_rank(input, "the input", 0, 2);
    plan.set_output(0, ElementType::Float32, input.rank() == 2 ? Shape{input.shape()[0], width_} : Shape{width_});
  }

  void run(Context& context) const override {
    const std::vector<int64_t> tokens = tokens_.positions_of(context.input(0));
    const int64_t rows = context.output(0).size() / width_;
    const auto length = static_cast<size_t>(context.input(0).size() / rows);
    fill_with_zeros(context.output(0));
    context.threads().for_ranges(rows, 100 * static_cast<int64_t>(length) + width_, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        float* counts = context.output(0).data<float>() + row * width_;
        count_grams(context.threads(), {tokens.data() + row * length, length}, counts);
        for (int64_t i = 0; i < width_ && mode_ == Mode::Presence; ++i) counts[i] = std::min(counts[i], 1.0F);
        if (mode_ == Mode::Counts) continue;
        for (const auto& [column, weight] : weights_) counts[column] *= weight;
      }
    });
  }

 private:
  enum class Mode { Counts, Presence, WeightedCounts };

  // A token is a position in the pool, or its size.
  int64_t edge_key(int64_t state, int64_t token) const { return state * (tokens_.keys().size() + 1) + token; }

  // `starts` has the place in the pool where the n-grams of each length begin.
  void build_trie(const Shape& starts, const Shape& columns) {
    const std::vector<int64_t> pool = tokens_.positions_of(tokens_.keys());
    const int64_t* column = columns.begin();
    for (int64_t length = 1; length <= starts.rank(); ++length) {
      const int64_t first = starts[length - 1];
      const int64_t end = length < starts.rank() ? starts[length] : std::ssize(pool);
      if (first < 0 || end < first || end > std::ssize(pool) || (end - first) % length != 0 ||
          (end - first) / length > columns.end() - column) {
        fail_graph("ngram_counts is {}, which does not fit a pool of {} and {} indexes.", starts, pool.size(),
                   columns.rank());
      }
      for (int64_t i = first, state = 0; i < end; ++i) {
        state = edges_.try_emplace(edge_key(state, pool[i]), std::ssize(column_of_)).first->second;
        column_of_.resize(edges_.size() + 1, -1);
        if ((i - first + 1) % length == 0) column_of_[std::exchange(state, 0)] = *column++;
      }
    }
  }

  void count_grams(const Threads& threads, std::span<const int64_t> tokens, float* counts) const {
    const int64_t size = std::ssize(tokens);
    for (int64_t step = 1; step <= std::min(most_skipped_ + 1, size); ++step) {
      // A single token is the same whatever is skipped, and counts once.
      const int64_t shortest = step == 1 ? shortest_ : std::max<int64_t>(shortest_, 2);
      for (int64_t start = 0; start < size; ++start) {
        if (start % 256 == 0) threads.throw_if_cancelled();
        for (int64_t length = 1, i = start, state = 0; length <= longest_ && i < size; ++length, i += step) {
          const auto edge = edges_.find(edge_key(state, tokens[i]));
          if (edge == edges_.end()) break;
          state = edge->second;
          if (length >= shortest && column_of_[state] >= 0) ++counts[column_of_[state]];
        }
      }
    }
  }

  Mode mode_;
  int64_t shortest_;
  int64_t longest_;
  int64_t most_skipped_;
  std::map<int64_t, float> weights_;  // By column.
  KeyIndex tokens_;
  int64_t width_ = 0;
  std::unordered_map<int64_t, int64_t> edges_;  // From a state and a token to the next state.
  std::vector<int64_t> column_of_ = {-1};       // For each state.
};

// Austin Appleby's MurmurHash3, in its 32-bit form.
uint32_t murmur_hash(std::string_view bytes, uint32_t hash) {
  for (size_t i = 0; i < bytes.size(); i += 4) {
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + i, std::min<size_t>(bytes.size() - i, 4));
    hash ^= std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
    if (i + 4 <= bytes.size()) hash = std::rotl(hash, 13) * 5 + 0xE6546B64U;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85EBCA6BU;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35U;
  return hash ^ hash >> 16;
}

class MurmurHash3 final : public Operator {
 public:
  explicit MurmurHash3(const Node& node)
      : seed_(static_cast<uint32_t>(node.attributes.integer("seed", 0))),
        unsigned_(node.attributes.flag("positive", true)) {}

  void prepare(Planning& plan) const override {
    plan.set_output(0, unsigned_ ? ElementType::Uint32 : ElementType::Int32,
                    plan.input(0, kNumbers | kStrings).shape());
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    const size_t size = size_of(input.type());
    for (int64_t i = 0; i < input.size(); ++i) {
      context.output(0).data<uint32_t>()[i] =
          murmur_hash(input.type() == ElementType::String ? input.data<std::string>()[i]
                                                          : std::string_view(input.data<char>() + i * size, size),
                      seed_);
    }
  }

 private:
  uint32_t seed_;
  bool unsigned_;
};

}  // namespace

void register_vectorizers(Registry& registry) {
  registry.add<TfIdfVectorizer>("TfIdfVectorizer")
      .since(9)
      .attributes({"max_gram_length", "max_skip_count", "min_gram_length", "mode", "ngram_counts", "ngram_indexes",
                   "pool_int64s", "pool_strings", "weights"});
  registry.add<MurmurHash3>("com.microsoft.MurmurHash3").attributes({"positive", "seed"});
}

}  // namespace loadstone
