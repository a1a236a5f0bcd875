#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace loadstone::doctor {

// Thrown for a malformed file. The message is worded to follow "The file is damaged: ".
class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Checked, little-endian access to a file that is not trusted. It holds a few pages at a time.
// Whatever lies outside the file throws Damage, as does reading far more than any real file's tables hold.
class Bytes {
 public:
  // Fills the buffer from an offset, and returns how many bytes there were.
  using Source = std::function<size_t(uint64_t offset, std::span<char> buffer)>;

  Bytes(uint64_t size, Source source);
  // The content must outlive this object.
  explicit Bytes(std::string_view content);

  uint64_t size() const { return size_; }
  bool holds(uint64_t offset, uint64_t length) const { return offset <= size_ && length <= size_ - offset; }

  uint64_t number(uint64_t offset, int width);
  uint8_t u8(uint64_t offset) { return static_cast<uint8_t>(number(offset, 1)); }
  uint16_t u16(uint64_t offset) { return static_cast<uint16_t>(number(offset, 2)); }
  uint32_t u32(uint64_t offset) { return static_cast<uint32_t>(number(offset, 4)); }
  uint64_t u64(uint64_t offset) { return number(offset, 8); }

  std::string text(uint64_t offset, uint64_t length);
  // Reads up to the first zero byte.
  std::string c_string(uint64_t offset);
  bool has_at(uint64_t offset, std::string_view expected);

  // Returns a view of a range of the file, with offsets from the range's start. This object must outlive it.
  Bytes part(uint64_t offset, uint64_t length);

 private:
  struct Page {
    uint64_t index = UINT64_MAX;
    std::string content;
  };

  // Returns the bytes from the offset to the end of its page, of which there is at least one.
  std::string_view rest_of_page(uint64_t offset);
  void spend(uint64_t cost);

  uint64_t size_;
  Source source_;
  std::vector<Page> pages_;
  uint64_t spent_ = 0;
};

// Throws Damage for a file that has `size` bytes but should have at least `needed`.
[[noreturn]] void throw_truncated(uint64_t size, uint64_t needed);

}  // namespace loadstone::doctor
