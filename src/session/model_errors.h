#pragma once

#include <new>
#include <stdexcept>
#include <string_view>

#include "loadstone/error.h"

namespace loadstone {

// Calls `work`, and makes each failure an Error that starts with the model's name.
template <class Work>
auto naming_model(std::string_view name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.within(name);
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::Fail, "out of memory.").within(name);
  } catch (const std::length_error&) {
    throw Error(ErrorCode::Fail, "out of memory.").within(name);
  }
}

// The same for work that sees nothing but the model, so that a value that is wrong there is the model's fault.
template <class Work>
auto loading_model(std::string_view name, const Work& work) {
  try {
    return naming_model(name, work);
  } catch (const Error& error) {
    throw Error(error.code() == ErrorCode::InvalidArgument ? ErrorCode::InvalidGraph : error.code(), error.what());
  }
}

}  // namespace loadstone
