// Regular expressions in RE2's syntax, over UTF-8. All ways to match are followed at once, so a search takes time
// linear in the text, whatever the pattern.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/thread_pool.h"
#include "ops/text/unicode.h"

namespace loadstone {

struct RegexProgram {
  enum class Action { Consume, Fork, Jump, TextStart, TextEnd, LineStart, LineEnd, WordEdge, NoWordEdge };

  // The argument is the set to consume from, or the distance to jump. Running off the end is a match.
  struct Step {
    Action action;
    int argument = 0;
  };

  std::vector<Step> steps;
  std::vector<CharacterSet> sets;
};

// Throws if the pattern is invalid or too large.
RegexProgram compile_regex(std::string_view pattern);

class Regex {
 public:
  explicit Regex(std::string_view pattern) : program_(compile_regex(pattern)) {}

  // The threads serve only to cancel.
  bool matches_whole(const Threads& threads, std::string_view text) const;
  // The longest of the matches that start first, at `from` or later.
  std::optional<std::string_view> search(const Threads& threads, std::string_view text, size_t from) const;

 private:
  std::optional<std::string_view> find(const Threads& threads, std::string_view text, size_t from, bool anchored) const;

  RegexProgram program_;
};

}  // namespace loadstone
