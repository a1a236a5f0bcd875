#include "doctor/target/pasted_error.h"

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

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

// Undoes what terminals, web pages and JSON do to a message.
std::string tidy_message(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kReplacements[] = {
      {{"\0", 1}, ""}, {"\r\n", "\n"},  {"\r", "\n"},   {"\xC2\xA0", " "}, {"\xE2\x80\x8B", ""}, {"&quot;", "\""},
      {"&#39;", "'"},  {"&#x27;", "'"}, {"\\\"", "\""}, {"\\'", "'"},      {"\\u0027", "'"},     {"\n> ", "\n"},
      {"“", "\""},     {"”", "\""},     {"„", "\""},    {"«", "\""},       {"»", "\""},          {"‘", "'"},
      {"’", "'"},      {"「", "\""},    {"」", "\""},   {"`", "'"},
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

// Phrases are looked for in lower case and without white space, so that neither case nor wrapping matters.
class PastedText {
 public:
  explicit PastedText(std::string_view bytes) : text_(tidy_message(bytes)) {
    for (size_t at = 0; at < text_.size(); ++at) {
      if (!is_space(text_[at])) squeezed_ += text_[at], origins_.push_back(at);
    }
    squeezed_ = lower_case(squeezed_);
    origins_.push_back(text_.size());
  }

  struct Span {
    size_t begin = kNowhere;
    size_t end = kNowhere;
    explicit operator bool() const { return begin != kNowhere; }
  };

  // Finds the earliest match of any of the phrases, which are separated by "|".
  Span find(std::string_view phrases, size_t from = 0) const {
    Span first;
    for (const std::string& phrase : split(replace_all(phrases, " ", ""), "|")) {
      if (const size_t at = squeezed_.find(phrase, from); at < first.begin) first = {at, at + phrase.size()};
    }
    return first;
  }

  Span between(std::string_view before, std::string_view after) const {
    const Span start = find(before);
    const Span end = start ? find(after, start.end + 1) : Span();
    return end && end.begin - start.end <= kLongestValue ? Span{start.end, end.begin} : Span();
  }

  Span quoted_from(size_t from) const {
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

  // Returns the span from a position to the end of the first file name with one of the extensions.
  Span file_from(size_t from, std::string_view extensions) const {
    Span end = from == kNowhere ? Span() : find(extensions, from);
    if (!end || end.end - from > kLongestValue) return {};
    while (end.end + 1 < squeezed_.size() &&
           (is_digit(squeezed_[end.end]) || (squeezed_[end.end] == '.' && is_digit(squeezed_[end.end + 1]))) &&
           !contains(between_characters(end.end), " ")) {
      ++end.end;
    }
    return {from, end.end};
  }

  // The path or name that ends at a position.
  Span word_before(size_t end) const {
    size_t begin = end;
    const bool windows =
        contains(std::string_view(squeezed_).substr(end - std::min(end, size_t{80}), std::min(end, size_t{80})), "\\");
    while (begin > 0 && end - begin < kLongestValue && !contains("\"'(:", squeezed_.substr(begin - 1, 1))) {
      const std::string_view gap = between_characters(begin);
      if (begin < end && !gap.empty() && !windows && (gap != "\n" || squeezed_[begin] == '/')) break;
      --begin;
    }
    if (begin >= 2 && squeezed_[begin - 1] == ':' && begin < end && contains("\\/", squeezed_.substr(begin, 1)) &&
        between_characters(begin).empty()) {
      begin -= 2;
    }
    return begin < end ? Span{begin, end} : Span();
  }

  // Like word_before, but a quoted path in a Python traceback may contain spaces.
  Span path_before(size_t end) const {
    const size_t quote = std::string_view(squeezed_).substr(0, end).rfind("file\"/");
    const size_t begin = quote + 5;
    const bool is_open = quote != kNowhere && end - begin < kLongestValue && squeezed_.find('"', begin) >= end;
    return is_open ? Span{begin, end} : word_before(end);
  }

  Spellings read(Span span) const {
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

  // Reads a span as an identifier, with all spaces removed.
  std::string name(Span span) const {
    const Spellings spellings = read(span);
    return spellings.empty() ? "" : replace_all(spellings[0], " ", "");
  }

  size_t end_of_word(size_t from) const {
    size_t end = from + 1;
    while (end < squeezed_.size() && between_characters(end).empty()) ++end;
    return std::min(end, squeezed_.size());
  }

 private:
  std::string_view between_characters(size_t second) const {
    return std::string_view(text_).substr(origins_[second - 1] + 1, origins_[second] - origins_[second - 1] - 1);
  }

  std::string text_;
  std::string squeezed_;
  std::vector<size_t> origins_;
};

using Span = PastedText::Span;
constexpr std::string_view kExtensions = ".dll|.pyd|.so|.dylib|.node";

// The exception's name is the same in every language, and so are the quotes around what it names.
bool read_dotnet_error(const PastedText& text, LoadFailure& failure) {
  if (const Span start = text.find("unable to find an entry point|entrypointnotfoundexception")) {
    Span symbol = text.quoted_from(start.end);
    Span library = symbol ? text.quoted_from(symbol.end + 1) : Span();
    if (identify(text.name(symbol)).product != nullptr || has_library_name(text.name(symbol)))
      std::swap(symbol, library);
    failure.symbol = text.name(symbol);
    failure.library = text.read(library);
  } else if (const Span english = text.find("unable to load dll|unable to load shared library")) {
    failure.library = text.read(text.quoted_from(english.end));
  } else if (const Span exception = text.find("dllnotfoundexception:")) {
    const Span quoted = text.quoted_from(exception.end);
    // Mono and Unity give only the name.
    const bool near = quoted && quoted.begin - exception.end < 60;
    failure.library = text.read(near ? quoted : Span{exception.end, text.end_of_word(exception.end)});
  } else if (!text.find("badimageformatexception|dllnotfoundexception|0x8007007e|0x8007000b")) {
    return false;
  }
  failure.host = HostKind::DotNet;
  return true;
}

bool read_ort_error(const PastedText& text, LoadFailure& failure) {
  Span library = text.between("failed to load library", "with error");
  if (const Span start = text.find("when trying to load")) library = text.quoted_from(start.end);
  if (const Span start = text.find("which depends on") ? text.find("error loading") : Span())
    library = text.quoted_from(start.end);
  failure.library = text.read(library);
  if (!library && text.find("failed to create tensorrtexecutionprovider|please install tensorrt")) {
    failure.library = {"onnxruntime_providers_tensorrt"};
  } else if (!library &&
             text.find(
                 "cuda_path is set but|failed to create cudaexecutionprovider|cuda driver version is insufficient")) {
    failure.library = {"onnxruntime_providers_cuda"};
  }
  failure.asked_by_ort = !failure.library.empty();
  return failure.asked_by_ort;
}

bool read_crash_report(const PastedText& text, LoadFailure& failure) {
  const Span application = text.find("faulting application path:");
  const Span module = text.find("faulting module path:");
  failure.program = text.read(text.file_from(application.end, ".exe"));
  const Spellings culprit = text.read(text.file_from(module.end, ".dll|.pyd|.node|.exe"));
  if (!culprit.empty()) failure.crashed_module = culprit.back();
  return !failure.program.empty() || !culprit.empty();
}

bool read_other_error(const PastedText& text, LoadFailure& failure) {
  const auto file_after = [&](std::string_view phrases) { return text.file_from(text.find(phrases).end, kExtensions); };
  if (const Span module = text.between("dll load failed while importing", ":")) {
    failure.library = {text.name(module)};
    failure.host = HostKind::Python;
    return true;
  }
  if (const Span start = text.find(": error while loading shared libraries"))
    failure.program = text.read(text.word_before(start.begin));
  const Span posix = text.find(
      ": cannot open shared object|: undefined symbol|: wrong elf class|: invalid elf header|"
      ": file too short|: cannot enable executable stack");
  for (const Span span : {
           file_after("(required by|(needed by"),
           posix ? text.word_before(posix.begin) : Span(),
           file_after("could not locate|could not load library|could not find module|error loading|dlopen(|"
                      "unsatisfiedlinkerror:|cannot proceed because|can't start because"),
       }) {
    if (failure.library.empty()) failure.library = text.read(span);
  }
  // cuDNN lists the names that it tried, each with fewer parts of its version. The last but one is the name that
  // packages install.
  if (const Span list = text.between("unable to load any of {", "}")) {
    const std::vector<std::string> names = split(text.name(list), ",");
    if (!names.empty()) failure.library = {names[names.size() - std::min<size_t>(names.size(), 2)]};
  }
  if (const Span node = text.find(".node");
      failure.library.empty() && node && text.find("err_dlopen_failed|could not be found")) {
    failure.library = text.read(text.word_before(node.end));
  }
  if (text.find("unsatisfiedlinkerror")) failure.host = HostKind::Java;
  return !failure.library.empty() || text.find("dll load failed|error 126|error 127|error 193|error 1114|winerror 126");
}

}  // namespace

std::optional<LoadFailure> read_pasted_error(std::string_view bytes) {
  const PastedText text(bytes);
  LoadFailure failure;
  // ONNX Runtime's message is tried first, because it gives the root cause when a host wraps it in its own.
  if (!read_ort_error(text, failure) && !read_dotnet_error(text, failure) && !read_crash_report(text, failure) &&
      !read_other_error(text, failure)) {
    return std::nullopt;
  }
  if (const Span packages = text.find("site-packages|dist-packages"))
    failure.environment = text.read(text.path_before(packages.end));
  if (!failure.host && text.find("traceback (most recent|importerror|site-packages|onnxruntime_pybind"))
    failure.host = HostKind::Python;
  return failure;
}

}  // namespace loadstone::doctor
