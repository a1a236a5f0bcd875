#include "ops/text/unicode.h"

#include <algorithm>
#include <charconv>
#include <span>

#include "base/format.h"
#include "base/utf8.h"

namespace loadstone {
namespace {

// Every `step`th character from `first` to `last` changes by `difference`.
struct CaseRun {
  char32_t first;
  char32_t last;
  char32_t step;
  int difference;
};

#include "ops/text/unicode_tables.inc"

Utf8Character first_character(std::string_view rest, std::string_view whole) {
  const Utf8Character character = decode_utf8(rest);
  if (character.length == 0) fail_argument("the string {} is not valid UTF-8.", in_quotes(whole));
  return character;
}

std::string change_case(std::string_view text, std::span<const CaseRun> runs) {
  std::string changed;
  for (std::string_view rest = text; !rest.empty();) {
    const auto [code, length] = first_character(rest, text);
    const auto run = std::ranges::lower_bound(runs, code, {}, &CaseRun::last);
    const bool changes = run != runs.end() && code >= run->first && (code - run->first) % run->step == 0;
    append_utf8(changed, changes ? code + static_cast<char32_t>(run->difference) : code);
    rest.remove_prefix(length);
  }
  return changed;
}

}  // namespace

std::string to_lower_case(std::string_view text) { return change_case(text, kToLower); }

std::string to_upper_case(std::string_view text) { return change_case(text, kToUpper); }

int64_t count_characters(std::string_view text) {
  int64_t count = 0;
  for (std::string_view rest = text; !rest.empty(); ++count) rest.remove_prefix(first_character(rest, text).length);
  return count;
}

// Each entry of the table is ";Name skip take skip take...". A one-letter category is the two-letter ones under it.
std::optional<CharacterSet> CharacterSet::of_property(std::string_view name) {
  if (name == "Any") return CharacterSet().complement();
  CharacterSet set;
  for (size_t start = 0; start != kProperties.npos; start = kProperties.find(';', start + 1)) {
    const size_t space = kProperties.find(' ', start);
    const std::string_view entry = kProperties.substr(start + 1, space - start - 1);
    if (entry != name && (entry.size() != 2 || entry.substr(0, 1) != name || entry == "Yi")) continue;
    const char* next = kProperties.data() + space;
    const char* end = kProperties.data() + kProperties.size();
    for (uint32_t code = 0, skip = 0, take = 0; next != end && *next == ' '; code += skip + take) {
      next = std::from_chars(next + 1, end, skip).ptr;
      next = std::from_chars(next + 1, end, take).ptr;
      set.add(code + skip, code + skip + take - 1);
    }
  }
  return set.ranges_.empty() ? std::nullopt : std::optional(set);
}

CharacterSet CharacterSet::of_ranges(std::string_view ends) {
  CharacterSet set;
  for (size_t i = 0; i < ends.size(); i += 2)
    set.add(static_cast<char32_t>(ends[i]), static_cast<char32_t>(ends[i + 1]));
  return set;
}

void CharacterSet::add(char32_t first, char32_t last) {
  auto touched = std::ranges::partition_point(ranges_, [&](const Range& range) { return range.last + 1 < first; });
  auto end = touched;
  for (; end != ranges_.end() && end->first <= last + 1; ++end) {
    first = std::min(first, end->first);
    last = std::max(last, end->last);
  }
  ranges_.insert(ranges_.erase(touched, end), {first, last});
}

void CharacterSet::add(const CharacterSet& other) {
  for (const Range& range : other.ranges_) add(range.first, range.last);
}

void CharacterSet::add_other_cases() {
  // Turkish pairs the dotted and dotless I differently, so those two match only themselves.
  const auto is_turkish = [](char32_t code) { return code == 0x130 || code == 0x131; };
  // The second round adds the third form of letters that have one, such as sigma.
  for (int round = 0; round < 2; ++round) {
    for (const std::span<const CaseRun> runs :
         {std::span<const CaseRun>(kToLower), std::span<const CaseRun>(kToUpper)}) {
      for (const CaseRun& run : runs) {
        for (char32_t code = run.first; code <= run.last && !is_turkish(code); code += run.step) {
          const char32_t other = code + static_cast<char32_t>(run.difference);
          if (has(code) == has(other)) continue;
          add(code, code);
          add(other, other);
        }
      }
    }
  }
}

CharacterSet CharacterSet::complement() const {
  CharacterSet others;
  char32_t next = 0;
  for (const Range& range : ranges_) {
    if (range.first > next) others.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kLastCharacter) others.ranges_.push_back({next, kLastCharacter});
  return others;
}

bool CharacterSet::has(char32_t character) const {
  const auto range = std::ranges::lower_bound(ranges_, character, {}, &Range::last);
  return range != ranges_.end() && range->first <= character;
}

}  // namespace loadstone
