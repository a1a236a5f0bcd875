// Regular expressions in RE2's syntax, over UTF-8. A pattern is compiled to an NFA, which is simulated without
// backtracking (Thompson's method), so a search takes time linear in the text for any pattern.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "base/thread_pool.h"
#include "ops/text/unicode.h"

namespace loadstone {

struct RegexProgram {
  enum class Action { Consume, Fork, Jump, TextStart, TextEnd, LineStart, LineEnd, WordEdge, NoWordEdge };

  // One instruction. The argument is the index of a set for Consume, and a relative offset for Fork and Jump. The text
  // matches when execution passes the last instruction.
  struct Step {
    Action action;
    int argument = 0;
  };

  std::vector<Step> steps;
  std::vector<CharacterSet> sets;
};

// Throws if the pattern is invalid or too large.
RegexProgram compile_regex(std::string_view pattern);

// A state of a DFA that matches whole texts of ASCII.
struct AsciiState {
  std::array<uint8_t, 128> next;
  bool accepts;
};

class Regex {
 public:
  explicit Regex(std::string_view pattern);

  // `threads` is used only to check for cancellation.
  bool matches_whole(const Threads& threads, std::string_view text) const;
  // Returns the leftmost-longest match that starts at `from` or later.
  std::optional<std::string_view> search(const Threads& threads, std::string_view text, size_t from) const;

 private:
  std::optional<std::string_view> find(const Threads& threads, std::string_view text, size_t from, bool anchored) const;

  RegexProgram program_;
  std::vector<AsciiState> ascii_states_;  // It starts in the first. Empty if the pattern has no small DFA.
};

}  // namespace loadstone
