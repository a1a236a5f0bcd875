#pragma once

#include "base/function_ref.h"

namespace loadstone::platform {

// Calls code that may have been built with any compiler and C++ runtime. Whatever it throws becomes an Error, with
// the text of what() if it is a std::exception. `call` may do nothing but call that code: it must hold no object with
// a destructor, since the thrower's unwinder may be one that our runtime cannot work with.
void call_foreign(FunctionRef<void()> call);

}  // namespace loadstone::platform
