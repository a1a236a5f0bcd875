// Every conversion goes through one of three wide types, a chunk at a time. That needs code for each type, rather
// than for each pair of types.
#include "base/convert.h"

#include <array>
#include <charconv>

#include "base/bit_packing.h"
#include "base/copy.h"
#include "base/platform/float_mode.h"
#include "base/type_set.h"

namespace loadstone {
namespace {

// A multiple of 4, so that a chunk of packed elements starts on a byte.
constexpr int64_t kChunk = 256;

template <class Function>
void dispatch_native(ElementType type, const Function& function) {
  dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, bool>(type,
                                                                                                          function);
}

bool is_coded(ElementType type) { return is_narrow_float(type) || kSubByte.has(type); }

template <class Number>
bool parse_whole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

template <class Wide>
Wide parse_number(const std::string& original) {
  std::string_view text = original;
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  if (text.starts_with('+')) text.remove_prefix(1);
  if constexpr (std::is_integral_v<Wide>) {
    if (Wide exact = 0; parse_whole(text, exact)) return exact;
  }
  double number = 0;
  if (!parse_whole(text, number)) fail_argument("the string {} is not a number.", in_quotes(original));
  return convert_number<Wide>(number);
}

// The shortest text that reads back as the same number, with the standard's spellings of the special values.
template <class Wide>
std::string print_number(Wide number, ElementType origin) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number > 0 ? "INF" : "-INF";
    if (origin != ElementType::Float64) return message("{}", static_cast<float>(number));
  }
  return message("{}", number);
}

void load_codes(const std::byte* data, int bits, uint16_t* codes, int64_t count) {
  if (bits == 16) {
    std::copy_n(reinterpret_cast<const uint16_t*>(data), count, codes);
    return;
  }
  std::array<uint8_t, kChunk> bytes;
  unpack_bits(bits, data, bytes.data(), count);
  std::copy_n(bytes.begin(), count, codes);
}

void store_codes(const uint16_t* codes, int bits, std::byte* data, int64_t count) {
  if (bits == 16) {
    std::copy_n(codes, count, reinterpret_cast<uint16_t*>(data));
    return;
  }
  std::array<uint8_t, kChunk> bytes;
  std::transform(codes, codes + count, bytes.begin(), [](uint16_t code) { return static_cast<uint8_t>(code); });
  pack_bits(bits, bytes.data(), data, count);
}

template <class Wide>
void load_wide(ElementType type, const std::byte* data, Wide* wide, int64_t count) {
  if (type == ElementType::String) {
    std::transform(reinterpret_cast<const std::string*>(data), reinterpret_cast<const std::string*>(data) + count, wide,
                   parse_number<Wide>);
  } else if (!is_coded(type)) {
    dispatch_native(type, [&]<class T>() {
      for (int64_t i = 0; i < count; ++i) wide[i] = convert_number<Wide>(reinterpret_cast<const T*>(data)[i]);
    });
  } else {
    std::array<uint16_t, kChunk> codes;
    load_codes(data, bits_of(type), codes.data(), count);
    if constexpr (std::is_floating_point_v<Wide>) {
      decode_narrow_floats(type, codes.data(), wide, count);
    } else {
      const int sign_bit = type == ElementType::Int4 ? 8 : type == ElementType::Int2 ? 2 : 0;
      for (int64_t i = 0; i < count; ++i) wide[i] = static_cast<Wide>((codes[i] ^ sign_bit) - sign_bit);
    }
  }
}

// The standard leaves a float that is out of an integer type's range undefined. This is what ONNX Runtime and PyTorch
// give on x86, where NaN and such floats become the least int32 or int64. Converted encoders rely on NaN's being no
// category.
template <class T, class Wide>
T narrow_number(Wide number) {
  if constexpr (!std::is_floating_point_v<Wide> || !std::is_integral_v<T> || std::is_same_v<T, bool>) {
    return convert_number<T>(number);
  } else if constexpr (sizeof(T) < sizeof(int32_t)) {
    return static_cast<T>(narrow_number<int32_t>(number));
  } else {
    using Signed = std::make_signed_t<T>;
    constexpr Signed kLeast = std::numeric_limits<Signed>::min();
    constexpr Wide kEnd = -static_cast<Wide>(kLeast);
    if constexpr (std::is_unsigned_v<T>) {
      if (number >= kEnd) return number < 2 * kEnd ? static_cast<T>(number) : 0;
    }
    return static_cast<T>(number >= -kEnd && number < kEnd ? static_cast<Signed>(number) : kLeast);
  }
}

template <class Wide>
void store_wide(const Wide* wide, ElementType origin, ElementType type, std::byte* data, int64_t count,
                NarrowRounding rounding) {
  if (type == ElementType::String) {
    for (int64_t i = 0; i < count; ++i) reinterpret_cast<std::string*>(data)[i] = print_number(wide[i], origin);
  } else if (!is_coded(type)) {
    dispatch_native(type, [&]<class T>() {
      for (int64_t i = 0; i < count; ++i) reinterpret_cast<T*>(data)[i] = narrow_number<T>(wide[i]);
    });
  } else {
    std::array<uint16_t, kChunk> codes;
    if (is_narrow_float(type)) {
      std::array<double, kChunk> values;
      std::transform(wide, wide + count, values.begin(), convert_number<double, Wide>);
      encode_narrow_floats(type, values.data(), codes.data(), count, rounding);
    } else {
      std::transform(wide, wide + count, codes.begin(), narrow_number<uint16_t, Wide>);
    }
    store_codes(codes.data(), bits_of(type), data, count);
  }
}

template <class Wide>
void convert_through(const Tensor& source, Tensor& target, NarrowRounding rounding) {
  std::array<Wide, kChunk> wide;
  for (int64_t first = 0; first < source.size(); first += kChunk) {
    const int64_t count = std::min(kChunk, source.size() - first);
    load_wide(source.type(), source.data() + first * bits_of(source.type()) / 8, wide.data(), count);
    store_wide(wide.data(), source.type(), target.type(), target.data() + first * bits_of(target.type()) / 8, count,
               rounding);
  }
}

}  // namespace

void convert(const Tensor& source, Tensor& target, NarrowRounding rounding) {
  if (source.type() == target.type()) {
    copy_tensor(source, target);
    return;
  }
  if (source.type() == ElementType::Float16 && target.type() == ElementType::Float32) {
    std::transform(source.data<uint16_t>(), source.data<uint16_t>() + source.size(), target.data<float>(),
                   [](uint16_t code) { return float16_to_float(code); });
    return;
  }
  if (source.type() == ElementType::Float32 && target.type() == ElementType::Float16) {
    std::ranges::transform(source.elements<float>(), target.data<uint16_t>(),
                           [](float value) { return float_to_float16(value); });
    return;
  }
  // The usual way from a mask or an image to floats. Processors have no vector instruction for the way through int64.
  if (target.type() == ElementType::Float32 &&
      (source.type() == ElementType::Bool || source.type() == ElementType::Uint8)) {
    std::copy_n(source.data<uint8_t>(), source.size(), target.data<float>());
    return;
  }
  // A conversion is exact where it can be, even inside a run that flushes denormals.
  const platform::DenormalMode keep_denormals(false);
  const ElementType deciding = source.type() == ElementType::String ? target.type() : source.type();
  if (kFloats.has(deciding) || is_narrow_float(deciding) ||
      (source.type() == ElementType::String && deciding == ElementType::Bool)) {
    convert_through<double>(source, target, rounding);
  } else if (deciding == ElementType::Uint64) {
    convert_through<uint64_t>(source, target, rounding);
  } else {
    convert_through<int64_t>(source, target, rounding);
  }
}

}  // namespace loadstone
