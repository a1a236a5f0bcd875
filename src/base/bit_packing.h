// Elements of under 8 bits, between their packed form and one code per byte.
#pragma once

#include <cstddef>
#include <cstdint>

namespace loadstone {

void unpack_bits(int bits, const std::byte* packed, uint8_t* codes, int64_t count);

// Ignores each code's higher bits, and zeroes the unused bits of the last byte.
void pack_bits(int bits, const uint8_t* codes, std::byte* packed, int64_t count);

}  // namespace loadstone
