// src/base has what every folder uses: errors and their messages, element types and conversions, tensors and devices,
// the allocator and the thread pool. base/platform is the only code that calls the operating system.
//
// This header makes messages and throws errors. Only {fmt}'s small base header is included here, which keeps every
// other file quick to compile.
#pragma once

#include <fmt/base.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "loadstone/element_type.h"
#include "loadstone/error.h"
#include "loadstone/text.h"

namespace loadstone {
namespace detail {

// Types with a to_string of ours print through it.
template <class T>
auto formattable(const T& value) {
  if constexpr (std::is_same_v<T, ElementType>) {
    return name_of(value);
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string_view(value);
  } else if constexpr (std::is_class_v<T>) {
    return to_string(value);
  } else {
    return value;
  }
}

template <class... Args>
using FormatString = fmt::format_string<decltype(formattable(std::declval<const Args&>()))...>;

std::string format_erased(fmt::string_view pattern, fmt::format_args args);

template <class... Args>
std::string format_converted(fmt::string_view pattern, const Args&... args) {
  return format_erased(pattern, fmt::make_format_args(args...));
}

}  // namespace detail

template <class... Args>
std::string message(detail::FormatString<Args...> pattern, const Args&... args) {
  return detail::format_converted(pattern.get(), detail::formattable(args)...);
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, detail::FormatString<Args...> pattern,
                                                 const Args&... args) {
  throw Error(code, message<Args...>(pattern, args...));
}

// For a value that the caller or an earlier node supplied.
template <class... Args>
[[noreturn]] void fail_argument(detail::FormatString<Args...> pattern, const Args&... args) {
  fail<Args...>(ErrorCode::InvalidArgument, pattern, args...);
}

// For a model that breaks the standard.
template <class... Args>
[[noreturn]] void fail_graph(detail::FormatString<Args...> pattern, const Args&... args) {
  fail<Args...>(ErrorCode::InvalidGraph, pattern, args...);
}

// "a", "a and b", "a, b and c"
std::string join_words(const std::vector<std::string>& words, std::string_view conjunction = "and");

// "1.5 MB"
std::string describe_bytes(int64_t bytes);

}  // namespace loadstone
