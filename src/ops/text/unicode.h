// Letter case and character classes, from tables of our own, so that nothing depends on a locale.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace loadstone {

inline constexpr char32_t kLastCharacter = 0x10FFFF;

// Each character becomes one character. Throws if the text is not UTF-8.
std::string to_lower_case(std::string_view text);
std::string to_upper_case(std::string_view text);

// Throws if the text is not UTF-8.
int64_t count_characters(std::string_view text);

class CharacterSet {
 public:
  // A general category such as "L" or "Lu", a script such as "Greek", or "Any".
  static std::optional<CharacterSet> of_property(std::string_view name);
  // The first and last character of each range.
  static CharacterSet of_ranges(std::string_view ends);

  void add(char32_t first, char32_t last);
  void add(const CharacterSet& other);
  void add_other_cases();
  CharacterSet complement() const;

  bool has(char32_t character) const;
  size_t range_count() const { return ranges_.size(); }

 private:
  struct Range {
    char32_t first;
    char32_t last;
  };

  std::vector<Range> ranges_;  // In order, and apart.
};

}  // namespace loadstone
