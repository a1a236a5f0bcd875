#include "gpu/known_cases.h"

#include <cmath>
#include <numeric>

#include "base/format.h"

namespace loadstone::gpu {
namespace {

// Between -1 and 1, with no short period.
Tensor sample_floats(const Shape& shape) {
  Tensor tensor(ElementType::Float32, shape);
  auto state = static_cast<uint32_t>(tensor.size());
  for (float& element : tensor.elements<float>()) {
    state = state * 1664525 + 1013904223;
    element = static_cast<float>(state >> 16) / 32768 - 1;
  }
  return tensor;
}

Tensor sample_bytes(const Shape& shape) {
  Tensor tensor = sample_floats(shape);
  for (float& element : tensor.elements<float>()) element *= 127;
  return tensor.cast(ElementType::Int8);
}

Tensor sample_integers(const Shape& shape, const std::vector<int64_t>& elements) { return Tensor::of(shape, elements); }

// Multiples of size / 128, which every type of float holds.
Tensor sample_steps(const Shape& shape, float size) {
  Tensor tensor = sample_floats(shape);
  for (float& element : tensor.elements<float>()) element = std::round(element * 128) / 128 * size;
  return tensor;
}

// A matrix unit that flushes denormals would lose most of the left.
KnownCase product_with_denormals(int64_t rows, int exponent) {
  return {
      "MatMul",
      {sample_steps({rows, 200}, std::ldexp(1.0F, exponent)), sample_steps({200, 67}, std::ldexp(1.0F, -exponent))}};
}

// The weights are among float16's denormals, and are exact there.
KnownCase code_product(int64_t rows) {
  Tensor scales = sample_steps({67, 6}, 128);
  for (float& scale : scales.elements<float>()) scale = std::ldexp(scale, -24);
  const auto codes = [](const Shape& shape) { return sample_bytes(shape).cast(ElementType::Uint8); };
  return {"com.microsoft.MatMulNBits",
          {sample_steps({rows, 192}, 8192), codes({67, 6, 16}), scales, codes({67, 3})},
          {{"K", int64_t{192}}, {"N", int64_t{67}}, {"block_size", int64_t{32}}}};
}

KnownCase every_half() {
  Tensor halves(ElementType::Float16, {1 << 16});
  std::iota(halves.data<uint16_t>(), halves.data<uint16_t>() + halves.size(), uint16_t{0});
  return {"Cast", {halves}, {{"to", static_cast<int64_t>(ElementType::Float32)}}, 1, 0};
}

}  // namespace

// The sizes are odd, and take more than one tile or workgroup.
KnownCase known_case_of(std::string_view name) {
  const auto x = sample_floats;
  if (name == "map") return {"Div", {x({23, 31}), Tensor::of<float>({1}, {0.3F})}};
  if (name == "reduce") return {"ReduceSum", {x({5, 67, 3}), sample_integers({1}, {1})}};
  if (name == "rows") return {"Softmax", {x({7, 131})}};
  if (name == "gather") return {"Gather", {x({5, 47}), sample_integers({3}, {4, -5, 2})}};
  if (name == "resample") {
    return {"Resize", {x({7, 9}), {}, {}, sample_integers({2}, {11, 20})}, {{"mode", std::string("linear")}}};
  }
  if (name == "row_product") return {"MatMul", {x({2, 71}), x({71, 19})}};
  if (name == "tiled_product") return {"MatMul", {x({37, 35}), x({35, 67})}};
  if (name == "window") return {"AveragePool", {x({1, 3, 9, 11})}, {{"kernel_shape", Shape{3, 2}}}};
  if (name == "query_attention") return {"Attention", {x({1, 2, 1, 12}), x({1, 2, 131, 12}), x({1, 2, 131, 9})}};
  if (name == "tiled_attention") return {"Attention", {x({1, 1, 35, 12}), x({1, 1, 37, 12}), x({1, 1, 37, 9})}};
  if (name == "rotary")
    return {"RotaryEmbedding", {x({1, 9, 2, 8}), x({5, 4}), x({5, 4}), sample_integers({1, 2}, {3, 1})}};
  if (name == "integer_map")
    return {"Div", {sample_integers({3}, {-7, 9'000'000'000'000, 5}), sample_integers({3}, {2, -70'000'000'001, 3})}};
  if (name == "exact_reduce") return {"ArgMax", {x({131, 7})}};
  if (name == "locate") return {"GatherND", {x({5, 7, 3}), sample_integers({2, 2}, {4, -2, 1, 3})}};
  if (name == "scatter") return {"ScatterND", {x({5, 47}), sample_integers({3, 1}, {4, -2, 4}), x({3, 47})}};
  if (name == "merge") return {"TopK", {x({3, 67}), sample_integers({1}, {5})}, {}, 2};
  if (name == "scan") return {"CumSum", {x({9, 31}), sample_integers({}, {0})}};
  if (name == "grid_sample") return {"GridSample", {x({1, 3, 5, 7}), x({1, 7, 9, 2})}};
  if (name == "recurrent") return {"LSTM", {x({3, 2, 5}), x({1, 140, 5}), x({1, 140, 35})}};
  if (name == "integer_product") return {"loadstone.IntegerMatMul", {sample_bytes({67, 19}), sample_bytes({19, 35})}};
  if (name == "sum_parts") return {"MatMul", {x({9, 523}), sample_steps({523, 19}, 0.125F)}};
  if (name == "row_product for codes") return code_product(2);
  if (name == "tiled_product for codes") return code_product(37);
  if (name == "rows for norms") {
    return {"loadstone.AddNorm", {x({7, 132}), x({132}), x({132}), x({7, 132})}, {{"centred", int64_t{1}}}};
  }
  if (name == "norm_factors")
    return {"loadstone.NormFactors", {x({2, 37, 9}), x({9}), x({9})}, {{"num_groups", int64_t{3}}}, 3};
  if (name == "map for float16") return every_half();
  if (name == "matrix_product for float16") return product_with_denormals(67, -15);
  if (name == "matrix_row_product for float16") return product_with_denormals(3, -15);
  if (name == "matrix_product for codes") return code_product(67);
  if (name == "matrix_row_product for codes") return code_product(3);
  if (name == "matrix_product for bfloat16") {
    KnownCase known = product_with_denormals(67, -125);
    known.inputs[1] = known.inputs[1].cast(ElementType::Bfloat16);
    return known;
  }
  if (name == "matrix_product for TF32") return {"MatMul", {sample_steps({67, 36}, 1), sample_steps({36, 68}, 1)}};
  // One TF32 product would be off by ten times as much.
  if (name == "matrix_product for float32") return {"MatMul", {x({67, 36}), x({36, 68})}, {}, 1, 1e-5};
  if (name == "matrix_integer_product")
    return {"loadstone.IntegerMatMul", {sample_bytes({131, 80}), sample_bytes({80, 67})}, {}, 1, 0};
  if (name == "matrix_attention") {
    const Tensor keys = sample_steps({1, 1, 75, 24}, 2);
    return {"Attention", {sample_steps({1, 1, 67, 24}, 2), keys, sample_steps({1, 1, 75, 40}, 1)}, {}, 1, 5e-4};
  }
  if (name == "append") {
    const Tensor recent = x({1, 1, 8});
    const Tensor past = x({1, 1, 19, 8});
    return {"com.microsoft.GroupQueryAttention",
            {recent, recent, recent, past, past, Tensor::of<int32_t>({1}, {19}), Tensor::of<int32_t>({}, {20})},
            {{"num_heads", int64_t{1}}, {"kv_num_heads", int64_t{1}}},
            3};
  }
  fail(ErrorCode::Fail, "the shader {} has no known case.", name);
}

std::string_view name_of_case_for(Path path) {
  switch (path) {
    case kHalfProducts: return "matrix_product for float16";
    case kHalfCodeProducts: return "matrix_product for codes";
    case kHalfRowProducts: return "matrix_row_product for float16";
    case kHalfCodeRowProducts: return "matrix_row_product for codes";
    case kHalfAttention: return "matrix_attention";
    case kBfloatProducts: return "matrix_product for bfloat16";
    case kTf32Products: return "matrix_product for TF32";
    case kSplitProducts: return "matrix_product for float32";
    case kByteProducts: return "matrix_integer_product";
    default: return "map for float16";
  }
}

}  // namespace loadstone::gpu
