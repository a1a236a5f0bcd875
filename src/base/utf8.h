#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace loadstone {

struct Utf8Character {
  char32_t code = 0;
  size_t length = 0;  // 0 when the bytes are not valid UTF-8.
};

// The first character of a text that is not empty.
Utf8Character decode_utf8(std::string_view text);

void append_utf8(std::string& text, char32_t code);

// Little-endian UTF-16 as UTF-8. Half a surrogate pair becomes U+FFFD.
std::string from_utf16(std::string_view bytes);

// A text file as UTF-8, whether it is that or UTF-16, with or without a byte order mark.
std::string decode_text(std::string_view bytes);

// Changes only A to Z, whatever the locale.
std::string lower_case(std::string_view text);

}  // namespace loadstone
