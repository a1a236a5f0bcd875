#include "base/sha256.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace loadstone {
namespace {

// The standard's constants: the first 32 bits of the fractions of the first primes' square and cube roots.
struct HashConstants {
  std::array<uint32_t, 8> start;
  std::array<uint32_t, 64> rounds;
};

const HashConstants& hash_constants() {
  static const HashConstants constants = [] {
    const auto fraction = [](double root) { return static_cast<uint32_t>(std::ldexp(root - std::floor(root), 32)); };
    HashConstants result{};
    for (uint32_t count = 0, candidate = 2; count < 64; ++candidate) {
      uint32_t divisor = 2;
      while (candidate % divisor != 0) ++divisor;
      if (divisor < candidate) continue;
      if (count < 8) result.start[count] = fraction(std::sqrt(candidate));
      result.rounds[count++] = fraction(std::cbrt(candidate));
    }
    return result;
  }();
  return constants;
}

}  // namespace

Sha256::Sha256() : state_(hash_constants().start) {}

void Sha256::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t used = length_ % 64;
    const size_t count = std::min(64 - used, bytes.size());
    std::memcpy(block_.data() + used, bytes.data(), count);
    bytes.remove_prefix(count);
    length_ += count;
    if (length_ % 64 == 0) compress();
  }
}

std::string Sha256::finish() {
  const uint64_t bits = length_ * 8;
  std::string tail = "\x80" + std::string((119 - length_ % 64) % 64, '\0');
  for (int shift = 56; shift >= 0; shift -= 8) tail += static_cast<char>(bits >> shift);
  add(tail);
  std::string digest;
  for (const uint32_t word : state_) {
    for (int shift = 24; shift >= 0; shift -= 8) digest += static_cast<char>(word >> shift);
  }
  return digest;
}

void Sha256::compress() {
  using std::rotr;
  std::array<uint32_t, 64> words;
  for (size_t i = 0; i < 16; ++i) {
    const uint8_t* bytes = &block_[4 * i];
    words[i] = uint32_t{bytes[0]} << 24 | uint32_t{bytes[1]} << 16 | uint32_t{bytes[2]} << 8 | bytes[3];
  }
  for (size_t i = 16; i < 64; ++i) {
    const uint32_t early = words[i - 15];
    const uint32_t late = words[i - 2];
    words[i] = words[i - 16] + (rotr(early, 7) ^ rotr(early, 18) ^ early >> 3) + words[i - 7] +
               (rotr(late, 17) ^ rotr(late, 19) ^ late >> 10);
  }
  const std::array<uint32_t, 64>& rounds = hash_constants().rounds;
  uint32_t a = state_[0], b = state_[1], c = state_[2], d = state_[3];
  uint32_t e = state_[4], f = state_[5], g = state_[6], h = state_[7];
  for (size_t i = 0; i < 64; ++i) {
    const uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + rounds[i] + words[i];
    const uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g, g = f, f = e, e = d + first;
    d = c, c = b, b = a, a = first + second;
  }
  const std::array<uint32_t, 8> result{a, b, c, d, e, f, g, h};
  for (size_t i = 0; i < 8; ++i) state_[i] += result[i];
}

}  // namespace loadstone
