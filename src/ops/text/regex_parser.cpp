// Compiles a pattern to a RegexProgram. Callers need only the longest match, so groups capture nothing, and lazy
// quantifiers are treated as greedy ones.
#include <array>
#include <charconv>

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "ops/text/regex.h"

namespace loadstone {
namespace {

using namespace std::string_view_literals;

struct NamedClass {
  std::string_view name;
  std::string_view ranges;
};

constexpr auto kPosixClasses = std::to_array<NamedClass>({
    {"alnum", "09AZaz"},
    {"alpha", "AZaz"},
    {"ascii", "\0\x7F"sv},
    {"blank", "\t\t  "},
    {"cntrl", "\0\x1F\x7F\x7F"sv},
    {"digit", "09"},
    {"graph", "!~"},
    {"lower", "az"},
    {"print", " ~"},
    {"punct", "!/:@[`{~"},
    {"space", "\t\r  "},
    {"upper", "AZ"},
    {"word", "09AZaz__"},
    {"xdigit", "09AFaf"},
});
constexpr auto kPerlClasses = std::to_array<NamedClass>({{"dD", "09"}, {"sS", "\t\n\f\r  "}, {"wW", "09AZaz__"}});

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : pattern_(pattern), rest_(pattern) {
    if (pattern.size() > kMostSteps) refuse(message("it is longer than {} bytes", kMostSteps));
  }

  RegexProgram parse() {
    Code code = alternatives(0);
    if (!rest_.empty()) refuse("a ) closes no group");
    return {std::move(code), std::move(sets_)};
  }

 private:
  using Action = RegexProgram::Action;
  using Code = std::vector<RegexProgram::Step>;

  static constexpr size_t kMostSteps = 100000;
  static constexpr size_t kMostRanges = 1000000;
  static constexpr int kMostRepeats = 1000;
  static constexpr int kDeepestGroup = 200;

  struct Flags {
    bool any_case = false;
    bool by_line = false;
    bool dot_takes_newline = false;
  };

  // A `most` of -1 means no limit.
  struct Repeat {
    int least;
    int most;
  };

  [[noreturn]] void refuse(std::string_view reason) const {
    fail_graph("the regular expression {} cannot be used: {}.", in_quotes(pattern_.substr(0, 200)), reason);
  }

  bool skip(std::string_view prefix) {
    const bool found = rest_.starts_with(prefix);
    if (found) rest_.remove_prefix(prefix.size());
    return found;
  }

  std::string_view text_until(std::string_view closer) {
    const size_t end = rest_.find(closer);
    if (end == rest_.npos) refuse(message("a {} is missing", closer));
    return std::exchange(rest_, rest_.substr(end + closer.size())).substr(0, end);
  }

  char32_t next_character() {
    if (rest_.empty()) refuse("it ends too early");
    const auto [code, length] = decode_utf8(rest_);
    if (length == 0) refuse("it is not valid UTF-8");
    rest_.remove_prefix(length);
    return code;
  }

  void append(Code& code, const Code& more) const {
    if (code.size() + more.size() > kMostSteps) refuse(message("it would take more than {} steps", kMostSteps));
    code.insert(code.end(), more.begin(), more.end());
  }

  static int length_of(const Code& code) { return static_cast<int>(code.size()); }

  Code alternatives(int depth) {
    if (depth > kDeepestGroup) refuse(message("its groups are nested more than {} deep", kDeepestGroup));
    Code code;
    std::vector<size_t> exits;
    for (Code choice = sequence(depth);; choice = sequence(depth)) {
      const bool is_last = !skip("|");
      if (!is_last) code.push_back({Action::Fork, length_of(choice) + 2});
      append(code, choice);
      if (is_last) break;
      exits.push_back(code.size());
      code.push_back({Action::Jump});
    }
    for (const size_t exit : exits) code[exit].argument = static_cast<int>(code.size() - exit);
    return code;
  }

  Code sequence(int depth) {
    Code code;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      if (repetition()) refuse("a repetition has nothing to repeat");
      Code item = skip("\\Q") ? quoted(code) : atom(depth);
      if (const std::optional<Repeat> repeat = repetition()) {
        item = repeated(item, *repeat);
        skip("?");
      }
      append(code, item);
    }
    return code;
  }

  // Parses \Q...\E. Appends all but the last character and returns that one, since a quantifier applies only to it.
  Code quoted(Code& code) {
    Code last;
    while (!rest_.empty() && !skip("\\E")) append(code, std::exchange(last, literal(next_character())));
    return last;
  }

  // A brace that starts no count is a literal.
  std::optional<Repeat> repetition() {
    if (skip("*")) return Repeat{0, -1};
    if (skip("+")) return Repeat{1, -1};
    if (skip("?")) return Repeat{0, 1};
    const std::string_view before = rest_;
    const auto count = [&] {
      int value = -1;
      for (; !rest_.empty() && is_digit(rest_[0]); rest_.remove_prefix(1))
        value = std::min(std::max(value, 0) * 10 + rest_[0] - '0', kMostRepeats + 1);
      return value;
    };
    const int least = skip("{") ? count() : -1;
    const int most = least >= 0 && skip(",") ? count() : least;
    if (least < 0 || !skip("}")) {
      rest_ = before;
      return std::nullopt;
    }
    if (std::max(least, most) > kMostRepeats || (most >= 0 && most < least))
      refuse(message("a count is out of order, or above {}", kMostRepeats));
    return Repeat{least, most};
  }

  Code repeated(const Code& item, Repeat repeat) const {
    Code code;
    for (int i = 0; i < repeat.least; ++i) append(code, item);
    if (repeat.most < 0 && repeat.least > 0) append(code, {{Action::Fork, -length_of(item)}});
    if (repeat.most < 0 && repeat.least == 0) {
      code.push_back({Action::Fork, length_of(item) + 2});
      append(code, item);
      code.push_back({Action::Fork, -length_of(item)});
    }
    for (int left = repeat.most - repeat.least; left > 0; --left) {
      code.push_back({Action::Fork, left * (length_of(item) + 1)});
      append(code, item);
    }
    return code;
  }

  Code atom(int depth) {
    if (skip("(")) return group(depth);
    if (skip("[")) return consume(bracketed());
    if (skip("^")) return {{flags_.by_line ? Action::LineStart : Action::TextStart}};
    if (skip("$")) return {{flags_.by_line ? Action::LineEnd : Action::TextEnd}};
    if (skip("\\A")) return {{Action::TextStart}};
    if (skip("\\z")) return {{Action::TextEnd}};
    if (skip("\\b")) return {{Action::WordEdge}};
    if (skip("\\B")) return {{Action::NoWordEdge}};
    if (skip(".")) return consume(CharacterSet::of_ranges(flags_.dot_takes_newline ? "" : "\n\n").complement());
    if (std::optional<CharacterSet> set = escaped_class()) return consume(std::move(*set));
    return literal(character());
  }

  Code group(int depth) {
    const Flags outer = flags_;
    if (rest_.starts_with("?=") || rest_.starts_with("?!") || rest_.starts_with("?<=") || rest_.starts_with("?<!")) {
      refuse("RE2's syntax has no lookahead or lookbehind");
    }
    if (skip("?P<") || skip("?<")) {
      text_until(">");
    } else if (skip("?")) {
      for (bool on = true; !skip(":");) {
        switch (next_character()) {
          case ')': return {};  // The flags hold to the end of the group around.
          case '-': on = false; break;
          case 'i': flags_.any_case = on; break;
          case 'm': flags_.by_line = on; break;
          case 's': flags_.dot_takes_newline = on; break;
          case 'U': break;
          default: refuse("the only flags are i, m, s and U");
        }
      }
    }
    Code code = alternatives(depth + 1);
    if (!skip(")")) refuse("a ) is missing");
    flags_ = outer;
    return code;
  }

  CharacterSet finished(CharacterSet set, bool negated) const {
    if (flags_.any_case) set.add_other_cases();
    return negated ? set.complement() : set;
  }

  CharacterSet bracketed() {
    const bool negated = skip("^");
    CharacterSet set;
    for (bool first = true; first || !skip("]"); first = false) {
      if (rest_.empty()) refuse("a ] is missing");
      if (rest_.starts_with("[:") && contains(rest_.substr(2), ":]")) {
        set.add(posix_class());
      } else if (const std::optional<CharacterSet> named = escaped_class()) {
        set.add(*named);
      } else {
        const char32_t low = character();
        const char32_t high = !rest_.starts_with("-]") && skip("-") ? character() : low;
        if (high < low) refuse("a range of characters is out of order");
        set.add(low, high);
      }
    }
    return finished(set, negated);
  }

  CharacterSet posix_class() {
    skip("[:");
    const bool negated = skip("^");
    const std::string_view name = text_until(":]");
    const auto* found = std::ranges::find(kPosixClasses, name, &NamedClass::name);
    if (found == kPosixClasses.end()) refuse(message("there is no class {}", in_quotes(name)));
    return finished(CharacterSet::of_ranges(found->ranges), negated);
  }

  std::optional<CharacterSet> escaped_class() {
    if (rest_.size() < 2 || rest_[0] != '\\') return std::nullopt;
    const char letter = rest_[1];
    for (const NamedClass& perl : kPerlClasses) {
      if (perl.name.find(letter) == perl.name.npos) continue;
      rest_.remove_prefix(2);
      return finished(CharacterSet::of_ranges(perl.ranges), letter == perl.name[1]);
    }
    if (!skip("\\p") && !skip("\\P")) return std::nullopt;
    const bool inverted = skip("{^");
    std::string name(inverted || skip("{") ? text_until("}") : "");
    if (name.empty()) append_utf8(name, next_character());
    const std::optional<CharacterSet> set = CharacterSet::of_property(name);
    if (!set) refuse(message("there is no Unicode category or script {}", in_quotes(name)));
    return finished(*set, inverted != (letter == 'P'));
  }

  char32_t character() {
    if (!skip("\\")) return next_character();
    if (skip("x{")) return number(text_until("}"), 16);
    if (rest_.size() > 2 && skip("x")) return number(std::exchange(rest_, rest_.substr(2)).substr(0, 2), 16);
    const std::string_view octal = rest_.substr(0, std::min<size_t>(rest_.find_first_not_of("01234567"), 3));
    if (octal.size() > 1 || octal == "0") {
      rest_.remove_prefix(octal.size());
      return number(octal, 8);
    }
    const char32_t code = next_character();
    const auto ascii = static_cast<char>(code < 128 ? code : 'z');
    if (const size_t control = "aftnrv"sv.find(ascii); control != std::string_view::npos)
      return U"\a\f\t\n\r\v"[control];
    if (is_digit(ascii)) refuse("RE2's syntax has no backreferences");
    if (is_letter(ascii)) refuse("a backslash comes before a letter that it gives no meaning");
    return code;
  }

  char32_t number(std::string_view digits, int base) const {
    uint32_t code = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), code, base);
    if (error != std::errc() || end != digits.data() + digits.size() || code > kLastCharacter)
      refuse(message("{} is no character's code", in_quotes(digits)));
    return code;
  }

  Code literal(char32_t code) {
    CharacterSet set;
    set.add(code, code);
    return consume(finished(set, false));
  }

  Code consume(CharacterSet set) {
    ranges_ += set.range_count();
    if (ranges_ > kMostRanges) refuse(message("its classes have more than {} ranges", kMostRanges));
    sets_.push_back(std::move(set));
    return {{Action::Consume, static_cast<int>(sets_.size()) - 1}};
  }

  std::string_view pattern_;
  std::string_view rest_;
  Flags flags_;
  std::vector<CharacterSet> sets_;
  size_t ranges_ = 0;
};

}  // namespace

RegexProgram compile_regex(std::string_view pattern) { return RegexParser(pattern).parse(); }

}  // namespace loadstone
