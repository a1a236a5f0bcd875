#include "base/utf8.h"

#include <utf8/unchecked.h>

#include <cstdint>
#include <iterator>

// Damaged text is ordinary input here, so this uses the parts of UTF8-CPP that return errors rather than throw them.
namespace loadstone {

// This runs for every character of a text, and GCC would not inline the library's functions by itself.
[[gnu::flatten]] Utf8Character decode_utf8(std::string_view text) {
  const char* next = text.data();
  char32_t code = 0;
  if (utf8::internal::validate_next(next, text.data() + text.size(), code) != utf8::internal::UTF8_OK) return {};
  return {code, static_cast<size_t>(next - text.data())};
}

void append_utf8(std::string& text, char32_t code) {
  utf8::unchecked::append(utf8::internal::is_code_point_valid(code) ? code : U'\uFFFD', std::back_inserter(text));
}

std::string from_utf16(std::string_view bytes) {
  std::u16string units(bytes.size() / 2, u'\0');
  bytes.copy(reinterpret_cast<char*>(units.data()), 2 * units.size());
  std::string text;
  for (auto next = units.cbegin(); next != units.cend();) {
    char32_t code = 0;
    if (utf8::internal::validate_next16(next, units.cend(), code) != utf8::internal::UTF8_OK) {
      code = U'\uFFFD';
      ++next;
    }
    append_utf8(text, code);
  }
  return text;
}

std::string decode_text(std::string_view bytes) {
  std::string text(bytes);
  const auto zeros_from = [&](size_t first) {
    size_t count = 0;
    for (size_t i = first; i < bytes.size(); i += 2) count += bytes[i] == '\0';
    return count;
  };
  const bool big_endian = bytes.starts_with("\xFE\xFF") || zeros_from(0) > zeros_from(1) + bytes.size() / 8;
  if (big_endian || bytes.starts_with("\xFF\xFE") || zeros_from(1) > bytes.size() / 8) {
    for (size_t i = 0; big_endian && i + 1 < text.size(); i += 2) std::swap(text[i], text[i + 1]);
    text = from_utf16(text);
  }
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace loadstone
