// The folders that glibc and musl search. See ld.so(8).
#pragma once

#include "doctor/loader/loader.h"

namespace loadstone::doctor {

inline constexpr std::string_view kCacheRole = "ld.so.cache";

// Returns the search order for a library that `module` asks for. A `module` of kNone stands for an unknown program.
// ld.so.cache appears as a location without a folder.
SearchOrder linux_search_order(const Machine& machine, const Host& host, const LinuxLoaderFacts& facts,
                               const Process& process, int module);

// Replaces $ORIGIN, $LIB and $PLATFORM in a path that a module holds, and locates it.
std::string expand_loader_path(const Machine& machine, const LinuxLoaderFacts& facts, const Module& module,
                               const std::string& text);

// The glibc-hwcaps folders that are tried first within each folder, best first. They depend on the processor.
std::vector<std::string> capability_folders(const Machine& machine, const LinuxLoaderFacts& facts);

}  // namespace loadstone::doctor
