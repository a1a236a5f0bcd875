#pragma once

#include <string>

namespace loadstone::doctor {

// Why this process could not load a library, by full path or bare name, and how to fix it. It is plain text for an
// error message. Where doctor cannot tell, the text says so.
std::string explain_failed_load(const std::string& library);

}  // namespace loadstone::doctor
