// A table of a FlatBuffer, read by the numbers of its fields.
#pragma once

#include "onnx/wire.h"

namespace loadstone::onnx {

// Each access is verified, and throws an error with the code InvalidProtobuf if it would leave the file. An absent
// table has no fields. Many offsets may lead to one object, so a reader must limit its own work.
class FlatTable {
 public:
  static FlatTable root_of(Bytes file);
  static bool has_identifier(Bytes file, std::string_view identifier) {
    return file.size() >= 8 && text_of(file).substr(4, 4) == identifier;
  }

  bool is_present() const { return start_ != nullptr; }

  // For int8_t, int32_t, int64_t and float.
  template <class T>
  T number(int field, T fallback = 0) const;
  std::string_view text(int field) const { return text_of(vector(field, 1)); }
  // The items may be unaligned.
  Bytes vector(int field, size_t item_size) const;
  FlatTable table(int field) const;

  void for_each_table(int field, FunctionRef<void(const FlatTable&)> visit) const;
  void for_each_text(int field, FunctionRef<void(std::string_view)> visit) const;
  void for_each_integer(int field, FunctionRef<void(int64_t)> visit) const;

 private:
  FlatTable(Bytes file, const uint8_t* start);

  // Null if the field is absent.
  const uint8_t* target_of(int field) const;
  const uint8_t* follow(const void* offset) const;
  Bytes vector_at(const uint8_t* start, size_t item_size) const;

  Bytes file_;
  const uint8_t* start_;
};

}  // namespace loadstone::onnx
