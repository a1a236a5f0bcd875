#pragma once

// In the C ABI's library, one letter follows this text. Swap sets it to say which kind of build the file has replaced.
#define LOADSTONE_SWAP_MARK "LOADSTONE_REPLACES_A_BUILD_FOR="

namespace loadstone {

inline constexpr char kReplacesCpuBuild = '-';
inline constexpr char kReplacesCudaBuild = 'C';
inline constexpr char kReplacesDirectMlBuild = 'D';

}  // namespace loadstone
