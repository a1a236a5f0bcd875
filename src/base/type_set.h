// Classes of element types, and the step from an element type to a C++ type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>

#include "base/format.h"
#include "loadstone/element_type.h"

namespace loadstone {

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<ElementType> types) {
    for (const ElementType type : types) mask_ |= uint64_t{1} << static_cast<int>(type);
  }

  constexpr bool has(ElementType type) const { return (mask_ >> static_cast<int>(type) & 1) != 0; }

  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) {
    a.mask_ |= b.mask_;
    return a;
  }

 private:
  uint64_t mask_ = 0;
};

// "float32, float64 or int32"
std::string to_string(const TypeSet& types);

inline constexpr TypeSet kHalves{ElementType::Float16, ElementType::Bfloat16};
inline constexpr TypeSet kFloats = kHalves | TypeSet{ElementType::Float32, ElementType::Float64};
inline constexpr TypeSet kByteFloats{ElementType::Float8E4M3FN, ElementType::Float8E4M3FNUZ, ElementType::Float8E5M2,
                                     ElementType::Float8E5M2FNUZ};
inline constexpr TypeSet kIndexTypes{ElementType::Int32, ElementType::Int64};
inline constexpr TypeSet kShortIntegers{ElementType::Int8, ElementType::Int16, ElementType::Uint8, ElementType::Uint16};
inline constexpr TypeSet kIntegers = kIndexTypes | kShortIntegers | TypeSet{ElementType::Uint32, ElementType::Uint64};
inline constexpr TypeSet kUnsigned{ElementType::Uint2,  ElementType::Uint4,  ElementType::Uint8,
                                   ElementType::Uint16, ElementType::Uint32, ElementType::Uint64};
inline constexpr TypeSet kNumbers = kFloats | kIntegers;
inline constexpr TypeSet kBooleans{ElementType::Bool};
inline constexpr TypeSet kStrings{ElementType::String};
inline constexpr TypeSet kBytes{ElementType::Int8, ElementType::Uint8};
inline constexpr TypeSet kFloat32{ElementType::Float32};
inline constexpr TypeSet kComplex{ElementType::Complex64, ElementType::Complex128};
inline constexpr TypeSet kSubByte{ElementType::Uint4,     ElementType::Int4, ElementType::Float4E2M1,
                                  ElementType::Uint2,     ElementType::Int2, ElementType::Float6E2M3,
                                  ElementType::Float6E3M2};

// For types of at least 8 bits.
inline size_t size_of(ElementType type) { return static_cast<size_t>(bits_of(type) / 8); }

// Calls `function.template operator()<T>()` for the one of Types that holds `type`.
template <class... Types, class Function>
void dispatch(ElementType type, const Function& function) {
  const bool found = ((type == kElementTypeOf<Types> && (function.template operator()<Types>(), true)) || ...);
  if (!found) fail(ErrorCode::NotImplemented, "elements of type {} are not supported here.", type);
}

}  // namespace loadstone
