// Einsum, as a chain of batched matrix products from left to right.
#include <map>

#include "base/strings.h"
#include "ops/families.h"
#include "ops/nn/dense_product.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

// A label is a letter. The axes of an ellipsis are labelled -1, -2 and so on from the last, so that they broadcast.
using Labels = Shape;

bool lists(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

// A tensor, and the label of each of its axes.
struct Term {
  Tensor tensor;
  Labels labels;

  // How to walk it along these labels. A repeated label walks a diagonal, and a missing one stands still.
  Region along(const Labels& wanted) const {
    const Shape strides = broadcast_strides(tensor.shape(), tensor.rank());
    Region region = {0, Shape::filled(wanted.rank(), 0)};
    for (int64_t i = 0; i < wanted.rank(); ++i) {
      for (int64_t axis = 0; axis < labels.rank(); ++axis)
        region.strides[i] += labels[axis] == wanted[i] ? strides[axis] : 0;
    }
    return region;
  }
};

class Einsum final : public Operator {
 public:
  explicit Einsum(const Node& node) {
    const std::string& given = node.attributes.get<std::string>("equation");
    const std::vector<std::string> sides = split(replace_all(replace_all(given, " ", ""), "->", ">"), ">");
    inputs_ = sides.empty() || sides[0].empty() ? std::vector<std::string>{""} : split(sides[0], ",");
    if (sides.size() > 1) output_ = sides[1];
    const auto is_term = [](const std::string& term) {
      const std::string letters = replace_all(term, "...", "");
      return std::ranges::all_of(letters, is_letter) && term.size() - letters.size() <= 3;
    };
    if (sides.size() > 2 || !std::ranges::all_of(inputs_, is_term) || !is_term(output_.value_or(""))) {
      fail_graph("the equation {} must be terms of letters with at most one \"...\" each.", in_quotes(given));
    }
    if (inputs_.size() != node.inputs.size()) {
      fail_graph("the equation {} has {} inputs, but the node has {}.", in_quotes(given), inputs_.size(),
                 node.inputs.size());
    }
    for (const char letter : output_.value_or("")) {
      if (letter == '.' || (sides[0].find(letter) != std::string::npos && std::ranges::count(*output_, letter) == 1))
        continue;
      fail_graph("in the equation {}, each output letter must be in an input, and appear once.", in_quotes(given));
    }
  }

  void prepare(Planning& plan) const override {
    for (int i = 0; i < plan.input_count(); ++i) plan.input_like_first(i);
    const Problem problem = problem_of(plan);
    plan.set_output(0, plan.input(0, kNumbers).type(), problem.shape_of(problem.output));
  }

  void run(Context& context) const override {
    const Problem problem = problem_of(context);
    const Threads& threads = context.threads();
    Term result = problem.terms[0];
    for (size_t i = 1; i < problem.terms.size(); ++i) {
      Labels needed = problem.output;
      for (size_t later = i + 1; later < problem.terms.size(); ++later) needed.append(problem.terms[later].labels);
      const Term& next = problem.terms[i];
      result = problem.contract(threads, problem.sum_others(threads, result, joined(needed, next.labels)),
                                problem.sum_others(threads, next, joined(needed, result.labels)), needed);
    }
    result = problem.sum_others(threads, result, problem.output);
    copy_region(threads, result.tensor, result.along(problem.output), context.output(0));
  }

 private:
  struct Problem {
    std::vector<Term> terms;
    Labels output;
    std::map<int64_t, int64_t> sizes;

    Shape shape_of(const Labels& labels) const {
      Shape shape;
      for (const int64_t label : labels) shape.push_back(sizes.at(label));
      return shape;
    }

    // A dense tensor with one axis for each of three groups of labels.
    Tensor matrices(const Threads& threads, const Term& term, const Labels& batch, const Labels& rows,
                    const Labels& columns) const {
      const Labels all = joined(joined(batch, rows), columns);
      const bool is_in_order = term.labels == all && term.tensor.shape() == shape_of(all);
      Tensor copy = is_in_order ? term.tensor : Tensor(term.tensor.type(), shape_of(all));
      if (!is_in_order) copy_region(threads, term.tensor, term.along(all), copy);
      copy.reinterpret(copy.type(), {shape_of(batch).element_count(), shape_of(rows).element_count(),
                                     shape_of(columns).element_count()});
      return copy;
    }

    // Multiplies two terms, and sums over their labels that are not needed.
    Term contract(const Threads& threads, const Term& left, const Term& right, const Labels& needed) const {
      Labels batch, rows, depth, columns;
      // In the order of the terms' own axes, so that those may need no copy.
      for (const int64_t label : joined(left.labels, right.labels)) {
        Labels& group = !lists(needed, label)         ? depth
                        : !lists(right.labels, label) ? rows
                        : !lists(left.labels, label)  ? columns
                                                      : batch;
        if (!lists(group, label)) group.push_back(label);
      }
      Term product = {dense_product(threads, matrices(threads, left, batch, rows, depth),
                                    matrices(threads, right, batch, depth, columns)),
                      joined(joined(batch, rows), columns)};
      product.tensor.reinterpret(product.tensor.type(), shape_of(product.labels));
      return product;
    }

    Term sum_others(const Threads& threads, const Term& term, const Labels& needed) const {
      if (std::ranges::all_of(term.labels, [&](int64_t label) { return lists(needed, label); })) return term;
      // It is a product with ones. Those go on the left if the term can then be read as it lies.
      Labels leading = term.labels;
      while (lists(needed, leading.back())) leading = leading.slice(0, leading.rank() - 1);
      const Labels labels = leading == term.labels ? Labels{} : leading;
      const Term ones = {Tensor::of<bool>(Shape::filled(labels.rank(), 1), {true}).cast(term.tensor.type()), labels};
      return labels.empty() ? contract(threads, term, ones, needed) : contract(threads, ones, term, needed);
    }
  };

  static Labels labels_of(std::string_view term, int64_t ellipsis_rank) {
    Labels labels;
    for (const char letter : term) {
      if (letter != '.') labels.push_back(letter);
      while (letter == '.' && ellipsis_rank > 0) labels.push_back(-ellipsis_rank--);
    }
    return labels;
  }

  Problem problem_of(const Operands& operands) const {
    Problem problem;
    Labels all;
    int64_t widest_ellipsis = 0;
    for (int i = 0; i < operands.input_count(); ++i) {
      const Tensor& input = operands.input(i);
      const int64_t ellipsis_rank = input.rank() - std::ranges::count_if(inputs_[i], is_letter);
      const Labels labels = labels_of(inputs_[i], ellipsis_rank);
      if (labels.rank() != input.rank())
        fail_argument("input {} is {}, which does not fit its term {}.", i, input, in_quotes(inputs_[i]));
      for (int64_t axis = 0; axis < labels.rank(); ++axis) {
        const int64_t given = input.shape()[axis];
        int64_t& size = problem.sizes.try_emplace(labels[axis], 1).first->second;
        if (size == 1) size = given;
        if (given != size && given != 1)
          fail_argument("axis {} of input {} has size {}, but its label has size {} elsewhere.", axis, i, given, size);
      }
      widest_ellipsis = std::max(widest_ellipsis, ellipsis_rank);
      all.append(labels);
      problem.terms.push_back({input, labels});
    }
    if (output_) problem.output = labels_of(*output_, widest_ellipsis);
    for (const auto& [label, size] : problem.sizes) {
      if (!output_ && (label < 0 || std::ranges::count(all, label) == 1)) problem.output.push_back(label);
    }
    return problem;
  }

  std::vector<std::string> inputs_;
  std::optional<std::string> output_;
};

}  // namespace

void register_einsum(Registry& registry) {
  registry.add<Einsum>("Einsum")
      .since(12)
      .inputs(1, CountRange::kMany)
      .keeps_type()
      .widens(kNarrowNumbers)
      .attributes({"equation"});
}

}  // namespace loadstone
