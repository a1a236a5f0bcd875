// DequantizePacked and GatherPacked, for the block formats of GGUF files that need no large codebook.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/convert.h"
#include "ops/families.h"
#include "ops/indices.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

// One element of one block. Offsets are in bytes from the block's start.
struct BlockElement {
  const uint8_t* block;
  int index;

  uint32_t word(int offset) const { return static_cast<uint32_t>(block[offset] | block[offset + 1] << 8); }
  float half(int offset) const { return float16_to_float(static_cast<uint16_t>(word(offset))); }
  float signed_byte(int offset) const { return static_cast<int8_t>(block[offset]); }

  // Each run of `width` bytes holds `width` codes in its lowest bits, the next `width` above them, and so on.
  int code(int offset, int bits, int width, int number) const {
    const int layers = 8 / bits;
    return block[offset + number / (width * layers) * width + number % width] >> (number / width % layers * bits) &
           ((1 << bits) - 1);
  }
  int code(int offset, int bits, int width) const { return code(offset, bits, width, index); }
};

float real_of(int code) { return static_cast<float>(code); }

// Q4_K and Q5_K have a scale and a minimum of 6 bits for each 32 elements.
float with_scale_and_minimum(BlockElement e, int code) {
  const int part = e.index / 32;
  const auto six_bits = [&](int which) {
    const uint8_t* bytes = e.block + 4 + 4 * which;
    return real_of(part < 4 ? bytes[part] & 63 : (e.block[8 + part] >> 4 * which & 15) | bytes[part - 4] >> 6 << 4);
  };
  return e.half(0) * six_bits(0) * real_of(code) - e.half(2) * six_bits(1);
}

float non_linear(int code) {
  constexpr std::array<int8_t, 16> kLevels = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return kLevels[code];
}

// Twice the value of a float4e2m1.
float doubled_float4(int code) {
  const int magnitude = (code & 7) < 4 ? code & 7 : (2 + (code & 1)) << ((code & 7) / 2 - 1);
  return real_of(code < 8 ? magnitude : -magnitude);
}

// Five digits of base 3 in each byte, as a fraction of 256.
float decode_ternary(BlockElement e) {
  const int first = e.index < 160 ? 0 : e.index < 240 ? 160 : 240;
  const int width = e.index < 160 ? 32 : e.index < 240 ? 16 : 4;
  auto fraction = e.block[first / 5 + (e.index - first) % width];
  for (int digit = (e.index - first) / width; digit > 0; --digit) fraction = static_cast<uint8_t>(fraction * 3);
  return e.half(52) * real_of((fraction * 3 >> 8) - 1);
}

// The scale is an unsigned float8e4m3.
float decode_nvfp4(BlockElement e) {
  const int scale = e.block[e.index / 16];
  const int exponent = scale >> 3 & 15;
  const float half_scale =
      scale == 127 ? 0 : std::ldexp(real_of((scale & 7) + (exponent > 0 ? 8 : 0)), std::max(exponent, 1) - 11);
  return half_scale * doubled_float4(e.code(4, 4, 8));
}

struct BlockFormat {
  std::string_view name;
  int elements;
  int bytes;
  float (*decode)(BlockElement e);
};

constexpr auto kBlockFormats = std::to_array<BlockFormat>({
    {"gguf:q1_0", 128, 18, [](BlockElement e) { return e.code(2, 1, 1) != 0 ? e.half(0) : -e.half(0); }},
    {"gguf:q2_0", 64, 18, [](BlockElement e) { return e.half(0) * real_of(e.code(2, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](BlockElement e) { return e.half(0) * real_of(e.code(2, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](BlockElement e) { return e.half(0) * real_of(e.code(4, 4, 16)) + e.half(2); }},
    {"gguf:q5_0", 32, 22,
     [](BlockElement e) { return e.half(0) * real_of(e.code(6, 4, 16) + 16 * e.code(2, 1, 1) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](BlockElement e) { return e.half(0) * real_of(e.code(8, 4, 16) + 16 * e.code(4, 1, 1)) + e.half(2); }},
    {"gguf:q8_0", 32, 34, [](BlockElement e) { return e.half(0) * e.signed_byte(2 + e.index); }},
    {"gguf:q8_1", 32, 36, [](BlockElement e) { return e.half(0) * e.signed_byte(4 + e.index); }},
    {"gguf:q2_k", 256, 84,
     [](BlockElement e) {
       const int pair = e.block[e.index / 16];
       return e.half(80) * real_of(pair & 15) * real_of(e.code(16, 2, 32)) - e.half(82) * real_of(pair >> 4);
     }},
    {"gguf:q3_k", 256, 110,
     [](BlockElement e) {
       const int scale = e.code(96, 4, 8, e.index / 16) + 16 * e.code(104, 2, 4, e.index / 16) - 32;
       return e.half(108) * real_of(scale) * real_of(e.code(32, 2, 32) + 4 * e.code(0, 1, 32) - 4);
     }},
    {"gguf:q4_k", 256, 144, [](BlockElement e) { return with_scale_and_minimum(e, e.code(16, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](BlockElement e) { return with_scale_and_minimum(e, e.code(48, 4, 32) + 16 * e.code(16, 1, 32)); }},
    {"gguf:q6_k", 256, 210,
     [](BlockElement e) {
       return e.half(208) * e.signed_byte(192 + e.index / 16) *
              real_of(e.code(0, 4, 64) + 16 * e.code(128, 2, 32) - 32);
     }},
    {"gguf:q8_k", 256, 292,
     [](BlockElement e) {
       float scale = 0;
       std::memcpy(&scale, e.block, sizeof scale);
       return scale * e.signed_byte(4 + e.index);
     }},
    {"gguf:iq4_nl", 32, 18, [](BlockElement e) { return e.half(0) * non_linear(e.code(2, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136,
     [](BlockElement e) {
       return e.half(0) * real_of(e.code(4, 4, 1, e.index / 32) + 16 * e.code(2, 2, 1, e.index / 32) - 32) *
              non_linear(e.code(8, 4, 16));
     }},
    {"gguf:tq1_0", 256, 54, decode_ternary},
    {"gguf:tq2_0", 256, 66, [](BlockElement e) { return e.half(64) * real_of(e.code(0, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17,
     [](BlockElement e) { return std::ldexp(doubled_float4(e.code(1, 4, 16)), e.block[0] - 128); }},
    {"gguf:nvfp4", 64, 36, decode_nvfp4},
});

class DequantizePacked final : public Operator {
 public:
  explicit DequantizePacked(const Node& node)
      : type_(node.attributes.element_type("output_dtype", ElementType::Float32)),
        shape_(node.attributes.get<Shape>("shape")) {
    const std::string& name = node.attributes.get<std::string>("format");
    format_ = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
    if (format_ == kBlockFormats.end())
      fail_graph("the format {} is not one that Loadstone decodes. Use another, such as \"gguf:q4_k\".",
                 in_quotes(name));
    if (!kFloats.has(type_) || shape_.empty() || shape_.back() % format_->elements != 0) {
      fail_graph("its output would be {}{}, but must be floats in rows of whole blocks of {}.", type_, shape_,
                 format_->elements);
    }
  }

  void prepare(Planning& plan) const override {
    require_shape(plan.input(0, {ElementType::Uint8}), "the input",
                  {Shape{shape_.element_count() / format_->elements, format_->bytes}.element_count()});
    plan.set_output(0, type_, shape_);
  }

  void run(Context& context) const override {
    Tensor values = type_ == ElementType::Float32 ? context.output(0) : Tensor(ElementType::Float32, shape_);
    context.threads().for_ranges(
        values.size() / format_->elements, int64_t{16} * format_->elements, [&](int64_t first, int64_t last) {
          for (int64_t block = first; block < last; ++block) {
            for (int i = 0; i < format_->elements; ++i) {
              values.data<float>()[block * format_->elements + i] =
                  format_->decode({context.input(0).data<uint8_t>() + block * format_->bytes, i});
            }
          }
        });
    convert(values, context.output(0));
  }

 private:
  ElementType type_;
  Shape shape_;
  const BlockFormat* format_;
};

// By GGUF's number for the type.
const BlockFormat& format_numbered(int64_t number) {
  static constexpr BlockFormat kPlain[] = {
      {"", 1, 4, [](BlockElement e) { return std::bit_cast<float>(e.word(0) | e.word(2) << 16); }},
      {"", 1, 2, [](BlockElement e) { return e.half(0); }},
      {"", 1, 2, [](BlockElement e) { return std::bit_cast<float>(e.word(0) << 16); }}};
  if (number == 0 || number == 1 || number == 30) return kPlain[std::min<int64_t>(number, 2)];
  constexpr auto kNames = std::to_array<std::pair<int64_t, std::string_view>>({{2, "q4_0"},
                                                                               {3, "q4_1"},
                                                                               {6, "q5_0"},
                                                                               {7, "q5_1"},
                                                                               {8, "q8_0"},
                                                                               {10, "q2_k"},
                                                                               {11, "q3_k"},
                                                                               {12, "q4_k"},
                                                                               {13, "q5_k"},
                                                                               {14, "q6_k"},
                                                                               {20, "iq4_nl"},
                                                                               {23, "iq4_xs"},
                                                                               {42, "q2_0"}});
  for (const auto& [known, name] : kNames) {
    if (known == number) return *std::ranges::find(kBlockFormats, message("gguf:{}", name), &BlockFormat::name);
  }
  fail_graph("packed_type is {}, which Loadstone does not decode. Use another, such as 8 for q8_0.", number);
}

// Rows of a table. As in ONNX Runtime, an index that is out of range takes the first.
class GatherPacked final : public Operator {
 public:
  explicit GatherPacked(const Node& node)
      : type_(node.attributes.element_type("output_dtype", ElementType::Bfloat16)),
        length_(node.attributes.bounded("K", std::nullopt, 1)),
        format_(format_numbered(node.attributes.get<int64_t>("packed_type"))) {
    if (!(kHalves | kFloat32).has(type_) || length_ % format_.elements != 0)
      fail_graph("its rows would be {}[{}], but must be floats in whole blocks of {}.", type_, length_,
                 format_.elements);
  }

  void prepare(Planning& plan) const override {
    const Tensor& table = plan.input(0, {ElementType::Uint8});
    require_rank(table, "the data", 2);
    require_shape(table, "the data",
                  {std::max<int64_t>(table.shape()[0], 1), length_ / format_.elements * format_.bytes});
    plan.set_output(0, type_, joined(plan.input(1, kIndexTypes).shape(), {length_}));
  }

  void run(Context& context) const override {
    const Shape& table = context.input(0).shape();
    context.threads().for_ranges(context.input(1).size(), 16 * length_, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const int64_t index = index_at(context.input(1), row);
        const uint8_t* blocks =
            context.input(0).data<uint8_t>() + (index >= 0 && index < table[0] ? index : 0) * table[1];
        for (int64_t i = 0; i < length_; ++i) {
          context.output(0).data<float>()[row * length_ + i] =
              format_.decode({blocks + i / format_.elements * format_.bytes, static_cast<int>(i % format_.elements)});
        }
      }
    });
  }

 private:
  ElementType type_;
  int64_t length_;
  const BlockFormat& format_;
};

}  // namespace

void register_gguf_blocks(Registry& registry) {
  registry.add<DequantizePacked>("DequantizePacked").since(29).attributes({"format", "output_dtype", "shape"});
  registry.add<GatherPacked>("com.microsoft.GatherPacked")
      .inputs(2)
      .widens(kHalves)
      .attributes({"K", "output_dtype", "packed_type"});
}

}  // namespace loadstone
