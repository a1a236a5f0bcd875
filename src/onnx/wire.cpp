#include "onnx/wire.h"

#include <cstring>

#include "base/format.h"

namespace loadstone::onnx {
namespace {

[[noreturn]] void fail_damaged() { fail(ErrorCode::InvalidProtobuf, "its data is damaged"); }

Bytes take_bytes(Bytes& rest, uint64_t count) {
  if (count > rest.size()) {
    fail(ErrorCode::InvalidProtobuf, "it is cut short: a part needs {} bytes, but only {} follow", count, rest.size());
  }
  const Bytes taken = rest.first(static_cast<size_t>(count));
  rest = rest.subspan(taken.size());
  return taken;
}

uint64_t take_varint(Bytes& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = std::to_integer<uint64_t>(take_bytes(rest, 1)[0]);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  fail_damaged();
}

void write_varint(std::string& message, uint64_t value) {
  for (; value >= 0x80; value >>= 7) message += static_cast<char>(value | 0x80);
  message += static_cast<char>(value);
}

}  // namespace

void Field::require(WireType type) const {
  if (type != type_) fail_damaged();
}

int64_t Field::integer() const {
  require(WireType::Varint);
  return static_cast<int64_t>(scalar_);
}

float Field::real() const {
  require(WireType::Fixed32);
  float value = 0;
  std::memcpy(&value, bytes_.data(), sizeof value);
  return value;
}

Bytes Field::bytes() const {
  require(WireType::Delimited);
  return bytes_;
}

std::string_view Field::text() const { return text_of(bytes()); }

void Field::for_each_integer(FunctionRef<void(int64_t)> visit) const {
  if (type_ == WireType::Varint) return visit(integer());
  for (Bytes rest = bytes(); !rest.empty();) visit(static_cast<int64_t>(take_varint(rest)));
}

Bytes Field::fixed_values(WireType type) const {
  if (type_ != type && bytes().size() % (type == WireType::Fixed32 ? 4 : 8) != 0) fail_damaged();
  return bytes_;
}

void for_each_field(Bytes message, FunctionRef<void(const Field&)> visit) {
  while (!message.empty()) {
    const Bytes start = message;
    const uint64_t key = take_varint(message);
    if (key >> 3 == 0 || key > UINT32_MAX) fail_damaged();
    const auto type = static_cast<WireType>(key & 7);
    uint64_t scalar = 0;
    Bytes bytes;
    switch (type) {
      case WireType::Varint: scalar = take_varint(message); break;
      case WireType::Fixed64: bytes = take_bytes(message, 8); break;
      case WireType::Delimited: bytes = take_bytes(message, take_varint(message)); break;
      case WireType::Fixed32: bytes = take_bytes(message, 4); break;
      default: fail_damaged();
    }
    visit(Field(static_cast<uint32_t>(key >> 3), type, scalar, bytes, start.first(start.size() - message.size())));
  }
}

void write_integer_field(std::string& message, uint32_t number, int64_t value) {
  write_varint(message, number << 3 | static_cast<uint32_t>(WireType::Varint));
  write_varint(message, static_cast<uint64_t>(value));
}

void write_real_field(std::string& message, uint32_t number, float value) {
  write_varint(message, number << 3 | static_cast<uint32_t>(WireType::Fixed32));
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void write_bytes_prefix(std::string& message, uint32_t number, uint64_t size) {
  write_varint(message, number << 3 | static_cast<uint32_t>(WireType::Delimited));
  write_varint(message, size);
}

void write_bytes_field(std::string& message, uint32_t number, std::string_view bytes) {
  write_bytes_prefix(message, number, bytes.size());
  message += bytes;
}

}  // namespace loadstone::onnx
