// Errors at the C boundary, in both directions.
#pragma once

#include <string_view>
#include <type_traits>

#include "base/platform/foreign_call.h"
#include "loadstone/error.h"

namespace loadstone::ort_api {

struct Status {
  ErrorCode code;
  const char* text;
};

// Never null, even when memory has run out. The text is `prefix`, if there is one, a colon and `text`.
Status* make_status(ErrorCode code, std::string_view text, std::string_view prefix = {}) noexcept;
void release_status(Status* status) noexcept;

// For a catch block.
Status* status_of_exception() noexcept;

// Throws the error of a status that a client's code returned, and releases it. Null is success.
void throw_if_failed(Status* status);

// Calls one of a client's functions. Whatever that throws becomes an Error.
template <class Function, class... Args>
auto call_client(Function function, Args... args) {
  using Result = decltype(function(args...));
  if constexpr (std::is_void_v<Result>) {
    platform::call_foreign([&] { function(args...); });
  } else {
    Result result{};
    platform::call_foreign([&] { result = function(args...); });
    return result;
  }
}

// The same for one that returns a status.
template <class Function, class... Args>
void call_checked(Function function, Args... args) {
  throw_if_failed(call_client(function, args...));
}

// The same, where an error has nobody to go to.
template <class Function, class... Args>
void notify_client(Function function, Args... args) noexcept {
  try {
    if constexpr (std::is_same_v<decltype(function(args...)), Status*>) {
      call_checked(function, args...);
    } else {
      call_client(function, args...);
    }
  } catch (...) {
    return;
  }
}

}  // namespace loadstone::ort_api
