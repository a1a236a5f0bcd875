#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "loadstone/export.h"

namespace loadstone {

// The numbers are those of ONNX's TensorProto.DataType.
enum class ElementType : uint8_t {
  Undefined,
  Float32,
  Uint8,
  Int8,
  Uint16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Float64,
  Uint32,
  Uint64,
  Complex64,
  Complex128,
  Bfloat16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Uint4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  Uint2,
  Int2,
  Float6E2M3,
  Float6E3M2,
};

// Empty when ONNX defines no type with this number.
LOADSTONE_API std::optional<ElementType> element_type_from_onnx(int64_t number);

// "float32", "int64", "bool" and so on.
LOADSTONE_API std::string_view name_of(ElementType type);

// The size of one element in memory. Elements of under 8 bits are packed from the lowest bit up, as in ONNX files.
// A string element is a std::string.
LOADSTONE_API int bits_of(ElementType type);

// The element type that the C++ type T holds.
template <class T>
inline constexpr ElementType kElementTypeOf = ElementType::Undefined;
template <>
inline constexpr ElementType kElementTypeOf<float> = ElementType::Float32;
template <>
inline constexpr ElementType kElementTypeOf<double> = ElementType::Float64;
template <>
inline constexpr ElementType kElementTypeOf<int8_t> = ElementType::Int8;
template <>
inline constexpr ElementType kElementTypeOf<int16_t> = ElementType::Int16;
template <>
inline constexpr ElementType kElementTypeOf<int32_t> = ElementType::Int32;
template <>
inline constexpr ElementType kElementTypeOf<int64_t> = ElementType::Int64;
template <>
inline constexpr ElementType kElementTypeOf<uint8_t> = ElementType::Uint8;
template <>
inline constexpr ElementType kElementTypeOf<uint16_t> = ElementType::Uint16;
template <>
inline constexpr ElementType kElementTypeOf<uint32_t> = ElementType::Uint32;
template <>
inline constexpr ElementType kElementTypeOf<uint64_t> = ElementType::Uint64;
template <>
inline constexpr ElementType kElementTypeOf<bool> = ElementType::Bool;
template <>
inline constexpr ElementType kElementTypeOf<std::string> = ElementType::String;

}  // namespace loadstone
