#include "base/deflate.h"

#include <libdeflate.h>

#include <memory>

namespace loadstone {

bool inflate_into(std::span<const std::byte> stream, std::span<std::byte> target) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  return libdeflate_deflate_decompress(decompressor.get(), stream.data(), stream.size(), target.data(), target.size(),
                                       nullptr) == LIBDEFLATE_SUCCESS;
}

uint32_t crc32_of(std::span<const std::byte> bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

}  // namespace loadstone
