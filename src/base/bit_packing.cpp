#include "base/bit_packing.h"

namespace loadstone {

void unpack_bits(int bits, const std::byte* packed, uint8_t* codes, int64_t count) {
  uint32_t pending = 0;
  int pending_bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (pending_bits < bits) {
      pending |= std::to_integer<uint32_t>(*packed++) << pending_bits;
      pending_bits += 8;
    }
    codes[i] = static_cast<uint8_t>(pending & ((1U << bits) - 1));
    pending >>= bits;
    pending_bits -= bits;
  }
}

void pack_bits(int bits, const uint8_t* codes, std::byte* packed, int64_t count) {
  uint32_t pending = 0;
  int pending_bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    pending |= (codes[i] & ((1U << bits) - 1)) << pending_bits;
    pending_bits += bits;
    if (pending_bits >= 8) {
      *packed++ = static_cast<std::byte>(pending & 0xFF);
      pending >>= 8;
      pending_bits -= 8;
    }
  }
  if (pending_bits > 0) *packed = static_cast<std::byte>(pending);
}

}  // namespace loadstone
