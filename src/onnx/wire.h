// Protobuf's wire format, read in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace loadstone::onnx {

using Bytes = std::span<const std::byte>;

inline std::string_view text_of(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

// Each accessor throws if the field is encoded as another kind.
class Field {
 public:
  Field(uint32_t number, WireType type, uint64_t scalar, Bytes bytes, Bytes encoded)
      : number_(number), type_(type), scalar_(scalar), bytes_(bytes), encoded_(encoded) {}

  uint32_t number() const { return number_; }
  WireType type() const { return type_; }
  int64_t integer() const;
  float real() const;
  Bytes bytes() const;
  std::string_view text() const;
  // The whole field, with its key.
  Bytes encoded() const { return encoded_; }

  // For repeated fields, whether packed or not.
  void for_each_integer(FunctionRef<void(int64_t)> visit) const;
  Bytes fixed_values(WireType type) const;

 private:
  void require(WireType type) const;

  uint32_t number_;
  WireType type_;
  uint64_t scalar_;
  Bytes bytes_;
  Bytes encoded_;
};

// Throws an error with the code InvalidProtobuf if the message is malformed.
void for_each_field(Bytes message, FunctionRef<void(const Field&)> visit);

void write_integer_field(std::string& message, uint32_t number, int64_t value);
void write_real_field(std::string& message, uint32_t number, float value);
// Appends the key and length that come before a length-delimited field of `size` bytes.
void write_bytes_prefix(std::string& message, uint32_t number, uint64_t size);
void write_bytes_field(std::string& message, uint32_t number, std::string_view bytes);

}  // namespace loadstone::onnx
