// Small operations on text and lists of it. None depends on the locale.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace loadstone {

inline bool is_digit(char character) { return character >= '0' && character <= '9'; }
inline bool is_letter(char character) { return (character | 0x20) >= 'a' && (character | 0x20) <= 'z'; }
inline bool is_space(char character) { return character == ' ' || (character >= '\t' && character <= '\r'); }
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

template <class Item, class Wanted>
bool has(const std::vector<Item>& items, const Wanted& wanted) {
  return std::find(items.begin(), items.end(), wanted) != items.end();
}

// Keeps the order of first appearance.
void add_once(std::vector<std::string>& items, const std::string& item);

// Splits at each of the separators, and keeps empty pieces. An empty text has none.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

std::string_view trim(std::string_view text, std::string_view characters = " \t\r\n");
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Two lower-case digits for each byte.
std::string hexadecimal(std::string_view bytes);

// In a pattern, * stands for any text, ? for one byte and # for one digit. | separates alternatives.
bool matches(std::string_view text, std::string_view pattern);

}  // namespace loadstone
