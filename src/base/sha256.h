#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace loadstone {

// FIPS 180-4.
class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  // The 32 bytes. Nothing may be added afterwards.
  std::string finish();

 private:
  void compress();

  std::array<uint32_t, 8> state_;
  std::array<uint8_t, 64> block_{};
  uint64_t length_ = 0;
};

}  // namespace loadstone
