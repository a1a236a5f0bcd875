#include "doctor/binary/symbol_names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "base/strings.h"

namespace loadstone::doctor {
namespace {

// A name can refer to its own parts, so that a long one may expand beyond any memory.
constexpr size_t kLongestDemangled = 300;

std::string demangle_itanium(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  if (name == nullptr) return symbol;
  std::string text = replace_all(replace_all(name.get(), "[abi:cxx11]", ""), "std::__cxx11::", "std::");
  while (contains(text, "> >")) text = replace_all(text, "> >", ">>");
  return replace_all(text, "std::basic_string<char, std::char_traits<char>, std::allocator<char>>", "std::string");
}

// "?open@File@io@@QEAAXXZ" is io::File::open. ??0 starts a constructor, and ??1 a destructor.
std::string demangle_visual_cpp(const std::string& symbol) {
  const bool special = matches(symbol, "??0*|??1*") && symbol[1] == '?';
  const size_t start = special ? 3 : 1;
  const size_t end = symbol.find("@@", start + 1);
  if (end == symbol.npos || symbol.find('?', start) < end) return symbol;
  std::vector<std::string> names = split(symbol.substr(start, end - start), "@");
  if (special) names.insert(names.begin(), (symbol[2] == '1' ? "~" : "") + names[0]);
  std::ranges::reverse(names);
  return join(names, "::");
}

}  // namespace

std::string readable_symbol(const std::string& symbol) {
  if (symbol.starts_with('#')) return "ordinal " + symbol.substr(1);
  if (symbol.starts_with('?')) return demangle_visual_cpp(symbol);
  if (symbol.size() > kLongestDemangled || !matches(symbol, "_Z*|__Z*")) return symbol;
  return demangle_itanium(symbol.substr(symbol[1] == '_' ? 1 : 0));
}

std::string unqualified_symbol(const std::string& symbol) {
  if (matches(symbol, "_*@#|_*@##|@*@#|@*@##")) return symbol.substr(1, symbol.rfind('@') - 1);
  std::string name = readable_symbol(symbol);
  name.resize(std::min(name.find_first_of("(<"), name.size()));
  return name.substr(name.find_last_of(": ") + 1);
}

}  // namespace loadstone::doctor
