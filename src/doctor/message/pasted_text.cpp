#include "doctor/message/pasted_text.h"

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

using Span = PastedText::Span;

constexpr size_t kLongestValue = 1024;
constexpr size_t kNowhere = std::string::npos;

// On Windows, ONNX Runtime logs in UTF-16 to the stream on which its host writes 8-bit text, so one log has both.
std::string decode_log(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") || bytes.starts_with("\xEF\xBB\xBF"))
    return decode_text(bytes);
  std::string text;
  while (!bytes.empty()) {
    const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
    bytes.remove_prefix(line.size());
    const size_t first_zero = line.find('\0', 1);
    const size_t begin = first_zero == kNowhere ? line.size() : first_zero - 1;
    const size_t end = first_zero == kNowhere ? line.size() : line.rfind('\0') + 1;
    // An odd length means that a terminal has converted the letters already, and left the zeros.
    const std::string_view wide = line.substr(begin, end - begin);
    text += line.substr(0, begin);
    text += wide.size() % 2 == 0 ? from_utf16(wide) : std::string(wide);
    text += line.substr(end);
  }
  return text;
}

std::string tidy_message(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kReplacements[] = {
      {{"\0", 1}, ""}, {"\r\n", "\n"},  {"\r", "\n"},   {"\xC2\xA0", " "}, {"\xE2\x80\x8B", ""}, {"&quot;", "\""},
      {"&#39;", "'"},  {"&#x27;", "'"}, {"\\\"", "\""}, {"\\'", "'"},      {"\\u0027", "'"},     {"\n> ", "\n"},
      {"“", "\""},     {"”", "\""},     {"„", "\""},    {"«", "\""},       {"»", "\""},          {"‘", "'"},
      {"’", "'"},      {"「", "\""},    {"」", "\""},   {"```", "\n"},     {"**", ""},           {"`", "'"},
  };
  std::string text = decode_log(bytes);
  for (const auto& [from, to] : kReplacements) text = replace_all(text, from, to);
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "\x1b[") != 0) {
      plain += text[at];
      continue;
    }
    while (at + 1 < text.size() && !is_letter(text[at])) ++at;
  }
  return plain;
}

}  // namespace

PastedText::PastedText(std::string text) : text_(std::move(text)) {
  for (uint32_t at = 0; at < text_.size(); ++at) {
    if (!is_space(text_[at])) squeezed_ += text_[at], origins_.push_back(at);
  }
  squeezed_ = lower_case(squeezed_);
  origins_.push_back(static_cast<uint32_t>(text_.size()));
}

PastedText PastedText::decode(std::string_view bytes) { return PastedText(tidy_message(bytes)); }

PastedText PastedText::around(Span span, size_t reach) const {
  const size_t begin = origins_[span.begin - std::min(span.begin, reach)];
  return PastedText(text_.substr(begin, origins_[std::min(span.end + reach, size())] - begin));
}

Span PastedText::find(std::string_view phrases, size_t from) const {
  Span first;
  for (const std::string& phrase : split(replace_all(phrases, " ", ""), "|")) {
    const auto goes_on = [&](size_t end) {
      return is_digit(phrase.back()) && is_digit(at(end)) && gap_before(end).empty();
    };
    size_t start = squeezed_.find(phrase, from);
    while (start != kNowhere && goes_on(start + phrase.size())) start = squeezed_.find(phrase, start + 1);
    if (start < first.begin) first = {start, start + phrase.size()};
  }
  return first;
}

Span PastedText::between(std::string_view before, std::string_view after) const {
  const Span start = find(before);
  const Span end = start ? find(after, start.end + 1) : Span();
  return end && end.begin - start.end <= kLongestValue ? Span{start.end, end.begin} : Span();
}

Span PastedText::quoted_from(size_t from) const {
  while (true) {
    const size_t open = squeezed_.find_first_of("\"'", from);
    if (open == kNowhere || open - from > 200) return {};
    from = open + 1;
    // An apostrophe within a word, as in "l'assembly", opens nothing.
    if (squeezed_[open] == '\'' && origins_[open] > 0 && is_letter(text_[origins_[open] - 1])) continue;
    const size_t close = squeezed_.find(squeezed_[open], from);
    if (close != kNowhere && close - open <= kLongestValue) return {from, close};
  }
}

Span PastedText::word_from(size_t from) const {
  if (from >= size()) return {};
  size_t end = from + 1;
  while (end < size() && end - from < kLongestValue && gap_before(end).empty()) ++end;
  return {from, end};
}

Span PastedText::file_from(size_t from, std::string_view extensions) const {
  Span end = find(extensions, from);
  while (end && is_letter(at(end.end)) && gap_before(end.end).empty()) end = find(extensions, end.end);
  if (!end || end.end - from > kLongestValue) return {};
  while ((is_digit(at(end.end)) || (at(end.end) == '.' && is_digit(at(end.end + 1)))) &&
         !contains(gap_before(end.end), " ")) {
    ++end.end;
  }
  return {from, end.end};
}

Span PastedText::word_before(size_t end) const {
  if (end > size()) return {};
  size_t begin = end;
  const size_t near = std::min(end, size_t{80});
  const bool windows = contains(std::string_view(squeezed_).substr(end - near, near), "\\");
  while (begin > 0 && end - begin < kLongestValue && !contains("\"'(:", squeezed_.substr(begin - 1, 1))) {
    const std::string_view gap = gap_before(begin);
    if (begin < end && !gap.empty() && !windows && (gap != "\n" || squeezed_[begin] == '/')) break;
    --begin;
  }
  if (begin >= 2 && squeezed_[begin - 1] == ':' && begin < end && contains("\\/", squeezed_.substr(begin, 1)) &&
      gap_before(begin).empty()) {
    begin -= 2;
  }
  return begin < end ? Span{begin, end} : Span();
}

Span PastedText::path_before(size_t end) const {
  const size_t quote = std::string_view(squeezed_).substr(0, end).find_last_of("\"':");
  const bool is_open = quote != kNowhere && end - quote < kLongestValue && at(quote) != ':' && at(quote + 1) == '/';
  return is_open ? Span{quote + 1, end} : word_before(end);
}

Spellings PastedText::read(Span span) const {
  Spellings spellings;
  if (!span || span.begin >= span.end) return spellings;
  const size_t start = origins_[span.begin];
  std::string value = text_.substr(start, origins_[span.end - 1] + 1 - start);
  // Python shows each backslash twice.
  if (contains(value, ":\\\\")) value = replace_all(value, "\\\\", "\\");
  std::vector<std::string> lines = split(trim(value, "\"'"), "\n");
  add_once(spellings, join(lines, " "));
  add_once(spellings, replace_all(replace_all(join(lines, "\n"), "-\n", "-"), "\n", " "));
  for (std::string& line : lines) line = std::string(trim(line));
  add_once(spellings, join(lines, ""));
  add_once(spellings, join(lines, " "));
  std::erase(spellings, "");
  // A file's own name seldom has a space, so where a line ends within it, the spelling without one comes first.
  std::ranges::stable_sort(spellings, {}, [](const std::string& path) { return contains(base_name(path), " "); });
  return spellings;
}

std::string PastedText::name(Span span) const {
  const Spellings spellings = read(span);
  return spellings.empty() ? "" : replace_all(spellings[0], " ", "");
}

std::string_view PastedText::gap_before(size_t position) const {
  return std::string_view(text_).substr(origins_[position - 1] + 1, origins_[position] - origins_[position - 1] - 1);
}

}  // namespace loadstone::doctor
