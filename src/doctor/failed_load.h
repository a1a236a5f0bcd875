#pragma once

#include <string>

namespace loadstone::doctor {

// Returns plain text, for an error message, that says why this process could not load a library and how to fix it.
// `library` is a full path or a bare name. If doctor finds no cause, the text says so.
std::string explain_failed_load(const std::string& library);

}  // namespace loadstone::doctor
