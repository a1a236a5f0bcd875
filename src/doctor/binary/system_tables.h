// The tables that a system keeps for its loader. A damaged table reads as empty.
#pragma once

#include <map>
#include <string>

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

// ld.so.cache: each library's name, with its paths in the order that glibc tries them.
using LibraryCache = std::map<std::string, std::vector<std::string>>;
LibraryCache read_library_cache(Bytes& bytes);

// apisetschema.dll of Windows 10 and later: each API set, in lower case and without its last number, with the DLL
// that implements it. That is empty where this edition of Windows has none.
using ApiSets = std::map<std::string, std::string>;
ApiSets read_api_sets(Bytes& bytes);

}  // namespace loadstone::doctor
