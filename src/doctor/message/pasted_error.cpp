#include "doctor/message/pasted_error.h"

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"
#include "doctor/message/pasted_text.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

using platform::System;
using Span = PastedText::Span;
constexpr std::string_view kExtensions = ".dll|.pyd|.so|.dylib|.node|.jnilib";
// In characters: how far a traceback reaches from its error, and a loader's reason from the words that wrap it.
constexpr size_t kTracebackReach = 8000;
constexpr size_t kSentenceReach = 400;

// Where a text shows a failed load, and the reason if those words give one.
struct Sign {
  Span span;
  const Reason* reason = nullptr;
};

Sign find_failure(const PastedText& text) {
  for (const Reason& reason : reasons()) {
    if (const Span found = text.find(reason.phrases)) return {found, &reason};
  }
  if (const Span found = text.find(signs_of_failure())) return {found};
  // In a longer text these are as likely to be make's exit status.
  if (text.size() > 40 || text.find("make:")) return {};
  return {text.find("error 126|error 127|error 193|error 1114|error 4551")};
}

size_t distance(Span a, Span b) {
  return std::max(a.begin, b.begin) - std::min({a.end, b.end, std::max(a.begin, b.begin)});
}

// The nearest hint decides. Against the sign's own reason it counts only if it follows at once, as errno's text does.
const Reason* find_reason(const PastedText& sentence, const Sign& sign) {
  const Reason* found = sign.reason != nullptr ? sign.reason : &reasons().back();
  size_t nearest = sign.reason != nullptr ? 8 : kSentenceReach;
  for (const Reason& reason : reasons()) {
    if (&reason == sign.reason) break;
    for (Span hint = sentence.find(reason.hints); hint; hint = sentence.find(reason.hints, hint.end)) {
      if (distance(hint, sign.span) < nearest) nearest = distance(hint, sign.span), found = &reason;
    }
  }
  return found;
}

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
    failure.library = text.read(near ? quoted : text.word_from(exception.end));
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
  } else if (!library && (text.find("cuda_path is set but|failed to create cudaexecutionprovider") ||
                          (failure.is("old-driver") && text.find("onnxruntime|cuda failure")))) {
    failure.library = {"onnxruntime_providers_cuda"};
  }
  failure.asked_by_ort = !failure.library.empty();
  return failure.asked_by_ort;
}

bool read_crash_report(const PastedText& text, LoadFailure& failure) {
  const auto file_after = [&](std::string_view label) {
    return text.read(text.file_from(text.find(label).end, ".dll|.pyd|.node|.exe"));
  };
  failure.program = file_after("faulting application path:");
  Spellings culprit = file_after("faulting module path:");
  if (culprit.empty()) culprit = file_after("faulting module name:");
  if (!culprit.empty()) failure.crashed_module = culprit.back();
  const Span name = text.file_from(text.find("faulting module name:").end, ".dll");
  if (const Span version = text.find(", version:", name.end); version && version.begin == name.end)
    failure.crashed_version = Version::in(text.name(text.word_from(version.end)));
  return !failure.program.empty() || !culprit.empty();
}

// glibc writes "FILE: REASON".
Span file_before_reason(const PastedText& text, const Reason& reason) {
  const Span phrase = text.find(reason.phrases);
  if (!phrase || text.at(phrase.begin) == ':') return text.word_before(phrase.begin);
  return text.at(phrase.begin - 1) == ':' ? text.word_before(phrase.begin - 1) : Span();
}

void read_other_error(const PastedText& text, LoadFailure& failure) {
  const auto file_after = [&](std::string_view phrases) { return text.file_from(text.find(phrases).end, kExtensions); };
  if (const Span module = text.between("dll load failed while importing", ":")) {
    failure.library = {text.name(module)};
    failure.host = HostKind::Python;
    return;
  }
  if (const Span start = text.find(
          ": error while loading shared libraries|: symbol lookup error|: relocation error|: cannot execute: required"))
    failure.program = text.read(text.word_before(start.begin));
  const Span before_reason = file_before_reason(text, *failure.reason);
  for (const Span span : {
           text.between("(required by|(needed by", ")"),
           text.between("error relocating", ":"),
           has_library_name(base_name(text.name(before_reason))) ? before_reason : Span(),
           file_after("could not locate|could not load library|could not load dynamic library|could not find module|"
                      "error loading shared library|error loading|dlopen(|cannot proceed because|can't start because|"
                      "in the dynamic link library|omp: error #15: initializing"),
           failure.is("java-path") ? text.word_before(text.find("in java.library.path").begin) : Span(),
       }) {
    if (failure.library.empty()) failure.library = text.read(span);
  }
  // cuDNN lists the names that it tried, each with fewer parts of its version. The last but one is the name that
  // packages install.
  if (const Span list = text.between("unable to load any of {", "}")) {
    const std::vector<std::string> names = split(text.name(list), ",");
    if (!names.empty()) failure.library = {failure.absent = names[names.size() - std::min<size_t>(names.size(), 2)]};
  }
  if (failure.library.empty() && !failure.files.empty() && !failure.is("numpy-abi|python-abi"))
    failure.library = failure.files[0];
}

// The nearest to the sign come first.
std::vector<Spellings> files_in(const PastedText& text, Span sign) {
  std::vector<Span> spans;
  for (Span next = text.find(kExtensions); next; next = text.find(kExtensions, next.end)) {
    const Span extension = text.file_from(next.begin, kExtensions);
    const bool has_name = next.begin > 0 && text.word_from(next.begin - 1).end > next.begin;
    if (has_name && extension && extension.end <= text.word_from(next.begin).end + 1)
      spans.push_back(text.path_before(extension.end));
  }
  std::ranges::stable_sort(spans, {}, [&](Span span) { return distance(span, sign); });
  std::vector<Spellings> files;
  for (const Span span : spans) {
    Spellings file = text.read(span);
    if (!file.empty() && file[0] == base_name(file[0])) file = {file[0].substr(file[0].rfind(' ') + 1)};
    if (!file.empty() && has_library_name(file[0]) && !has(files, file)) files.push_back(file);
  }
  return files;
}

// Reads what the loader itself missed, whichever host quotes it.
void read_what_is_missing(const PastedText& text, LoadFailure& failure) {
  const auto keep_absent = [&](Span span) {
    const std::string name = base_name(text.name(span));
    // .NET lists each name that it has tried for the library.
    const bool is_a_try = failure.host == HostKind::DotNet && contains(name, failure.library_name());
    if (failure.absent.empty() && has_library_name(name) && !is_a_try) failure.absent = name;
  };
  constexpr std::string_view kNotOpened = ": cannot open shared object";
  for (Span next = text.find(kNotOpened); next; next = text.find(kNotOpened, next.end))
    keep_absent(text.word_before(next.begin));
  keep_absent(text.file_from(
      text.find("error loading shared library|library not loaded:|cannot proceed because|can't start because").end,
      kExtensions));

  failure.built_for_node =
      Version::in(text.name(text.word_from(text.find("using node_module_version").end))).numbers[0];
  if (const Span version = text.find(": version '")) {
    failure.undefined = text.name(text.quoted_from(version.end - 1));
    failure.loaded_copy = text.read(text.word_before(version.begin));
  } else if (const Span glibc = text.find("undefined symbol:")) {
    failure.undefined = std::string(trim(text.name(text.word_from(glibc.end)), ",.)"));
  } else if (const Span musl = text.find(": symbol not found")) {
    failure.undefined = text.name(text.word_before(musl.begin));
  } else {
    failure.undefined = text.name(text.between("procedure entry point", "could not be located"));
  }
}

std::optional<HostKind> host_in(const PastedText& text) {
  if (text.find("unsatisfiedlinkerror|java.lang.")) return HostKind::Java;
  if (text.find("err_dlopen_failed|node_modules|node_module_version|process.dlopen")) return HostKind::Node;
  if (text.find("traceback (most recent|importerror|oserror|winerror|-packages|onnxruntime_pybind|_array_api|"
                "cuda_path is set but"))
    return HostKind::Python;
  return std::nullopt;
}

std::optional<System> system_in(const PastedText& text, const LoadFailure& failure) {
  if (failure.reason->system) return failure.reason->system;
  const std::string name = failure.library_name();
  if (matches(lower_case(name), "*.dll|*.pyd") && failure.host != HostKind::DotNet) return System::Windows;
  if (matches(name, "*.so|*.so.*") && !text.find("mach-o|-darwin.so|library not loaded:")) return System::Linux;
  if (text.find(".dylib|mach-o|library not loaded:|-darwin.so")) return System::MacOs;
  if (text.find("shared object|shared librar|elf class|.so:")) return System::Linux;
  if (text.find(".dll|.pyd|dll load|load dll|loadlibrary failed|winerror|0x8007|0xc000|:\\|specified module|win32|"
                "error 126|error 127|error 193"))
    return System::Windows;
  return std::nullopt;
}

}  // namespace

std::optional<LoadFailure> read_pasted_error(std::string_view bytes) {
  const PastedText whole = PastedText::decode(bytes);
  Sign sign = find_failure(whole);
  if (!sign.span) return std::nullopt;
  const PastedText text = whole.around(sign.span, kTracebackReach);
  const PastedText sentence = whole.around(sign.span, kSentenceReach);
  const size_t cut = sign.span.begin - std::min(sign.span.begin, kSentenceReach);
  sign.span = {sign.span.begin - cut, sign.span.end - cut};
  LoadFailure failure{.reason = find_reason(sentence, sign), .files = files_in(sentence, sign.span)};
  // ONNX Runtime's message is tried first, because it gives the root cause when a host wraps it in its own.
  if (!read_ort_error(text, failure) && !read_dotnet_error(text, failure) && !read_crash_report(text, failure))
    read_other_error(text, failure);
  if (!failure.host) failure.host = host_in(text);
  read_what_is_missing(text, failure);
  failure.system = system_in(sentence, failure);
  for (Span file = text.find(".py\", line"); file; file = text.find(".py\", line", file.end))
    failure.environment = text.read(text.path_before(file.begin + 3));
  if (const Span packages = text.find("site-packages|dist-packages"))
    failure.environment = text.read(text.path_before(packages.end));
  return failure;
}

}  // namespace loadstone::doctor
