// Operators that join, test, filter and cut strings.
#include <set>

#include "base/strings.h"
#include "base/utf8.h"
#include "ops/character_charge.h"
#include "ops/elementwise/broadcasting.h"
#include "ops/families.h"
#include "ops/text/regex.h"

namespace loadstone {
namespace {

using Pieces = std::vector<std::string_view>;

// Each string's pieces along a new last axis, padded to one length.
Tensor padded_pieces(const Shape& shape, const std::vector<Pieces>& all, const std::string& padding) {
  int64_t most = 0;
  for (const Pieces& pieces : all) most = std::max<int64_t>(most, std::ssize(pieces));
  Tensor result(ElementType::String, joined(shape, {most}));
  CharacterCharge charge;
  for (const Pieces& pieces : all) charge.add({&padding, 1}, most - std::ssize(pieces));
  auto* next = result.data<std::string>();
  for (const Pieces& pieces : all)
    next = std::fill_n(std::ranges::copy(pieces, next).out, most - std::ssize(pieces), padding);
  return result;
}

class StringConcat final : public BroadcastingOperator {
 public:
  using BroadcastingOperator::BroadcastingOperator;

  void prepare(Planning& plan) const override {
    plan.input_like_first(1);
    prepare_output(plan, plan.input(0, kStrings).type());
  }

  void run(Context& context) const override {
    CharacterCharge charge;
    for (const int i : {0, 1}) charge.add_whole(context.input(i), context.output(0).size() / context.input(i).size());
    map_pairs(context.threads(), loop(context), context.input(0).data<std::string>(),
              context.input(1).data<std::string>(), context.output(0).data<std::string>(), std::plus());
  }
};

class RegexFullMatch final : public Operator {
 public:
  explicit RegexFullMatch(const Node& node) : regex_(node.attributes.get<std::string>("pattern")) {}

  void prepare(Planning& plan) const override {
    plan.set_output(0, ElementType::Bool, plan.input(0, kStrings).shape());
  }

  void run(Context& context) const override {
    context.threads().for_ranges(context.input(0).size(), 1000, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i)
        context.output(0).data<bool>()[i] =
            regex_.matches_whole(context.threads(), context.input(0).data<std::string>()[i]);
    });
  }

 private:
  Regex regex_;
};

class StringSplit final : public DynamicOperator {
 public:
  explicit StringSplit(const Node& node)
      : delimiter_(node.attributes.get_or<std::string>("delimiter", "")),
        most_splits_(node.attributes.integer("maxsplit", -1)) {}

  void run(DynamicContext& context) const override {
    const Tensor& input = context.input(0).tensor();
    std::vector<Pieces> all;
    std::vector<int64_t> counts;
    for (const std::string& text : input.elements<std::string>())
      counts.push_back(std::ssize(all.emplace_back(pieces_of(text))));
    context.set_output(0, padded_pieces(input.shape(), all, ""));
    context.set_output(1, Tensor::of(input.shape(), counts));
  }

 private:
  Pieces pieces_of(std::string_view rest) const {
    constexpr std::string_view kSpaces = " \t\n\v\f\r";
    Pieces pieces;
    while (true) {
      if (delimiter_.empty()) rest = trim(rest, kSpaces);
      if (rest.empty() && pieces.empty()) return pieces;
      const size_t end = std::ssize(pieces) == most_splits_ ? rest.npos
                         : delimiter_.empty()               ? rest.find_first_of(kSpaces)
                                                            : rest.find(delimiter_);
      pieces.push_back(rest.substr(0, end));
      if (end == rest.npos) return pieces;
      rest.remove_prefix(end + delimiter_.size());
    }
  }

  std::string delimiter_;
  int64_t most_splits_;
};

// Changes letter case as the C library does in a locale, which need not be installed. Only the C locale and the Turkic
// ones differ from Unicode's mappings.
class LetterCase {
 public:
  explicit LetterCase(const std::string& locale)
      : is_ascii_(locale == "C" || locale == "POSIX"), has_dotless_i_(matches(locale, "tr_*|tr-*|az_*|az-*")) {}

  std::string lower(const std::string& text) const {
    if (is_ascii_) return with_other_case(text, 'A');
    return to_lower_case(has_dotless_i_ ? replace_all(text, "I", "\xC4\xB1") : text);
  }

  std::string upper(const std::string& text) const {
    if (is_ascii_) return with_other_case(text, 'a');
    return to_upper_case(has_dotless_i_ ? replace_all(text, "i", "\xC4\xB0") : text);
  }

 private:
  static std::string with_other_case(std::string text, char first) {
    for (char& letter : text) {
      if (letter >= first && letter < first + 26) letter ^= 'a' - 'A';
    }
    return text;
  }

  bool is_ascii_;
  bool has_dotless_i_;
};

class StringNormalizer final : public DynamicOperator {
 public:
  explicit StringNormalizer(const Node& node)
      : change_(node.attributes.choice<Change>("case_change_action", {"NONE", "LOWER", "UPPER"})),
        case_matters_(node.attributes.flag("is_case_sensitive", false)),
        case_(node.attributes.get_or<std::string>("locale", "")) {
    for (const std::string& word : node.attributes.strings("stopwords")) stop_words_.insert(comparable(word));
  }

  void run(DynamicContext& context) const override {
    const Tensor& input = context.input(0).tensor();
    require_rank(input, "the input", 1, 2);
    if (input.rank() == 2) require_shape(input, "the input", {1, input.shape()[1]});
    std::vector<std::string> kept;
    for (const std::string& text : input.elements<std::string>()) {
      if (!stop_words_.empty() && stop_words_.contains(comparable(text))) continue;
      kept.push_back(change_ == Change::Lower   ? case_.lower(text)
                     : change_ == Change::Upper ? case_.upper(text)
                                                : text);
    }
    if (kept.empty()) kept.emplace_back();
    Shape shape = input.shape();
    shape.back() = std::ssize(kept);
    context.set_output(0, Tensor::of(shape, kept));
  }

 private:
  enum class Change { None, Lower, Upper };

  std::string comparable(const std::string& word) const { return case_matters_ ? word : case_.lower(word); }

  Change change_;
  bool case_matters_;
  LetterCase case_;
  std::set<std::string> stop_words_;
};

// ONNX Runtime's Tokenizer. The tokens are the matches of "tokenexp", or the text between the matches of "separators".
class Tokenizer final : public DynamicOperator {
 public:
  explicit Tokenizer(const Node& node)
      : marks_(node.attributes.get<int64_t>("mark") != 0),
        padding_(node.attributes.get<std::string>("pad_value")),
        least_length_(node.attributes.bounded("mincharnum", std::nullopt, 1)) {
    const std::vector<std::string> separators = node.attributes.strings("separators");
    const auto token = node.attributes.get_or<std::string>("tokenexp", "");
    if (separators.empty() == token.empty()) fail_graph("it needs either separators or tokenexp.");
    // Both of these settings split the text into single characters, line breaks included.
    if (separators == std::vector<std::string>{""} || token == ".") {
      token_.emplace("(?s).");
    } else if (separators.empty()) {
      token_.emplace(token);
    } else {
      for (const std::string& separator : separators) separators_.emplace_back(separator);
    }
  }

  void run(DynamicContext& context) const override {
    const Tensor& input = context.input(0).tensor();
    require_rank(input, "the input", 1, 2);
    // ONNX Runtime adds no axis to an empty input.
    if (input.size() == 0)
      return context.set_output(0, Tensor(input.type(), joined(input.shape().slice(0, input.rank() - 1), {0})));
    std::vector<Pieces> all;
    for (const std::string& text : input.elements<std::string>()) {
      count_characters(text);
      Pieces& tokens = all.emplace_back(token_ ? matches_in(context.threads(), text) : Pieces{text});
      for (const Regex& separator : separators_) tokens = separated(context.threads(), tokens, separator);
    }
    const bool has_tokens = !std::ranges::all_of(all, [](const Pieces& tokens) { return tokens.empty(); });
    for (Pieces& tokens : all) {
      if (!marks_ || !has_tokens) break;
      tokens.insert(tokens.begin(), "\x02");
      tokens.emplace_back("\x03");
    }
    context.set_output(0, padded_pieces(input.shape(), all, padding_));
  }

 private:
  // The place after the character at `position`, which may be the text's end.
  static size_t after(std::string_view text, size_t position) {
    return position + (position < text.size() ? decode_utf8(text.substr(position)).length : 1);
  }

  Pieces matches_in(const Threads& threads, std::string_view text) const {
    Pieces tokens;
    for (size_t from = 0; from <= text.size();) {
      const std::optional<std::string_view> match = token_->search(threads, text, from);
      if (!match) break;
      const auto start = static_cast<size_t>(match->data() - text.data());
      from =
          count_characters(*match) >= least_length_ ? start + tokens.emplace_back(*match).size() : after(text, start);
    }
    return tokens;
  }

  Pieces separated(const Threads& threads, const Pieces& texts, const Regex& separator) const {
    Pieces tokens;
    for (const std::string_view text : texts) {
      for (size_t from = 0; from < text.size();) {
        const std::string_view match = separator.search(threads, text, from).value_or(text.substr(text.size()));
        const auto start = static_cast<size_t>(match.data() - text.data());
        if (const std::string_view token = text.substr(from, start - from); count_characters(token) >= least_length_)
          tokens.push_back(token);
        from = match.empty() ? after(text, start) : start + match.size();
      }
    }
    return tokens;
  }

  bool marks_;
  std::string padding_;
  int64_t least_length_;
  std::optional<Regex> token_;
  std::vector<Regex> separators_;
};

}  // namespace

void register_string_operators(Registry& registry) {
  registry.add<StringConcat>("StringConcat").since(20).inputs(2).elementwise().keeps_type();
  registry.add<RegexFullMatch>("RegexFullMatch").since(20).elementwise().attributes({"pattern"});
  registry.add<StringSplit>("StringSplit").since(20).outputs(2).attributes({"delimiter", "maxsplit"});
  registry.add<StringNormalizer>("StringNormalizer")
      .since(10)
      .attributes({"case_change_action", "is_case_sensitive", "locale", "stopwords"});
  registry.add<Tokenizer>("com.microsoft.Tokenizer")
      .attributes({"mark", "mincharnum", "pad_value", "separators", "tokenexp"});
}

}  // namespace loadstone
