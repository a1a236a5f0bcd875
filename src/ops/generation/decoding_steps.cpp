// ONNX Runtime's operators for single steps of decoding.
#include <cmath>

#include "base/copy.h"
#include "ops/families.h"
#include "ops/generation/token_rules.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

class NGramRepeatBlock final : public Operator {
 public:
  explicit NGramRepeatBlock(const Node& node) : size_(node.attributes.bounded("ngram_size", std::nullopt, 1)) {}

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, {ElementType::Int64}), "input_ids", 2);
    require_rank(plan.input(1, kHalves | kFloat32), "the scores", 2);
    require_shape(plan.input(1), "the scores", {plan.input(0).shape()[0], plan.input(1).shape()[1]});
    plan.set_output_like(0, plan.input(1));
    plan.may_overwrite(1);
  }

  void run(Context& context) const override {
    Tensor& scores = context.output(0);
    copy_tensor(context.input(1), scores);
    const int64_t length = context.input(0).shape()[1];
    const int64_t vocabulary = scores.shape()[1];
    for (int64_t item = 0; item < scores.shape()[0]; ++item) {
      for_each_repeat(context.input(0).elements<int64_t>().subspan(item * length, length), size_, [&](int64_t token) {
        if (token < 0 || token >= vocabulary)
          fail_argument("input_ids holds {}, but the vocabulary has {} tokens.", token, vocabulary);
        scores.data<float>()[item * vocabulary + token] = -INFINITY;
      });
    }
  }

 private:
  int64_t size_;
};

// For decoding that guesses its text from the source. It accepts the predicted tokens up to the first that differs from
// the guess, and finds the place in the source from which to guess next.
class BifurcationDetector final : public DynamicOperator {
 public:
  explicit BifurcationDetector(const Node& node)
      : shortest_(node.attributes.bounded("min_ngram_size", 1, 1)),
        longest_(node.attributes.bounded("max_ngram_size", 3, shortest_)) {}

  void run(DynamicContext& context) const override {
    const std::span<const int64_t> source = context.input(0).tensor().elements<int64_t>();
    const std::span<const int64_t> current = context.input(1).tensor().elements<int64_t>();
    const Tensor& previous = context.input(2).tensor();
    require_one_element(previous, "prev_suffix_match_idx");
    std::vector<int64_t> tokens(current.begin(), current.end());
    if (!context.input(3).is_none()) {
      const std::span<const int64_t> predicted = context.input(3).tensor().elements<int64_t>();
      const int64_t start = previous.elements<int64_t>()[0];
      if (start < 0 || start > std::ssize(source) || std::ssize(predicted) != std::ssize(source) + 1 - start)
        fail_argument("{} predicted tokens do not fit a source of {} from {} on.", predicted.size(), source.size(),
                      start);
      tokens.insert(tokens.end(), predicted.begin(), std::ranges::mismatch(source.subspan(start), predicted).in2 + 1);
    }
    context.set_output(0, Tensor::of({std::ssize(tokens)}, tokens));
    context.set_output(1,
                       Tensor::of<int64_t>(previous.shape(), {place_after_suffix(context.threads(), source, tokens)}));
  }

 private:
  // After the longest suffix that the source has, unless it has that twice. Otherwise -1.
  int64_t place_after_suffix(const Threads& threads, std::span<const int64_t> source,
                             std::span<const int64_t> tokens) const {
    int64_t place = -1;
    for (int64_t size = shortest_;
         size <= std::min<int64_t>(longest_, std::ssize(tokens)) && place < std::ssize(source); ++size) {
      threads.throw_if_cancelled();
      const auto found = std::ranges::search(source, tokens.last(size));
      if (found.empty()) break;
      const bool is_alone = std::ranges::search(std::span(found.begin() + 1, source.end()), tokens.last(size)).empty();
      place = is_alone ? found.end() - source.begin() : -1;
    }
    return place;
  }

  int64_t shortest_;
  int64_t longest_;
};

// The rows and columns of the cheapest path through a matrix of costs, which aligns Whisper's words with their times.
class DynamicTimeWarping final : public DynamicOperator {
 public:
  void run(DynamicContext& context) const override {
    const Tensor& costs = context.input(0).tensor();
    require_rank(costs, "the input", 2, 3);
    const int64_t rows = costs.shape()[costs.rank() - 2];
    const int64_t columns = costs.shape().back();
    if (costs.rank() == 3) require_shape(costs, "the input", {1, rows, columns});
    Tensor totals = Tensor(ElementType::Float32, costs.shape());
    std::ranges::copy(costs.elements<float>(), totals.data<float>());
    const auto total_at = [&](Cell cell) {
      return cell.row >= 0 && cell.column >= 0 ? totals.data<float>()[cell.row * columns + cell.column]
             : cell.row == cell.column         ? 0
                                               : INFINITY;
    };
    // As in Whisper, any tie goes to the left.
    const auto before = [&](Cell cell) {
      const Cell diagonal = {cell.row - 1, cell.column - 1}, above = {cell.row - 1, cell.column},
                 left = {cell.row, cell.column - 1};
      if (total_at(diagonal) < total_at(above) && total_at(diagonal) < total_at(left)) return diagonal;
      return total_at(above) < total_at(diagonal) && total_at(above) < total_at(left) ? above : left;
    };
    for (int64_t i = 0; i < totals.size(); ++i) {
      if (i % columns == 0) context.threads().throw_if_cancelled();
      totals.data<float>()[i] += total_at(before({i / columns, i % columns}));
    }
    std::vector<Cell> path;
    for (Cell cell = {rows - 1, columns - 1}; cell.row >= 0 && cell.column >= 0; cell = before(cell))
      path.push_back(cell);
    Tensor result = context.new_tensor(ElementType::Int32, {2, std::ssize(path)});
    for (size_t i = 0; i < path.size(); ++i) {
      result.data<int32_t>()[path.size() - 1 - i] = static_cast<int32_t>(path[i].row);
      result.data<int32_t>()[2 * path.size() - 1 - i] = static_cast<int32_t>(path[i].column);
    }
    context.set_output(0, std::move(result));
  }

 private:
  struct Cell {
    int64_t row, column;
  };
};

}  // namespace

void register_decoding_steps(Registry& registry) {
  registry.add<NGramRepeatBlock>("com.microsoft.NGramRepeatBlock")
      .inputs(2)
      .keeps_type(1)
      .widens(kHalves)
      .attributes({"ngram_size"});
  registry.add<BifurcationDetector>("com.microsoft.BifurcationDetector")
      .inputs(3, 4)
      .outputs(2)
      .attributes({"max_ngram_size", "min_ngram_size"});
  registry.add<DynamicTimeWarping>("com.microsoft.DynamicTimeWarping");
}

}  // namespace loadstone
