#pragma once

#include <string>
#include <vector>

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

// Returns the library names among a binary's strings, which it may load at run time. Reads at most 128 MB.
std::vector<std::string> libraries_mentioned(Bytes& bytes, const Binary& binary);

// Returns up to 32 bytes that follow the first `marker` among a binary's strings, or an empty string if there is none.
std::string text_after(Bytes& bytes, const Binary& binary, std::string_view marker);

}  // namespace loadstone::doctor
