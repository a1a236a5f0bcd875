// Operators that the standard tried and dropped, and those that ONNX Runtime had before the standard did.
#include <array>

#include "base/arithmetic.h"
#include "ops/expansion.h"
#include "ops/families.h"

namespace loadstone {
namespace {

Variable* times(Expansion& e, Variable* value, float factor) { return e("Mul", {value, e.like(factor, value)}); }

void expand_affine(Expansion& e) {
  Variable* scaled = times(e, e.input(0), e.attributes().real("alpha", 1));
  e.give(e("Add", {scaled, e.like(e.attributes().real("beta", 0), scaled)}));
}

void expand_image_scaler(Expansion& e) {
  const std::vector<float> bias = e.attributes().reals("bias");
  Variable* scaled = times(e, e.input(0), e.attributes().real("scale", 1));
  if (bias.empty()) return e.give(scaled);
  e.give(e("Add", {scaled, e("CastLike", {e.constant(Tensor::of({std::ssize(bias), 1, 1}, bias)), scaled})}));
}

// alpha * f(beta * x)
void expand_stretched(Expansion& e) {
  Variable* inner = times(e, e.input(0), e.attributes().get<float>("beta"));
  e.give(times(e, e(e.node().is("ScaledTanh") ? "Tanh" : "Softplus", {inner}), e.attributes().get<float>("alpha")));
}

// The border is left, top, right and bottom. "scale" is the result's height and width, in place of the last two.
void expand_crop(Expansion& e) {
  const Shape border = e.attributes().get<Shape>("border");
  const Shape size = e.attributes().integers("scale");
  const auto is_negative = [](int64_t value) { return value < 0; };
  if (border.rank() != 4 || std::ranges::any_of(border, is_negative))
    fail_graph("the border is {}, but must be four sizes.", border);
  if (size.empty()) {
    Variable* pads = e.integers({-border[1], -border[0], -border[3], -border[2]});
    return e.become("Pad", {e.input(0), pads, nullptr, e.integers({2, 3})}, {});
  }
  if (size.rank() != 2 || std::ranges::any_of(size, is_negative))
    fail_graph("the scale is {}, but must be a height and a width.", size);
  // Unlike Slice, Gather refuses a window that leaves the image.
  Variable* image = e.input(0);
  for (const int64_t axis : {0, 1}) {
    const int64_t first = border[1 - axis];
    Variable* kept = e("Range", {e.integer(first), e.integer(checked_add(first, size[axis])), e.integer(1)});
    image = e("Gather", {image, kept}, {{"axis", 2 + axis}});
  }
  e.give(image);
}

Variable* as_vector(Expansion& e, Variable* integers) {
  return e("Reshape", {e.cast(integers, ElementType::Int64), e.integers({-1})});
}

// Padding a transposed convolution takes that much off its result.
void expand_conv_transpose_with_dynamic_pads(Expansion& e) {
  Variable* whole = e("ConvTranspose", {e.input(0), e.input(1), e.input(3)}, e.attributes());
  if (e.input(2) == nullptr || e.attributes().get_or<std::string>("auto_pad", "NOTSET") != "NOTSET")
    return e.give(whole);
  Variable* axes = e("Range", {e.integer(2), e("Size", {e("Shape", {whole})}), e.integer(1)});
  e.give(e("Pad", {whole, e("Neg", {e.input(2)}), nullptr, axes}));
}

// The mask is 0 on the padding at the end of each line.
void expand_max_pool_with_mask(Expansion& e) {
  Variable* lowest = e.like(std::numeric_limits<float>::lowest(), e.input(0));
  e.give(e("MaxPool", {e("Where", {e.cast(e.input(1), ElementType::Bool), e.input(0), lowest})}, e.attributes()));
}

// Each row has a word's characters, and then zeros. Its embedding is the greatest response of each filter.
void expand_word_conv_embedding(Expansion& e) {
  enum Input { kWords, kFilters, kBias, kCharacters };
  Variable* characters = e.unsqueeze(e("Gather", {e.input(kCharacters), e.input(kWords)}), {1});
  Variable* responses = e("Tanh", {e("Conv", {characters, e.input(kFilters), e.input(kBias)})});
  Variable* is_character = e("Greater", {e.input(kWords), e.like(0, e.input(kWords))});
  Variable* lengths = e("ReduceSum", {e.cast(is_character, ElementType::Int64), e.integers({1})});
  Variable* last = e("Max", {e("Sub", {lengths, e.size_of(e.input(kFilters), 2)}), e.integer(0)});
  Variable* places = e.count_to(e.size_of(responses, 2));
  Variable* is_inside = e.unsqueeze(e("LessOrEqual", {places, last}), {1, 3});
  Variable* best = e("ReduceMax", {e("Where", {is_inside, responses, e.like(-1, responses)}), e.integers({2, 3})},
                     {{"keepdims", 0}});
  e.give(e("Where", {e("Gather", {is_character, e.integers({0})}, {{"axis", 1}}), best, e.like(0, best)}));
}

void expand_to_namesake(Expansion& e) { e.become(e.node().op_type, e.node().inputs, e.attributes()); }

void expand_grid_sample(Expansion& e) {
  Attributes attributes = e.attributes();
  const auto mode = attributes.choice<size_t>("mode", {"bilinear", "nearest", "bicubic"});
  attributes.set("mode", std::array{"linear", "nearest", "cubic"}[mode]);
  e.become("GridSample", e.node().inputs, attributes);
}

void expand_to_input(Expansion& e) { e.give(e.input(0)); }

void expand_range(Expansion& e) {
  e.give(e("Range", {e.input(0), e.input(1), e.input(2) != nullptr ? e.input(2) : e.like(1, e.input(0))}));
}

void expand_unique(Expansion& e) {
  const std::vector<Variable*> results = e.several(4, "Unique", {e.input(0)}, {{"sorted", 0}});
  e.give(results[0]);
  e.give(1, results[2]);
  e.give(2, results[3]);
}

void expand_product_of_shorts(Expansion& e) {
  e.give(e("MatMul", {e.cast(e.input(0), ElementType::Int32), e.cast(e.input(1), ElementType::Int32)}));
}

}  // namespace

void register_early_forms(Registry& registry) {
  registry.expand("Affine", expand_affine).attributes({"alpha", "beta"});
  registry.expand("Crop", expand_crop).attributes({"border", "scale"});
  registry.expand("DynamicSlice", [](Expansion& e) { e.become("Slice", e.node().inputs, {}); }).inputs(3, 4);
  registry.expand("ImageScaler", expand_image_scaler).attributes({"bias", "scale"});
  registry.expand("MemcpyFromHost", expand_to_input);
  registry.expand("MemcpyToHost", expand_to_input);
  registry.expand("ParametricSoftplus", expand_stretched).attributes({"alpha", "beta"});
  registry.expand("Scale", [](Expansion& e) { e.give(times(e, e.input(0), e.attributes().real("scale", 1))); })
      .attributes({"scale"});
  registry.expand("ScaledTanh", expand_stretched).attributes({"alpha", "beta"});

  registry.expand("com.microsoft.ConvTransposeWithDynamicPads", expand_conv_transpose_with_dynamic_pads)
      .inputs(2, 4)
      .attributes({"auto_pad", "dilations", "group", "kernel_shape", "output_padding", "strides"});
  registry
      .expand("com.microsoft.ExpandDims",
              [](Expansion& e) { e.give(e("Unsqueeze", {e.input(0), as_vector(e, e.input(1))})); })
      .inputs(2);
  registry.expand("com.microsoft.GatherND", expand_to_namesake).inputs(2);
  registry.expand("com.microsoft.GridSample", expand_grid_sample)
      .inputs(2)
      .attributes({"align_corners", "mode", "padding_mode"});
  registry.expand("com.microsoft.MatMulInteger16", expand_product_of_shorts).inputs(2);
  registry.expand("com.microsoft.MaxpoolWithMask", expand_max_pool_with_mask)
      .inputs(2)
      .attributes({"auto_pad", "kernel_shape", "pads", "storage_order", "strides"});
  registry
      .expand("com.microsoft.Pad",
              [](Expansion& e) { e.become("Pad", {e.input(0), as_vector(e, e.input(1)), e.input(2)}, e.attributes()); })
      .inputs(2, 3)
      .attributes({"mode"});
  registry.expand("com.microsoft.Range", expand_range).inputs(2, 3);
  registry.expand("com.microsoft.SampleOp", expand_to_input);
  registry.expand("com.microsoft.Trilu", expand_to_namesake).inputs(1, 2).attributes({"upper"});
  registry.expand("com.microsoft.Unique", expand_unique).outputs(1, 3);
  registry.expand("com.microsoft.WordConvEmbedding", expand_word_conv_embedding)
      .inputs(4)
      .attributes({"char_embedding_size", "conv_window_size", "embedding_size"});
}

}  // namespace loadstone
