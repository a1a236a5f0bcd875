#pragma once

#include <string>
#include <vector>

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

// The names of libraries among a binary's strings: what it may load while it runs. Reads at most 128 MB.
std::vector<std::string> libraries_mentioned(Bytes& bytes, const Binary& binary);

// What follows the first `marker` among a binary's strings, up to 32 bytes. Empty if it has no such string.
std::string text_after(Bytes& bytes, const Binary& binary, std::string_view marker);

}  // namespace loadstone::doctor
