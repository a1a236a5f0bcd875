#include "onnx/inflate.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "base/format.h"

namespace loadstone::onnx {
namespace {

constexpr int kLongestCode = 15;

[[noreturn]] void fail_stream() { fail_argument("the archive's compressed data is damaged. Save it again."); }

class BitStream {
 public:
  explicit BitStream(std::string_view bytes) : bytes_(bytes) {}

  // Up to 16 bits. Past the end, they are zeros.
  uint32_t peek(int count) const {
    uint32_t window = 0;
    for (uint64_t i = 0, at = position_ / 8; i < 3 && at + i < bytes_.size(); ++i) {
      window |= uint32_t{static_cast<uint8_t>(bytes_[static_cast<size_t>(at + i)])} << (8 * i);
    }
    return window >> (position_ % 8) & ((1U << count) - 1);
  }

  uint32_t take(int count) {
    const uint32_t bits = peek(count);
    position_ += static_cast<uint64_t>(count);
    if (position_ > uint64_t{8} * bytes_.size()) fail_stream();
    return bits;
  }

  void skip_to_byte() { position_ = (position_ + 7) / 8 * 8; }

 private:
  std::string_view bytes_;
  uint64_t position_ = 0;
};

// A table from the next bits of the stream to the symbol whose code they start with.
class PrefixCode {
 public:
  explicit PrefixCode(std::span<const uint8_t> lengths) : bits_(std::ranges::max(lengths)), table_(size_t{1} << bits_) {
    uint32_t code = 0;
    for (int length = 1; length <= bits_; ++length, code *= 2) {
      for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
        if (lengths[symbol] != length) continue;
        if (code >> length != 0) fail_stream();
        size_t reversed = 0;  // Codes enter the stream from their highest bit.
        for (int bit = 0; bit < length; ++bit) reversed = reversed << 1 | (code >> bit & 1);
        for (; reversed < table_.size(); reversed += size_t{1} << length) {
          table_[reversed] = {static_cast<uint16_t>(symbol), lengths[symbol]};
        }
        ++code;
      }
    }
  }

  uint32_t take_symbol(BitStream& stream) const {
    const Entry entry = table_[stream.peek(bits_)];
    if (entry.length == 0) fail_stream();
    stream.take(entry.length);
    return entry.symbol;
  }

 private:
  struct Entry {
    uint16_t symbol = 0;
    uint8_t length = 0;
  };

  int bits_;
  std::vector<Entry> table_;
};

struct BlockCodes {
  PrefixCode literals;
  PrefixCode distances;
};

BlockCodes fixed_codes() {
  std::vector<uint8_t> literals(288, 8);
  std::fill(literals.begin() + 144, literals.begin() + 256, 9);
  std::fill(literals.begin() + 256, literals.begin() + 280, 7);
  return {PrefixCode(literals), PrefixCode(std::vector<uint8_t>(32, 5))};
}

BlockCodes take_codes(BitStream& stream) {
  constexpr std::array<uint8_t, 19> kOrder = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
  const size_t literal_count = stream.take(5) + 257;
  const size_t total = literal_count + stream.take(5) + 1;
  std::array<uint8_t, kOrder.size()> length_lengths{};
  for (const uint8_t symbol : std::span(kOrder).first(stream.take(4) + 4)) {
    length_lengths[symbol] = static_cast<uint8_t>(stream.take(3));
  }
  const PrefixCode length_code(length_lengths);

  std::vector<uint8_t> lengths;
  while (lengths.size() < total) {
    const uint32_t symbol = length_code.take_symbol(stream);
    if (symbol <= kLongestCode) {
      lengths.push_back(static_cast<uint8_t>(symbol));
    } else if (symbol == 16) {
      if (lengths.empty()) fail_stream();
      const uint8_t previous = lengths.back();
      lengths.resize(lengths.size() + 3 + stream.take(2), previous);
    } else {
      lengths.resize(lengths.size() + (symbol == 17 ? 3 + stream.take(3) : 11 + stream.take(7)));
    }
  }
  if (lengths.size() != total) fail_stream();
  return {PrefixCode(std::span(lengths).first(literal_count)), PrefixCode(std::span(lengths).subspan(literal_count))};
}

// Lengths and distances are tiny floating-point numbers: a symbol holds an exponent and `mantissa_bits`, and the
// lower bits follow in the stream.
size_t take_magnitude(BitStream& stream, uint32_t symbol, int mantissa_bits) {
  const uint32_t leading_one = 1U << mantissa_bits;
  if (symbol < leading_one) return symbol;
  const int extra_bits = static_cast<int>(symbol >> mantissa_bits) - 1;
  return ((leading_one + symbol % leading_one) << extra_bits) + stream.take(extra_bits);
}

void inflate_block(BitStream& stream, const BlockCodes& codes, uint64_t size, std::string& output) {
  constexpr uint32_t kEndOfBlock = 256;
  constexpr uint32_t kLongestMatch = 285;
  constexpr uint32_t kDistanceSymbols = 30;
  while (output.size() <= size) {
    const uint32_t symbol = codes.literals.take_symbol(stream);
    if (symbol == kEndOfBlock) return;
    if (symbol < kEndOfBlock) {
      output += static_cast<char>(symbol);
      continue;
    }
    if (symbol > kLongestMatch) break;
    const size_t length = symbol == kLongestMatch ? 258 : 3 + take_magnitude(stream, symbol - kEndOfBlock - 1, 2);
    const uint32_t distance_symbol = codes.distances.take_symbol(stream);
    if (distance_symbol >= kDistanceSymbols) break;
    const size_t distance = 1 + take_magnitude(stream, distance_symbol, 1);
    if (distance > output.size()) break;
    for (size_t i = 0; i < length; ++i) output += output[output.size() - distance];
  }
  fail_stream();
}

}  // namespace

std::string inflate(std::string_view compressed, uint64_t size) {
  BitStream stream(compressed);
  std::string output;
  for (bool last = false; !last;) {
    last = stream.take(1) != 0;
    const uint32_t kind = stream.take(2);
    if (kind == 3) fail_stream();
    if (kind != 0) {
      inflate_block(stream, kind == 1 ? fixed_codes() : take_codes(stream), size, output);
      continue;
    }
    stream.skip_to_byte();
    const uint32_t length = stream.take(16);
    if ((length ^ stream.take(16)) != UINT16_MAX) fail_stream();
    for (uint32_t i = 0; i < length; ++i) output += static_cast<char>(stream.take(8));
  }
  if (output.size() != size) fail_stream();
  return output;
}

}  // namespace loadstone::onnx
