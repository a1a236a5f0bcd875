#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace loadstone {

// False unless the raw DEFLATE stream is sound, and fills the target exactly.
bool inflate_into(std::span<const std::byte> stream, std::span<std::byte> target);

uint32_t crc32_of(std::span<const std::byte> bytes);

}  // namespace loadstone
