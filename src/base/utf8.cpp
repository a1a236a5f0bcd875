#include "base/utf8.h"

#include <array>
#include <cstdint>

namespace loadstone {
namespace {

// The least code that takes 1, 2, 3 and 4 bytes.
constexpr std::array<char32_t, 4> kLeastCodes = {0, 0x80, 0x800, 0x10000};

bool is_unicode_scalar(char32_t code) { return code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF); }

}  // namespace

Utf8Character decode_utf8(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC0 || lead > 0xF7 || text.size() < length) return {};
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return {};
    code = code << 6 | (byte & 0x3F);
  }
  return code >= kLeastCodes[length - 1] && is_unicode_scalar(code) ? Utf8Character{code, length} : Utf8Character{};
}

void append_utf8(std::string& text, char32_t code) {
  if (!is_unicode_scalar(code)) code = U'\uFFFD';
  int following = 0;
  while (following < 3 && code >= kLeastCodes[following + 1]) ++following;
  text += static_cast<char>((following > 0 ? 0xFF80U >> following : 0) | code >> (6 * following));
  while (following-- > 0) text += static_cast<char>(0x80 | (code >> (6 * following) & 0x3F));
}

std::string from_utf16(std::string_view bytes) {
  const auto unit = [&](size_t at) -> char32_t {
    return at + 1 < bytes.size() ? static_cast<uint8_t>(bytes[at]) | static_cast<uint8_t>(bytes[at + 1]) << 8 : 0;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(text, code >= 0xD800 && code < 0xE000 ? 0xFFFD : code);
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
