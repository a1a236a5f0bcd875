// The product of a sparse matrix and a dense one.
#include "base/copy.h"
#include "base/sparse.h"
#include "ops/families.h"

namespace loadstone {
namespace {

class SparseToDenseMatMul final : public DynamicOperator {
 public:
  explicit SparseToDenseMatMul(const Node& node)
      : alpha_(node.attributes.real("alpha", 1)),
        transposes_a_(node.attributes.flag("transA", false)),
        transposes_b_(node.attributes.flag("transB", false)) {}

  void run(DynamicContext& context) const override {
    // A sparse initializer was made dense at load.
    const Value left = context.input(0).is_tensor() ? sparse_of(context.input(0).tensor()) : context.input(0);
    const SparseTensor& a = left.sparse();
    const Tensor& b = context.input(1).tensor();
    if (a.values.type() != b.type() || !kNumbers.has(b.type()))
      fail_argument("A is {} and B is {}, but they must be numbers of one type.", left, b);
    if (a.shape.rank() != 2 || b.rank() != 2 || a.shape[transposes_a_ ? 0 : 1] != b.shape()[transposes_b_ ? 1 : 0])
      fail_argument("A is {} and B is {}, which are not matrices that can be multiplied.", left, b);
    if (alpha_ != 1 && !kFloats.has(b.type())) fail_argument("alpha is {}, but must be 1 for {}.", alpha_, b.type());
    const Tensor sums =
        kFloats.has(b.type()) ? multiply<double>(a, b, context.threads()) : multiply<uint64_t>(a, b, context.threads());
    context.set_output(0, sums.cast(b.type()));
  }

 private:
  // Integers are unsigned here, so that they wrap.
  template <class Sum>
  Tensor multiply(const SparseTensor& a, const Tensor& b, const Threads& threads) const {
    const Tensor values = a.values.cast(kElementTypeOf<Sum>);
    const Tensor right = b.cast(kElementTypeOf<Sum>);
    const int64_t columns = b.shape()[transposes_b_ ? 0 : 1];
    const int64_t depth_step = transposes_b_ ? 1 : columns;
    const int64_t column_step = transposes_b_ ? b.shape()[1] : 1;
    Tensor sums(kElementTypeOf<Sum>, {a.shape[transposes_a_ ? 1 : 0], columns});
    fill_with_zeros(sums);
    for_each_entry(a, [&](int64_t entry, int64_t position) {
      if (entry % kEntriesBetweenChecks == 0) threads.throw_if_cancelled();
      int64_t row = position / a.shape[1];
      int64_t depth = position % a.shape[1];
      if (transposes_a_) std::swap(row, depth);
      const Sum factor = values.data<Sum>()[entry] * static_cast<Sum>(alpha_);
      for (int64_t column = 0; column < columns; ++column)
        sums.data<Sum>()[row * columns + column] +=
            factor * right.data<Sum>()[depth * depth_step + column * column_step];
    });
    return sums;
  }

  static constexpr int64_t kEntriesBetweenChecks = 256;

  float alpha_;
  bool transposes_a_;
  bool transposes_b_;
};

}  // namespace

void register_sparse_product(Registry& registry) {
  registry.add<SparseToDenseMatMul>("com.microsoft.SparseToDenseMatMul")
      .inputs(2)
      .attributes({"alpha", "transA", "transB"});
}

}  // namespace loadstone
