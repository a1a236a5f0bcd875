#include "ops/text/regex.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "base/utf8.h"

namespace loadstone {
namespace {

using RegexAction = RegexProgram::Action;

bool holds_at(RegexAction assertion, std::string_view text, size_t position) {
  const auto is_word = [&](size_t at) {
    return at < text.size() && (is_letter(text[at]) || is_digit(text[at]) || text[at] == '_');
  };
  switch (assertion) {
    case RegexAction::TextStart: return position == 0;
    case RegexAction::TextEnd: return position == text.size();
    case RegexAction::LineStart: return position == 0 || text[position - 1] == '\n';
    case RegexAction::LineEnd: return position == text.size() || text[position] == '\n';
    default:
      return ((position > 0 && is_word(position - 1)) != is_word(position)) == (assertion == RegexAction::WordEdge);
  }
}

// The active NFA states at one position of the text, ordered by where their match started. If several attempts reach
// the same state, only the one that started first is kept.
class Attempts {
 public:
  struct Attempt {
    size_t step;
    size_t start;
  };

  Attempts(const RegexProgram& program, std::string_view text)
      : steps_(program.steps), text_(text), reached_at_(steps_.size() + 1, text.npos) {}

  // Adds a state and its epsilon closure: every state that it reaches without consuming a character.
  void add(Attempt attempt, size_t position) {
    for (pending_.push_back(attempt.step); !pending_.empty();) {
      const size_t number = pending_.back();
      pending_.pop_back();
      if (std::exchange(reached_at_[number], position) == position) continue;
      if (number == steps_.size()) {
        if (!match || attempt.start <= static_cast<size_t>(match->data() - text_.data()))
          match = text_.substr(attempt.start, position - attempt.start);
        continue;
      }
      const auto [action, argument] = steps_[number];
      if (action == RegexAction::Consume) {
        waiting.push_back({number, attempt.start});
        continue;
      }
      const bool jumps = action == RegexAction::Fork || action == RegexAction::Jump;
      if (jumps) pending_.push_back(number + static_cast<size_t>(argument));
      if (jumps ? action == RegexAction::Fork : holds_at(action, text_, position)) pending_.push_back(number + 1);
    }
  }

  std::vector<Attempt> waiting;
  std::optional<std::string_view> match;

 private:
  const std::vector<RegexProgram::Step>& steps_;
  std::string_view text_;
  std::vector<size_t> reached_at_;
  std::vector<size_t> pending_;
};

// By the subset construction. The limits keep it to about a millisecond. An assertion would need the text.
std::vector<AsciiState> ascii_dfa_of(const RegexProgram& program) {
  constexpr size_t kMostSteps = 64;
  constexpr size_t kMostStates = 64;
  const auto is_assertion = [](const RegexProgram::Step& step) { return step.action > RegexAction::Jump; };
  if (program.steps.size() >= kMostSteps || std::ranges::any_of(program.steps, is_assertion)) return {};
  // A subset has a bit for each step that waits for a character, and one for the end.
  const size_t end = program.steps.size();
  std::vector<uint64_t> closures;
  for (size_t step = 0; step <= end; ++step) {
    Attempts attempts(program, "");
    attempts.add({step, 0}, 0);
    closures.push_back(attempts.match ? uint64_t{1} << end : 0);
    for (const Attempts::Attempt& waiting : attempts.waiting) closures.back() |= uint64_t{1} << waiting.step;
  }
  std::vector<uint64_t> subsets = {closures[0]};
  std::vector<AsciiState> states;
  while (states.size() < subsets.size()) {
    const uint64_t subset = subsets[states.size()];
    AsciiState& state = states.emplace_back(AsciiState{.accepts = (subset >> end & 1) != 0});
    for (char32_t code = 0; code < state.next.size(); ++code) {
      uint64_t next = 0;
      for (size_t step = 0; step < end; ++step) {
        if ((subset >> step & 1) != 0 && program.sets[program.steps[step].argument].has(code))
          next |= closures[step + 1];
      }
      state.next[code] = static_cast<uint8_t>(std::ranges::find(subsets, next) - subsets.begin());
      if (state.next[code] == subsets.size()) subsets.push_back(next);
      if (subsets.size() > kMostStates) return {};
    }
  }
  return states;
}

}  // namespace

Regex::Regex(std::string_view pattern) : program_(compile_regex(pattern)), ascii_states_(ascii_dfa_of(program_)) {}

bool Regex::matches_whole(const Threads& threads, std::string_view text) const {
  // A longer text must be checked for cancellation on the way.
  constexpr size_t kLongestText = 1 << 20;
  if (!ascii_states_.empty() && text.size() <= kLongestText) {
    threads.throw_if_cancelled();
    size_t state = 0;
    size_t read = 0;
    for (; read < text.size() && static_cast<uint8_t>(text[read]) < 128; ++read)
      state = ascii_states_[state].next[static_cast<uint8_t>(text[read])];
    if (read == text.size()) return ascii_states_[state].accepts;
  }
  const std::optional<std::string_view> match = find(threads, text, 0, true);
  return match && match->size() == text.size();
}

std::optional<std::string_view> Regex::search(const Threads& threads, std::string_view text, size_t from) const {
  return find(threads, text, from, false);
}

std::optional<std::string_view> Regex::find(const Threads& threads, std::string_view text, size_t from,
                                            bool anchored) const {
  // Each character may visit every step. This many visits take about a millisecond.
  constexpr size_t kVisitsBetweenChecks = 1 << 17;
  const size_t stretch = kVisitsBetweenChecks / (program_.steps.size() + 1);
  Attempts attempts(program_, text);
  std::vector<Attempts::Attempt> current;
  for (size_t position = from, next_check = from;;) {
    if (position >= next_check) {
      threads.throw_if_cancelled();
      next_check = position + stretch;
    }
    const bool may_start = !attempts.match && (!anchored || position == from);
    if (may_start) attempts.add({0, position}, position);
    if (position == text.size() || (attempts.waiting.empty() && !may_start)) return attempts.match;
    // A byte that is not UTF-8 matches nothing.
    const auto [code, length] = decode_utf8(text.substr(position));
    position += std::max<size_t>(length, 1);
    current.swap(attempts.waiting);
    attempts.waiting.clear();
    for (const auto [step, start] : current) {
      if (length == 0 || (attempts.match && text.data() + start > attempts.match->data())) break;
      if (program_.sets[program_.steps[step].argument].has(code)) attempts.add({step + 1, start}, position);
    }
  }
}

}  // namespace loadstone
