#include <cmath>
#include <map>

#include "base/convert.h"
#include "ops/families.h"
#include "ops/indices.h"
#include "ops/nn/dense_product.h"
#include "ops/numbers.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"
#include "ops/tensor/take.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

// By elimination with row pivoting, which destroys the matrix.
double determinant(const Threads& threads, double* matrix, int64_t size) {
  // A column of zeros ends the elimination before it has seen every element.
  if (std::any_of(matrix, matrix + size * size, [](double value) { return std::isnan(value); })) return NAN;
  double product = 1;
  for (int64_t k = 0; k < size; ++k) {
    if (k % 16 == 15) threads.throw_if_cancelled();
    double* row = matrix + k * size;
    double* pivot = row;
    for (double* other = row; other != matrix + size * size; other += size) {
      if (!(std::fabs(other[k]) <= std::fabs(pivot[k]))) pivot = other;
    }
    if (pivot[k] == 0) return 0;
    if (pivot != row) std::swap_ranges(row, row + size, pivot);
    product *= pivot != row ? -row[k] : row[k];
    for (double* other = row + size; other != matrix + size * size; other += size) {
      const double factor = other[k] / row[k];
      for (int64_t i = k; i < size; ++i) other[i] -= factor * row[i];
    }
  }
  return product;
}

const Tensor& square_matrices(const Planning& plan) {
  const Tensor& input = plan.input(0, kFloats);
  require_rank_at_least(input, "the input", 2);
  if (input.shape().back() != input.shape()[input.rank() - 2])
    fail_argument("the matrices of {} are not square.", input);
  return input;
}

class Det final : public Operator {
 public:
  void prepare(Planning& plan) const override {
    const Tensor& input = square_matrices(plan);
    plan.set_output(0, input.type(), input.shape().slice(0, input.rank() - 2));
  }

  void run(Context& context) const override {
    Tensor matrices = context.input(0).cast(ElementType::Float64);
    Tensor results(ElementType::Float64, context.output(0).shape());
    const int64_t size = matrices.shape().back();
    context.threads().for_ranges(results.size(), size * size * size + 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i)
        results.data<double>()[i] = determinant(context.threads(), matrices.data<double>() + i * size * size, size);
    });
    convert(results, context.output(0));
  }
};

// By Gauss and Jordan's elimination with row pivoting, which destroys the matrix. A singular one gives no finite
// result.
void invert(const Threads& threads, double* matrix, int64_t size, double* inverse) {
  for (int64_t i = 0; i < size * size; ++i) inverse[i] = i % (size + 1) == 0 ? 1 : 0;
  for (int64_t k = 0; k < size; ++k) {
    threads.throw_if_cancelled();
    int64_t pivot = k;
    for (int64_t row = k + 1; row < size; ++row) {
      if (std::fabs(matrix[row * size + k]) > std::fabs(matrix[pivot * size + k])) pivot = row;
    }
    const double divisor = matrix[pivot * size + k];
    for (double* side : {matrix, inverse}) {
      for (int64_t i = 0; i < size; ++i) {
        std::swap(side[k * size + i], side[pivot * size + i]);
        side[k * size + i] /= divisor;
      }
    }
    for (int64_t row = 0; row < size; ++row) {
      if (row == k) continue;
      const double factor = matrix[row * size + k];
      for (double* side : {matrix, inverse}) {
        for (int64_t i = 0; i < size; ++i) side[row * size + i] -= factor * side[k * size + i];
      }
    }
  }
}

class Inverse final : public Operator {
 public:
  void prepare(Planning& plan) const override { plan.set_output_like(0, square_matrices(plan)); }

  void run(Context& context) const override {
    Tensor matrices = context.input(0).cast(ElementType::Float64);
    Tensor results(ElementType::Float64, matrices.shape());
    const int64_t size = matrices.shape().back();
    context.threads().for_ranges(
        results.size() / (size * size), 2 * size * size * size, [&](int64_t first, int64_t last) {
          for (int64_t i = first * size * size; i < last * size * size; i += size * size)
            invert(context.threads(), matrices.data<double>() + i, size, results.data<double>() + i);
        });
    convert(results, context.output(0));
  }
};

// The distance from each row of A to each row of B.
class CDist final : public Operator {
 public:
  explicit CDist(const Node& node)
      : takes_root_(node.attributes.choice<bool>("metric", {"sqeuclidean", "euclidean"})) {}

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kFloats), "A", 2);
    require_rank(plan.input_like_first(1), "B", 2);
    require_shape(plan.input(1), "B", {plan.input(1).shape()[0], plan.input(0).shape()[1]});
    plan.set_output(0, plan.input(0).type(), {plan.input(0).shape()[0], plan.input(1).shape()[0]});
  }

  void run(Context& context) const override {
    const int64_t depth = context.input(0).shape()[1];
    const int64_t columns = context.input(1).shape()[0];
    // A product, as ONNX Runtime has it, would cancel for rows that are close.
    const Tensor a = context.input(0).cast(ElementType::Float64);
    Tensor b(ElementType::Float64, {depth, columns});
    copy_transposed(context.threads(), context.input(1).cast(ElementType::Float64), {1, 0}, b);
    const kernels::TypedTable& table = kernels::typed_table();
    Tensor& output = context.output(0);
    context.threads().for_ranges(a.shape()[0], columns * (depth / 2 + 4), [&](int64_t first, int64_t last) {
      constexpr int64_t kRowsAtOnce = 30;
      Tensor room(ElementType::Float64, {std::min(last - first, kRowsAtOnce), columns});
      for (; first < last; first += kRowsAtOnce) {
        const int64_t rows = std::min(last - first, kRowsAtOnce);
        Tensor sums = Tensor::borrow(ElementType::Float64, {rows, columns}, room.data());
        table.squared_distances({a.data<double>() + first * depth,
                                 {depth, 1},
                                 b.data(),
                                 {columns, 1},
                                 rows,
                                 depth,
                                 columns,
                                 sums.data(),
                                 columns});
        if (takes_root_) map_typed(Threads(), kernels::Mapping::Sqrt, sums, sums);
        Tensor part =
            Tensor::borrow(output.type(), sums.shape(), output.data() + first * columns * size_of(output.type()));
        convert_quickly(sums, part);
      }
    });
  }

 private:
  bool takes_root_;
};

// Multiplies each row by the matrices of the experts that were chosen for it. Each matrix is read once.
class GroupedMatMul final : public Operator {
 public:
  explicit GroupedMatMul(const Node& node) : transposed_(node.attributes.flag("transB", false)) {}

  void prepare(Planning& plan) const override {
    require_rank(plan.input(0, kFloats), "the input", 2);
    require_rank(plan.input_like_first(1), "the weights", 3);
    require_rank(plan.input(2, kIndexTypes), "group_indices", 2);
    Shape weights = plan.input(1).shape();
    weights[transposed_ ? 2 : 1] = plan.input(0).shape()[1];
    require_shape(plan.input(1), "the weights", weights);
    const Shape choices = {plan.input(0).shape()[0], plan.input(2).shape()[1]};
    require_shape(plan.input(2), "group_indices", choices);
    const int64_t columns = weights[transposed_ ? 1 : 2];
    if (plan.has_input(3)) require_shape(plan.input_like_first(3), "the bias", {weights[0], columns});
    plan.set_output(0, plan.input(0).type(), joined(choices, {columns}));
  }

  void run(Context& context) const override {
    const Tensor& weights = context.input(1);
    // Only the chosen groups, since empty weights may have any number.
    std::map<int64_t, std::vector<int64_t>> choices;
    for (int64_t i = 0; i < context.input(2).size(); ++i) {
      const int64_t group = index_at(context.input(2), i);
      if (group < 0 || group >= weights.shape()[0])
        fail_argument("the group {} is out of range for the weights {}.", group, weights);
      choices[group].push_back(i);
    }
    dispatch_float(weights.type(), [&]<class T>() {
      for (const auto& [group, chosen] : choices) multiply_group<T>(context, group, chosen);
    });
  }

 private:
  template <class T>
  void multiply_group(Context& context, int64_t group, const std::vector<int64_t>& choices) const {
    std::vector<int64_t> rows = choices;
    for (int64_t& row : rows) row /= context.input(2).shape()[1];
    Tensor left = take(context.threads(), context.input(0), 0, rows);
    left.reinterpret(left.type(), joined({1}, left.shape()));
    const Shape matrix = joined({1}, context.input(1).shape().slice(1, 3));
    const Tensor product = dense_product(
        context.threads(), left,
        Tensor::borrow(left.type(), matrix, context.input(1).data<T>() + group * matrix.element_count()), transposed_);
    const int64_t columns = product.shape().back();
    for (int64_t i = 0; i < product.size(); ++i) {
      context.output(0).data<T>()[choices[i / columns] * columns + i % columns] =
          product.data<T>()[i] + (context.has_input(3) ? context.input(3).data<T>()[group * columns + i % columns] : 0);
    }
  }

  bool transposed_;
};

}  // namespace

void register_linear_algebra(Registry& registry) {
  registry.add<Det>("Det").since(11).keeps_type();
  registry.add<GroupedMatMul>("GroupedMatMul")
      .since(29)
      .inputs(3, 4)
      .keeps_type()
      .widens(kHalves)
      .attributes({"transB"});
  registry.add<Inverse>("com.microsoft.Inverse").keeps_type();
  registry.add<CDist>("com.microsoft.CDist").inputs(2).keeps_type().widens(kHalves).attributes({"metric"});
}

}  // namespace loadstone
