#include "base/arithmetic.h"
#include "base/convert.h"
#include "kernels/bfloat16_product.h"
#include "kernels/dispatch.h"
#include "kernels/matrix_product.h"
#include "kernels/packing.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/families.h"
#include "ops/nn/attributes.h"
#include "ops/nn/empty_operands.h"
#include "ops/nn/fused_epilogue.h"
#include "ops/nn/plain_product.h"
#include "ops/nn/product_layout.h"
#include "ops/nn/product_precision.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

constexpr TypeSet kProductTypes = kFloats | kIndexTypes | TypeSet{ElementType::Uint32, ElementType::Uint64};

// What MatMul and Gemm share: NumPy's matmul, with input 1 packed at load if it is a constant matrix.
class ProductOperator : public OperatorWith<ProductAttributes> {
 public:
  void pack(Packing& packing) final {
    const Constant* narrow = packing.narrow_weight(1);
    const Constant* weight = narrow != nullptr ? narrow : packing.weight(1);
    if (!is_worth_packing(weight) || weight->shape().rank() != 2) return;
    const int64_t depth = weight->shape()[attributes_.right_transposed ? 1 : 0];
    const int64_t columns = weight->shape()[attributes_.right_transposed ? 0 : 1];
    if (kernels::is_packed_by_columns(kernels::table(), depth, columns)) {
      weight = packing.weight(1);
    } else if (pack_bfloat16(packing, depth, columns)) {
      return;
    }
    if (weight == nullptr) return;
    packed_ = packing.take(1, attributes_.right_transposed ? "transposed matrix" : "matrix", [&] {
      Tensor packed(weight->type(), {kernels::packed_size(kernels::table(), depth, columns)});
      kernels::MatrixSource matrix = source(weight->bytes(), depth, columns);
      matrix.format = format_of(weight->type());
      kernels::pack(kernels::table(), packing.threads(), matrix, packed.data(),
                    [&](size_t bytes) { weight->drop_file_pages(bytes); });
      return packed;
    });
  }

 protected:
  explicit ProductOperator(const Node& node) : OperatorWith(node), precision_(product_precision_of(node)) {}

  bool writes_outputs_once(int64_t depth) const {
    return is_bfloat16() || kernels::writes_outputs_once(kernels::table(), depth, format_of(packed_.type()));
  }

  ProductLayout layout_of(const Shape& left, const Shape& right) const {
    return ProductLayout::of(left, right, attributes_.right_transposed);
  }

  void prepare_product(Planning& plan, const ProductLayout& layout) const {
    plan.input_like_first(1);
    if (!computes_in_float32(plan.input(0, kProductTypes).type()) || is_packed()) return;
    const int64_t copies = layout.batch.element_count() > 1 ? plan.thread_count() : 1;
    plan.set_scratch<float>(
        checked_multiply(copies, kernels::packed_size(kernels::table(), layout.depth, layout.columns)));
  }

  void multiply_floats(const Context& context, const ProductLayout& layout, const Operand& left, float* output,
                       int64_t output_stride, const kernels::Epilogue& epilogue) const {
    const kernels::KernelTable& table = kernels::table();
    const kernels::RowLevel rows = {layout.rows, left.effective_row_stride()};
    const int64_t count = layout.batch.element_count();
    const auto multiply_one = [&](int64_t index, const Threads& threads, int thread) {
      const float* row = left.tensor.data<float>() + offset_of(index, layout.batch, layout.left_steps) * rows.step;
      float* result = output + index * layout.rows * output_stride;
      if (is_bfloat16()) {
        return kernels::multiply(
            kernels::integer_table(), threads,
            kernels::Bfloat16Product{row, rows, layout.depth, packed_.data<uint32_t>(), layout.columns, result,
                                     output_stride, epilogue, least_left_});
      }
      kernels::StoredFloats right = {packed_.data(), format_of(packed_.type())};
      if (!is_packed()) {
        const int64_t offset = offset_of(index, layout.batch, layout.right_steps) * layout.depth * layout.columns;
        const kernels::MatrixSource given =
            source(context.input(1).data<float>() + offset, layout.depth, layout.columns);
        // A product with an epilogue has packed weights, unless they are empty.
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
                         .epilogue = epilogue});
    };
    kernels::share_products(context.threads(), count, layout.rows * layout.depth * layout.columns, multiply_one);
  }

  void multiply(const Context& context, const ProductLayout& layout, const Operand& left) const {
    Tensor& output = context.output(0);
    const bool is_tiny = !is_packed() && layout.rows * layout.depth * layout.columns < kLeastPackedProduct;
    if (output.type() == ElementType::Float32 && !is_tiny) {
      return multiply_floats(context, layout, left, output.data<float>(), layout.columns, {});
    }
    dispatch_number(output.type(), [&]<class T>() {
      const int64_t all_rows = output.size() / layout.columns;
      context.threads().for_ranges(all_rows, layout.depth * layout.columns, [&](int64_t first, int64_t last) {
        for (int64_t row = first, rows = 0; row < last; row += rows) {
          rows = std::min(last - row, layout.rows - row % layout.rows);
          const int64_t index = row / layout.rows;
          const T* a = left.tensor.data<T>() +
                       (offset_of(index, layout.batch, layout.left_steps) + row % layout.rows) * layout.depth;
          const T* b = context.input(1).data<T>() +
                       offset_of(index, layout.batch, layout.right_steps) * layout.depth * layout.columns;
          plain_product<T>(
              {a, layout.depth, 1},
              attributes_.right_transposed ? MatrixView<T>{b, 1, layout.depth} : MatrixView<T>{b, layout.columns, 1},
              rows, layout.depth, layout.columns, output.data<T>() + row * layout.columns);
        }
      });
    });
  }

 private:
  bool is_packed() const { return packed_.type() != ElementType::Undefined; }
  bool is_bfloat16() const { return packed_.type() == ElementType::Uint32; }

  // Returns false if the product stays float32.
  bool pack_bfloat16(Packing& packing, int64_t depth, int64_t columns) {
    const kernels::IntegerTable& table = kernels::integer_table();
    if (precision_ == ProductPrecision::Float32 || !kernels::multiplies_bfloat16(table)) return false;
    const Constant* weight = packing.narrow_weight(1);
    if (weight == nullptr || weight->type() != ElementType::Bfloat16) weight = packing.weight(1);
    if (weight == nullptr) return false;
    if (precision_ == ProductPrecision::Bfloat16OfModel) {
      least_left_ = kernels::least_safe_left(weight->bytes(), weight->size());
      // Above this, ordinary activations would keep taking the slow way.
      if (least_left_ > 0x1p-40F) return false;
    }
    packed_ = packing.take(1, attributes_.right_transposed ? "transposed bfloat16 pairs" : "bfloat16 pairs", [&] {
      Tensor packed(ElementType::Uint32, {kernels::packed_bfloat16_size(table, depth, columns)});
      kernels::MatrixSource matrix = source(weight->bytes(), depth, columns);
      matrix.format = format_of(weight->type());
      kernels::pack_bfloat16(table, packing.threads(), matrix, packed.data<uint32_t>());
      return packed;
    });
    return true;
  }

  kernels::MatrixSource source(const void* data, int64_t depth, int64_t columns) const {
    return {data, depth, columns, attributes_.right_transposed ? depth : columns, attributes_.right_transposed};
  }

  ProductPrecision precision_;
  Tensor packed_;
  float least_left_ = 0;
};

class MatMul final : public ProductOperator {
 public:
  explicit MatMul(const Node& node) : ProductOperator(node) {}

  void prepare(Planning& plan) const override {
    const ProductLayout layout = layout_of(plan.input(0).shape(), plan.input(1).shape());
    prepare_product(plan, layout);
    plan.set_output(0, plan.input(0).type(), layout.result);
  }

  void run(Context& context) const override {
    multiply(context, layout_of(context.input(0).shape(), context.input(1).shape()), context.input_operand(0));
  }
};

// A product with a constant float32 matrix, and its epilogue. The bias is a constant vector of the right size.
class FusedMatMul final : public ProductOperator {
 public:
  explicit FusedMatMul(const Node& node) : ProductOperator(node), epilogue_(attributes_.activation) {}

  void prepare(Planning& plan) const override {
    const ProductLayout layout = layout_of(plan.input(0).shape(), plan.input(1).shape());
    prepare_product(plan, layout);
    FusedEpilogue::prepare(plan, layout.result, writes_outputs_once(layout.depth));
  }

  void run(Context& context) const override {
    const ProductLayout layout = layout_of(context.input(0).shape(), context.input(1).shape());
    epilogue_.run(context, layout.result, [&](float* output, int64_t stride, const kernels::Epilogue& epilogue) {
      multiply_floats(context, layout, context.input_operand(0), output, stride, epilogue);
    });
  }

 private:
  FusedEpilogue epilogue_;
};

class Gemm final : public ProductOperator {
 public:
  explicit Gemm(const Node& node) : ProductOperator(node) {}

  void prepare(Planning& plan) const override {
    if (!attributes_.any_left_rank) require_rank(plan.input(0), "A", 2);
    require_rank(plan.input(1), "B", 2);
    const ProductLayout layout = layout_of(permuted(plan.input(0).shape(), left_order(plan)), plan.input(1).shape());
    prepare_product(plan, layout);
    if (plan.has_input(2) && attributes_.beta != 0) require_broadcasts_to(plan.input_like_first(2), "C", layout.result);
    plan.set_output(0, plan.input(0).type(), layout.result);
  }

  void run(Context& context) const override {
    Operand left = context.input_operand(0);
    if (attributes_.left_transposed) {
      left.tensor = Tensor(left.tensor.type(), permuted(left.tensor.shape(), left_order(context)));
      copy_transposed(context.threads(), context.input(0), left_order(context), left.tensor);
    }
    multiply(context, layout_of(left.tensor.shape(), context.input(1).shape()), left);

    Tensor& output = context.output(0);
    const bool adds = context.has_input(2) && attributes_.beta != 0;
    if (!adds && attributes_.alpha == 1) return;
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
    if (attributes_.left_transposed && order.rank() > 1) std::swap(order[order.rank() - 2], order.back());
    return order;
  }

  // Whole factors keep integers exact.
  template <class T>
  T scaled_sum(T product, T c) const {
    if (std::is_integral_v<T> &&
        (attributes_.alpha != std::trunc(attributes_.alpha) || attributes_.beta != std::trunc(attributes_.beta))) {
      return convert_number<T>(attributes_.alpha * static_cast<double>(product) +
                               attributes_.beta * static_cast<double>(c));
    }
    using Factor = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
    return wrapping_add(wrapping_multiply(static_cast<T>(convert_number<Factor>(attributes_.alpha)), product),
                        wrapping_multiply(static_cast<T>(convert_number<Factor>(attributes_.beta)), c));
  }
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
