#include "base/strings.h"

#include <cstdint>

namespace loadstone {
namespace {

bool matches_one(std::string_view text, std::string_view pattern) {
  size_t at = 0;
  size_t next = 0;
  size_t after_star = pattern.npos;
  size_t star_end = 0;
  while (at < text.size()) {
    const char wanted = next < pattern.size() ? pattern[next] : '\0';
    if (wanted == '*') {
      after_star = ++next;
      star_end = at;
    } else if (wanted != '\0' && (wanted == '#' ? is_digit(text[at]) : wanted == '?' || wanted == text[at])) {
      ++at, ++next;
    } else if (after_star != pattern.npos) {
      next = after_star;
      at = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', next) == pattern.npos;
}

}  // namespace

void add_once(std::vector<std::string>& items, const std::string& item) {
  if (!has(items, item)) items.push_back(item);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) text.append(i > 0 ? separator : "").append(pieces[i]);
  return text;
}

std::string_view trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != text.npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

bool matches(std::string_view text, std::string_view pattern) {
  for (size_t bar = pattern.find('|'); bar != pattern.npos; bar = pattern.find('|')) {
    if (matches_one(text, pattern.substr(0, bar))) return true;
    pattern.remove_prefix(bar + 1);
  }
  return matches_one(text, pattern);
}

std::string hexadecimal(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) text.append({kDigits[static_cast<uint8_t>(byte) >> 4], kDigits[byte & 15]});
  return text;
}

}  // namespace loadstone
