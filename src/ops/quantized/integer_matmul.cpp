// The product of 8-bit matrices, and the operators that are spellings of it.
#include "kernels/dispatch.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/nn/empty_operands.h"
#include "ops/quantized/integer_attributes.h"
#include "ops/scratch.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

class IntegerMatMul final : public OperatorWith<IntegerMatMulAttributes> {
 public:
  explicit IntegerMatMul(const Node& node) : OperatorWith(node) {}

  void pack(Packing& packing) override {
    const Constant* weight = packing.constant(kRightFactor);
    if (!is_worth_packing(weight) || !kBytes.has(weight->type()) || weight->shape().rank() != 2) return;
    const kernels::IntegerLayout right = {1, weight->shape()[attributes_.right_transposed ? 1 : 0],
                                          weight->shape()[attributes_.right_transposed ? 0 : 1]};
    packed_ = packing.take(kRightFactor, attributes_.right_transposed ? "transposed bytes" : "bytes", [&] {
      Tensor packed(ElementType::Uint8, {kernels::packed_bytes(kernels::integer_table(), right)});
      pack_matrix(packing.threads(), right, weight->type(), weight->bytes(), packed.data());
      return packed;
    });
  }

  void prepare(Planning& plan) const override {
    if (attributes_.right_transposed) require_rank(plan.input(kRightFactor), "B", 2);
    const ProductLayout layout = attributes_.layout_of(plan);
    FusedIntegerEpilogue::prepare(plan, layout.columns, layout.result);
    for (const int input : {kLeftZeroPoint, kRightZeroPoint, kLeftScale, kRightScale}) {
      if (plan.has_input(input) && plan.input(input).size() != 1) {
        const Tensor oriented(plan.input(input).type(),
                              IntegerMatMulAttributes::oriented(plan.input(input).shape(), input), {});
        require_broadcasts_to(oriented, "a scale or zero point",
                              IntegerMatMulAttributes::parameter_shape(layout, input));
      }
    }
    Scratch scratch;
    buffers_of(plan, layout, scratch, plan.thread_count());
    scratch.reserve_in(plan);
  }

  void run(Context& context) const override {
    const ProductLayout layout = attributes_.layout_of(context);
    const kernels::IntegerLayout right = {1, layout.depth, layout.columns};
    Scratch scratch(context);
    const Buffers buffers = buffers_of(context, layout, scratch, context.threads().count());
    const uint8_t* left = unsigned_left(context, buffers.left);
    const IntegerParameters parameters = parameters_of(context, layout);
    // Rows with parameters of their own are each a product.
    const int64_t rows_at_once =
        parameters.left_zero_points.size() > 1 || parameters.left_scales.size() > 1 ? 1 : layout.rows;

    const auto multiply_one = [&](int64_t index, const Threads& threads, int thread) {
      const std::byte* packed = packed_.data();
      if (!is_packed()) {
        std::byte* own = buffers.packed + thread * kernels::packed_bytes(kernels::integer_table(), right);
        const Tensor& given = context.input(kRightFactor);
        pack_matrix(threads, right, given.type(),
                    given.data() + offset_of(index, layout.batch, layout.right_steps) * layout.depth * layout.columns,
                    own);
        packed = own;
      }
      const kernels::RowLevel level = {rows_at_once, layout.depth};
      const int64_t segment = 0;
      for (int64_t row = 0; row < layout.rows; row += rows_at_once) {
        const int64_t number = index * layout.rows + row;
        kernels::multiply(
            kernels::integer_table(), threads,
            {.left = left + (offset_of(index, layout.batch, layout.left_steps) + row) * layout.depth,
             .rows = {&level, 1},
             .segments = &segment,
             .layout = right,
             .packed_right = packed,
             .output = context.output(0).data() + number * layout.columns * bits_of(context.output(0).type()) / 8,
             .output_stride = layout.columns,
             .epilogue = attributes_.epilogue.epilogue(
                 context, parameters, {right, packed, number, index * layout.columns},
                 buffers.steps + thread * FusedIntegerEpilogue::memory_size(layout.columns))});
      }
    };
    kernels::share_products(context.threads(), layout.batch.element_count(),
                            layout.rows * layout.depth * layout.columns, multiply_one);
  }

 private:
  struct Buffers {
    uint8_t* left;
    std::byte* packed;
    int32_t* steps;
  };

  bool is_packed() const { return packed_.type() != ElementType::Undefined; }

  void pack_matrix(const Threads& threads, const kernels::IntegerLayout& right, ElementType type, const void* bytes,
                   std::byte* packed) const {
    kernels::pack(kernels::integer_table(), threads, right,
                  {bytes, type == ElementType::Int8, attributes_.right_transposed ? 1 : right.columns,
                   attributes_.right_transposed ? right.segment_depth : 1},
                  packed);
  }

  static bool copies_left(const Tensor& left) {
    return left.type() == ElementType::Int8 || left.shape().back() % 4 != 0;
  }

  static const uint8_t* unsigned_left(const Context& context, uint8_t* copy) {
    const Tensor& left = context.input(kLeftFactor);
    if (!copies_left(left)) return left.data<uint8_t>();
    if (left.type() == ElementType::Int8) {
      flip_signs(context.threads(), left.data<uint8_t>(), copy, left.size());
    } else {
      std::copy_n(left.data<uint8_t>(), left.size(), copy);
    }
    return copy;
  }

  Buffers buffers_of(const Operands& operands, const ProductLayout& layout, Scratch& scratch, int thread_count) const {
    const Tensor& left = operands.input(kLeftFactor);
    const int64_t copies = layout.batch.element_count() > 1 ? thread_count : 1;
    const int64_t packed =
        is_packed() ? 0 : kernels::packed_bytes(kernels::integer_table(), {1, layout.depth, layout.columns});
    return {scratch.take<uint8_t>(copies_left(left) ? left.size() + kernels::kIntegerOverread : 0),
            scratch.take<std::byte>(checked_multiply(copies, packed)),
            scratch.take<int32_t>(checked_multiply(copies, FusedIntegerEpilogue::memory_size(layout.columns)))};
  }

  static IntegerParameters parameters_of(const Context& context, const ProductLayout& layout) {
    IntegerParameters parameters(context);
    const auto spread = [&](Tensor& parameter, int input) {
      if (parameter.rank() < 2 || parameter.size() <= 1) return;
      Tensor whole(parameter.type(), IntegerMatMulAttributes::parameter_shape(layout, input));
      copy_broadcast(context.threads(), parameter, whole);
      parameter = whole;
    };
    spread(parameters.left_zero_points, kLeftZeroPoint);
    spread(parameters.left_scales, kLeftScale);
    spread(parameters.right_zero_points, kRightZeroPoint);
    spread(parameters.right_scales, kRightScale);
    return parameters;
  }

  Tensor packed_;
};

constexpr std::string_view kIntegerMatMul = "loadstone.IntegerMatMul";

void expand_qlinear_matmul(Expansion& e) {
  const auto is_float = [&](size_t zero_point) { return kByteFloats.has(e.input(zero_point)->type()); };
  if (!is_float(2) && !is_float(5) && !is_float(7)) {
    return e.become(
        kIntegerMatMul,
        {e.input(0), e.input(3), e.input(2), e.input(5), e.input(1), e.input(4), nullptr, e.input(6), e.input(7)}, {});
  }
  const auto real = [&](size_t first, int64_t axis) {
    return e("DequantizeLinear", {e.input(first), e.input(first + 1), e.input(first + 2)}, {{"axis", axis}});
  };
  e.give(e("QuantizeLinear", {e("MatMul", {real(0, -2), real(3, -1)}), e.input(6), e.input(7)}));
}

void expand_dynamic_matmul(Expansion& e) {
  const std::vector<Variable*> left = e.several(3, "DynamicQuantizeLinear", {e.input(0)}, {});
  e.become(kIntegerMatMul, {left[0], e.input(1), left[2], e.input(3), left[1], e.input(2), e.input(4)}, {});
}

void expand_quantized_gemm(Expansion& e) {
  Variable* left = e.attributes().flag("transA", false) ? e("Transpose", {e.input(0)}) : e.input(0);
  std::vector<Variable*> inputs = {left,       e.input(3), e.input(2), e.input(5), e.input(1),
                                   e.input(4), e.input(6), e.input(7), e.input(8)};
  if (e.input(6) == nullptr || e.input(6)->rank() == 1)
    return e.become(kIntegerMatMul, inputs, e.attributes({"alpha", "transB"}));
  // A bias that may differ by row.
  inputs.resize(kLeftScale);
  Variable* sums =
      e.cast(e("Add", {e(kIntegerMatMul, inputs, e.attributes({"transB"})), e.input(6)}), ElementType::Float32);
  Variable* real =
      e("Mul", {sums, e("Mul", {e("Mul", {e.input(1), e.like(e.attributes().real("alpha", 1), sums)}), e.input(4)})});
  e.give(e.input(7) != nullptr ? e("QuantizeLinear", {real, e.input(7), e.input(8)}) : real);
}

}  // namespace

void register_integer_matmul(Registry& registry) {
  registry.add<IntegerMatMul>(kIntegerMatMul).inputs(2, kIntegerInputCount).widens(kHalves);
  registry.expand("MatMulInteger", [](Expansion& e) { e.become(kIntegerMatMul, e.node().inputs, {}); })
      .since(10)
      .inputs(2, 4);
  registry.expand("QLinearMatMul", expand_qlinear_matmul).since(10).inputs(8);
  registry.expand("com.microsoft.DynamicQuantizeMatMul", expand_dynamic_matmul).inputs(3, 5);
  registry.expand("com.microsoft.QGemm", expand_quantized_gemm).inputs(6, 9).attributes({"alpha", "transA", "transB"});
  registry
      .expand("com.microsoft.MatMulIntegerToFloat",
              [](Expansion& e) {
                e.become(kIntegerMatMul,
                         {e.input(0), e.input(1), e.input(4), e.input(5), e.input(2), e.input(3), e.input(6)}, {});
              })
      .inputs(4, 7);
}

}  // namespace loadstone
