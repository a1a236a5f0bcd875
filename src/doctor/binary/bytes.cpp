#include "doctor/binary/bytes.h"

#include "base/format.h"

namespace loadstone::doctor {
namespace {

constexpr uint64_t kPageBytes = 8192;
constexpr size_t kPageCount = 61;
// The total amount read is limited, because table entries that overlap could turn a small file into gigabytes of names.
constexpr uint64_t kReadingBudget = uint64_t{384} << 20;
constexpr uint64_t kCostOfAName = 64;

}  // namespace

Bytes::Bytes(uint64_t size, Source source) : size_(size), source_(std::move(source)), pages_(kPageCount) {}

Bytes::Bytes(std::string_view content)
    : Bytes(content.size(), [content](uint64_t offset, std::span<char> buffer) {
        return content.copy(buffer.data(), buffer.size(), static_cast<size_t>(offset));
      }) {}

void Bytes::spend(uint64_t cost) {
  spent_ += cost;
  if (spent_ > kReadingBudget) throw Damage("its tables are larger than those of any real file");
}

std::string_view Bytes::rest_of_page(uint64_t offset) {
  if (offset >= size_) throw Damage("one of its tables runs past the end of the file");
  const uint64_t index = offset / kPageBytes;
  Page& page = pages_[index % kPageCount];
  if (page.index != index) {
    spend(kPageBytes / 32);
    page.index = UINT64_MAX;
    page.content.resize(std::min(kPageBytes, size_ - index * kPageBytes));
    if (source_(index * kPageBytes, page.content) != page.content.size()) throw Damage("part of it cannot be read");
    page.index = index;
  }
  return std::string_view(page.content).substr(offset % kPageBytes);
}

uint64_t Bytes::number(uint64_t offset, int width) {
  spend(width);
  uint64_t value = 0;
  std::string_view rest;
  for (int i = 0; i < width; ++i, rest.remove_prefix(1)) {
    if (rest.empty()) rest = rest_of_page(offset + i);
    value |= uint64_t{static_cast<uint8_t>(rest[0])} << (8 * i);
  }
  return value;
}

std::string Bytes::text(uint64_t offset, uint64_t length) {
  if (!holds(offset, length)) throw Damage("one of its tables runs past the end of the file");
  spend(length + kCostOfAName);
  std::string result;
  if (length > kPageBytes) {
    result.resize(length);
    if (source_(offset, result) != length) throw Damage("part of it cannot be read");
  }
  while (result.size() < length) result += rest_of_page(offset + result.size()).substr(0, length - result.size());
  return result;
}

std::string Bytes::c_string(uint64_t offset) {
  std::string result;
  while (true) {
    const std::string_view rest = rest_of_page(offset + result.size());
    const std::string_view piece = rest.substr(0, rest.find('\0'));
    spend(piece.size() + kCostOfAName);
    result += piece;
    if (piece.size() < rest.size()) return result;
  }
}

bool Bytes::has_at(uint64_t offset, std::string_view expected) {
  return holds(offset, expected.size()) && text(offset, expected.size()) == expected;
}

Bytes Bytes::part(uint64_t offset, uint64_t length) {
  if (!holds(offset, length)) throw_truncated(size_, offset + length);
  return {length, [this, offset](uint64_t at, std::span<char> buffer) { return source_(offset + at, buffer); }};
}

void throw_truncated(uint64_t size, uint64_t needed) {
  throw Damage(message("it is cut short, with {} of at least {} bytes", size, needed));
}

}  // namespace loadstone::doctor
