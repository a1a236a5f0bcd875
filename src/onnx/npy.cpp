#include "onnx/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "base/arithmetic.h"
#include "base/copy.h"
#include "base/type_set.h"
#include "base/utf8.h"
#include "loadstone/tensor_file.h"

namespace loadstone {
namespace onnx {
namespace {

struct NumpyType {
  std::string_view code;
  ElementType type;
};

constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {"b1", ElementType::Bool},
    {"i1", ElementType::Int8},
    {"i2", ElementType::Int16},
    {"i4", ElementType::Int32},
    {"i8", ElementType::Int64},
    {"u1", ElementType::Uint8},
    {"u2", ElementType::Uint16},
    {"u4", ElementType::Uint32},
    {"u8", ElementType::Uint64},
    {"f2", ElementType::Float16},
    {"f4", ElementType::Float32},
    {"f8", ElementType::Float64},
    {"c8", ElementType::Complex64},
    {"c16", ElementType::Complex128},
});

struct NpyHeader {
  ElementType type = ElementType::String;
  int64_t item_bytes = 0;
  int64_t word_bytes = 1;  // The unit of byte order. For strings, 4 means UTF-32.
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

[[noreturn]] void fail_npy_header() { fail_argument("its .npy header is damaged. Save the array again."); }

// The header is a Python dictionary. Returns the text from the key's value on.
std::string_view header_value(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) fail_npy_header();
  return header.substr(start);
}

// Takes a number off the front of the text.
int64_t take_size(std::string_view& text) {
  int64_t size = -1;
  text.remove_prefix(
      static_cast<size_t>(std::from_chars(text.data(), text.data() + text.size(), size).ptr - text.data()));
  if (size < 0) fail_npy_header();
  return size;
}

void parse_description(std::string_view value, NpyHeader& header) {
  if (value[0] == '[') fail_argument("it holds a structured array. Save each field as an array of its own.");
  std::string_view code = value.substr(1, value.find(value[0], 1) - 1);
  header.big_endian = code.starts_with('>');
  code.remove_prefix(std::min(code.find_first_not_of("<>|="), code.size()));
  if (code.starts_with('O')) {
    fail_argument("it holds pickled Python objects, which are not safe to read. For text, save array.astype(str).");
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    header.word_bytes = code[0] == 'U' ? 4 : 1;
    code.remove_prefix(1);
    header.item_bytes = checked_multiply(take_size(code), header.word_bytes);
    return;
  }
  const auto* known = std::ranges::find(kNumpyTypes, code, &NumpyType::code);
  if (known == kNumpyTypes.end())
    fail_argument("its NumPy type {} has no ONNX counterpart. Convert it.", in_quotes(code));
  header.type = known->type;
  header.item_bytes = static_cast<int64_t>(size_of(header.type));
  header.word_bytes = header.item_bytes / (kComplex.has(header.type) ? 2 : 1);
}

NpyHeader take_header(std::string_view& file) {
  constexpr size_t kLengthAt = kNpyMagic.size() + 2;
  if (!file.starts_with(kNpyMagic) || file.size() < kLengthAt + 4) fail_npy_header();
  const size_t length_bytes = file[kNpyMagic.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + kLengthAt, length_bytes);
  file.remove_prefix(kLengthAt + length_bytes);
  if (length > file.size()) fail_npy_header();
  const std::string_view text = file.substr(0, length);
  file.remove_prefix(length);

  NpyHeader header;
  parse_description(header_value(text, "descr"), header);
  header.fortran_order = header_value(text, "fortran_order").starts_with("True");
  for (std::string_view sizes = header_value(text, "shape"); !sizes.starts_with(')');) {
    // Python 2 wrote an L after each size.
    sizes.remove_prefix(std::min(sizes.find_first_not_of("(, L"), sizes.size()));
    if (!sizes.starts_with(')')) header.shape.push_back(take_size(sizes));
  }
  return header;
}

// NumPy pads each string with zeros.
std::string decode_string(std::string_view item, bool utf32) {
  std::string text;
  if (!utf32) text = item;
  for (size_t at = 0; utf32 && at < item.size(); at += 4) {
    char32_t code = 0;
    std::memcpy(&code, item.data() + at, 4);
    append_utf8(text, code);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

Tensor from_fortran_order(const Tensor& stored) {
  Tensor tensor(stored.type(), stored.shape());
  const auto width = static_cast<int64_t>(size_of(stored.type()));
  for (int64_t i = 0; i < stored.size(); ++i) {
    int64_t target = 0;
    int64_t rest = i;
    for (const int64_t size : stored.shape()) {
      target = target * size + rest % size;
      rest /= size;
    }
    copy_elements(stored.type(), stored.data() + i * width, tensor.data() + target * width, 1);
  }
  return tensor;
}

// Returns the type's code, and appends the elements as UTF-32.
std::string encode_strings(const Tensor& tensor, std::string& data) {
  std::vector<std::u32string> items;
  size_t longest = 1;
  for (const std::string& text : tensor.elements<std::string>()) {
    std::u32string& item = items.emplace_back();
    for (std::string_view rest = text; !rest.empty();) {
      const Utf8Character character = decode_utf8(rest);
      if (character.length == 0) fail_argument("the string {} is not UTF-8. Use a .pb file.", in_quotes(text));
      item += character.code;
      rest.remove_prefix(character.length);
    }
    longest = std::max(longest, item.size());
  }
  for (std::u32string& item : items) {
    item.resize(longest);
    data.append(reinterpret_cast<const char*>(item.data()), longest * sizeof(char32_t));
  }
  return message("U{}", longest);
}

}  // namespace

Tensor read_npy(std::string_view file) {
  const NpyHeader header = take_header(file);
  const int64_t needed = checked_multiply(header.shape.element_count(), std::max<int64_t>(header.item_bytes, 1));
  if (needed > std::ssize(file)) {
    fail_argument("it is cut short: {}{} needs {} bytes, but only {} follow the header. Save the array again.",
                  header.type, header.shape, needed, file.size());
  }
  std::string swapped;
  if (header.big_endian) {
    swapped = file.substr(0, static_cast<size_t>(needed));
    for (int64_t at = 0; at + header.word_bytes <= needed; at += header.word_bytes) {
      std::reverse(swapped.data() + at, swapped.data() + at + header.word_bytes);
    }
    file = swapped;
  }

  Tensor tensor(header.type, header.shape);
  if (header.type == ElementType::String) {
    const auto width = static_cast<size_t>(header.item_bytes);
    for (std::string& text : tensor.elements<std::string>()) {
      text = decode_string(file.substr(0, width), header.word_bytes == 4);
      file.remove_prefix(width);
    }
  } else if (header.type == ElementType::Bool) {
    std::transform(file.data(), file.data() + needed, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::copy_n(file.data(), needed, tensor.data<char>());
  }
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

std::string write_npy(const Tensor& tensor) {
  if (!numpy_has(tensor.type())) fail_argument("NumPy files cannot hold {}. Use a .pb file.", tensor.type());
  std::string strings;
  const bool is_text = tensor.type() == ElementType::String;
  const std::string code = is_text ? encode_strings(tensor, strings)
                                   : std::string(std::ranges::find(kNumpyTypes, tensor.type(), &NumpyType::type)->code);
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += message("{},", size);
  std::string header = message("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", code, sizes);

  // Version 1.0, with the data on a multiple of 64 bytes.
  constexpr size_t kPrefix = kNpyMagic.size() + 4;
  header.resize(round_up<size_t>(kPrefix + header.size() + 1, 64) - kPrefix - 1, ' ');
  header += '\n';
  std::string file(kNpyMagic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file += header;
  return file += is_text ? std::string_view(strings) : std::string_view(tensor.data<char>(), tensor.byte_size());
}

}  // namespace onnx

bool numpy_has(ElementType type) {
  return type == ElementType::String ||
         std::ranges::find(onnx::kNumpyTypes, type, &onnx::NumpyType::type) != onnx::kNumpyTypes.end();
}

}  // namespace loadstone
