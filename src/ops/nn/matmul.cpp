#include "base/arithmetic.h"
#include "base/convert.h"
#include "kernels/dispatch.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/families.h"
#include "ops/nn/empty_operands.h"
#include "ops/nn/fused_steps.h"
#include "ops/nn/plain_product.h"
#include "ops/nn/product_layout.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

constexpr TypeSet kProductTypes = kFloats | kIndexTypes | TypeSet{ElementType::Uint32, ElementType::Uint64};

// What MatMul and Gemm share: NumPy's matmul, with input 1 packed at load if it is a constant matrix.
class ProductOperator : public Operator {
 public:
  void pack(Packing& packing) final {
    const Constant* weight = packing.weight(1);
    if (!is_worth_packing(weight) || weight->shape().rank() != 2) return;
    const int64_t depth = weight->shape()[right_transposed_ ? 1 : 0];
    const int64_t columns = weight->shape()[right_transposed_ ? 0 : 1];
    packed_ = packing.take(1, right_transposed_ ? "transposed matrix" : "matrix",
                           kernels::packed_size(kernels::table(), depth, columns), [&](float* packed) {
                             kernels::pack(kernels::table(), packing.threads(), source(weight->bytes(), depth, columns),
                                           packed, [&](size_t bytes) { weight->drop_file_pages(bytes); });
                           });
  }

 protected:
  explicit ProductOperator(bool right_transposed) : right_transposed_(right_transposed) {}

  ProductLayout layout_of(const Shape& left, const Shape& right) const {
    return ProductLayout::of(left, right, right_transposed_);
  }

  void prepare_product(Planning& plan, const ProductLayout& layout) const {
    plan.input_like_first(1);
    if (!computes_in_float32(plan.input(0, kProductTypes).type()) || is_packed()) return;
    const int64_t copies = layout.batch.element_count() > 1 ? plan.thread_count() : 1;
    plan.set_scratch<float>(
        checked_multiply(copies, kernels::packed_size(kernels::table(), layout.depth, layout.columns)));
  }

  void multiply_floats(const Context& context, const ProductLayout& layout, const Operand& left, float* output,
                       int64_t output_stride, const kernels::AfterSteps& after) const {
    const kernels::KernelTable& table = kernels::table();
    const kernels::RowLevel rows = {layout.rows, left.effective_row_stride()};
    const int64_t count = layout.batch.element_count();
    const auto multiply_one = [&](int64_t index, const Threads& threads, int thread) {
      const float* row = left.tensor.data<float>() + offset_of(index, layout.batch, layout.left_steps) * rows.step;
      float* result = output + index * layout.rows * output_stride;
      const float* right = packed_.data<float>();
      if (!is_packed()) {
        const int64_t offset = offset_of(index, layout.batch, layout.right_steps) * layout.depth * layout.columns;
        const kernels::MatrixSource given =
            source(context.input(1).data<float>() + offset, layout.depth, layout.columns);
        // A product with after-steps has packed weights, unless they are empty.
        if (layout.rows == 1 && layout.depth > 0 && kernels::can_multiply_unpacked(table, given))
          return kernels::multiply_unpacked(table, threads, row, given, result);
        float* scratch = context.scratch<float>() + thread * kernels::packed_size(table, layout.depth, layout.columns);
        kernels::pack(table, threads, given, scratch);
        right = scratch;
      }
      kernels::multiply(table, threads,
                        {.left = row,
                         .rows = {&rows, 1},
                         .segment_depth = layout.depth,
                         .packed_right = right,
                         .columns = layout.columns,
                         .output = result,
                         .output_stride = output_stride,
                         .after = after});
    };
    kernels::share_products(context.threads(), count, layout.rows * layout.depth * layout.columns, multiply_one);
  }

  void multiply(const Context& context, const ProductLayout& layout, const Operand& left) const {
    Tensor& output = context.output(0);
    if (output.type() == ElementType::Float32) {
      return multiply_floats(context, layout, left, output.data<float>(), layout.columns, {});
    }
    dispatch<double, int32_t, int64_t, uint64_t>(output.type(), [&]<class T>() {
      const int64_t all_rows = output.size() / layout.columns;
      context.threads().for_ranges(all_rows, layout.depth * layout.columns, [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          const int64_t index = row / layout.rows;
          const T* a = left.tensor.data<T>() +
                       (offset_of(index, layout.batch, layout.left_steps) + row % layout.rows) * layout.depth;
          const T* b = context.input(1).data<T>() +
                       offset_of(index, layout.batch, layout.right_steps) * layout.depth * layout.columns;
          plain_product<T>({a, 0, 1},
                           right_transposed_ ? MatrixView<T>{b, 1, layout.depth} : MatrixView<T>{b, layout.columns, 1},
                           1, layout.depth, layout.columns, output.data<T>() + row * layout.columns);
        }
      });
    });
  }

 private:
  bool is_packed() const { return packed_.type() != ElementType::Undefined; }

  kernels::MatrixSource source(const void* data, int64_t depth, int64_t columns) const {
    return {data, depth, columns, right_transposed_ ? depth : columns, right_transposed_};
  }

  bool right_transposed_;
  Tensor packed_;
};

class MatMul final : public ProductOperator {
 public:
  MatMul() : ProductOperator(false) {}

  void prepare(Planning& plan) const override {
    const ProductLayout layout = layout_of(plan.input(0).shape(), plan.input(1).shape());
    prepare_product(plan, layout);
    plan.set_output(0, plan.input(0).type(), layout.result);
  }

  void run(Context& context) const override {
    multiply(context, layout_of(context.input(0).shape(), context.input(1).shape()), context.input_operand(0));
  }
};

// A product with a constant float32 matrix, and its after-steps. The bias is a constant vector of the right size.
class FusedMatMul final : public ProductOperator {
 public:
  explicit FusedMatMul(const Node& node) : ProductOperator(node.attributes.flag("transB", false)), steps_(node) {}

  void prepare(Planning& plan) const override {
    const ProductLayout layout = layout_of(plan.input(0).shape(), plan.input(1).shape());
    prepare_product(plan, layout);
    FusedSteps::prepare(plan, layout.result, kernels::writes_outputs_once(kernels::table(), layout.depth));
  }

  void run(Context& context) const override {
    const ProductLayout layout = layout_of(context.input(0).shape(), context.input(1).shape());
    steps_.run(context, layout.result, [&](float* output, int64_t stride, const kernels::AfterSteps& after) {
      multiply_floats(context, layout, context.input_operand(0), output, stride, after);
    });
  }

 private:
  FusedSteps steps_;
};

class Gemm final : public ProductOperator {
 public:
  explicit Gemm(const Node& node)
      : ProductOperator(node.attributes.flag("transB", false)),
        left_transposed_(node.attributes.flag("transA", false)),
        any_left_rank_(node.opset >= 29),
        alpha_(node.attributes.real("alpha", 1)),
        beta_(node.attributes.real("beta", 1)) {}

  void prepare(Planning& plan) const override {
    if (!any_left_rank_) require_rank(plan.input(0), "A", 2);
    require_rank(plan.input(1), "B", 2);
    const ProductLayout layout = layout_of(permuted(plan.input(0).shape(), left_order(plan)), plan.input(1).shape());
    prepare_product(plan, layout);
    if (plan.has_input(2) && beta_ != 0) require_broadcasts_to(plan.input_like_first(2), "C", layout.result);
    plan.set_output(0, plan.input(0).type(), layout.result);
  }

  void run(Context& context) const override {
    Operand left = context.input_operand(0);
    if (left_transposed_) {
      left.tensor = Tensor(left.tensor.type(), permuted(left.tensor.shape(), left_order(context)));
      copy_transposed(context.threads(), context.input(0), left_order(context), left.tensor);
    }
    multiply(context, layout_of(left.tensor.shape(), context.input(1).shape()), left);

    Tensor& output = context.output(0);
    const bool adds = context.has_input(2) && beta_ != 0;
    if (!adds && alpha_ == 1) return;
    const Tensor& addend = adds ? context.input(2) : output;
    const StridedLoop loop(
        output.shape(),
        {strides_of(output.shape()), broadcast_strides(addend.shape(), output.rank()), strides_of(output.shape())});
    dispatch_number(output.type(), [&]<class T>() {
      map_pairs(context.threads(), loop, output.data<T>(), addend.data<T>(), output.data<T>(),
                [&](T product, T c) { return scaled_sum(product, adds ? c : T{0}); });
    });
  }

 private:
  Shape left_order(const Operands& operands) const {
    Shape order = identity_permutation(operands.input(0).rank());
    if (left_transposed_ && order.rank() > 1) std::swap(order[order.rank() - 2], order.back());
    return order;
  }

  // Whole factors keep integers exact.
  template <class T>
  T scaled_sum(T product, T c) const {
    if (std::is_integral_v<T> && (alpha_ != std::trunc(alpha_) || beta_ != std::trunc(beta_))) {
      return convert_number<T>(alpha_ * static_cast<double>(product) + beta_ * static_cast<double>(c));
    }
    using Factor = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
    return wrapping_add(wrapping_multiply(static_cast<T>(convert_number<Factor>(alpha_)), product),
                        wrapping_multiply(static_cast<T>(convert_number<Factor>(beta_)), c));
  }

  bool left_transposed_;
  bool any_left_rank_;
  float alpha_;
  float beta_;
};

}  // namespace

void register_matmul(Registry& registry) {
  registry.add<MatMul>("MatMul").inputs(2).keeps_type().widens(kNarrowNumbers);
  registry.add<Gemm>("Gemm")
      .inputs(2, 3)
      .keeps_type()
      .widens(kNarrowNumbers)
      .upgrade([](Graph&, Node& node) { node.attributes.erase("broadcast"); })
      .attributes({"alpha", "beta", "transA", "transB"})
      .attributes_before(7, {"broadcast"});
  registry.add<FusedMatMul>("loadstone.MatMul").inputs(2, 4).strided_inputs({0, kResidualInput}).strided_outputs();
}

}  // namespace loadstone
