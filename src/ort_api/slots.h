// The functions in ORT's tables. Each has a signature, "result(arguments)", with a letter for each type:
//
//   s status    v void    p pointer    z size_t    i 32-bit integer or enum    l 64-bit integer    f float    b bool
//
// A capital is a pointer to that type. The signature gives a function that we lack the right stack size under stdcall,
// and the compiler holds each function that we have to it. A test holds the lists to Microsoft's header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <type_traits>

namespace loadstone::ort_api {

enum class Slot {
#define LOADSTONE_SLOT(name, signature) name,
#include "ort_api/api_slots.inc"
#include "ort_api/compile_slots.inc"
#include "ort_api/directml_slots.inc"
#include "ort_api/editor_slots.inc"
#include "ort_api/plugin_slots.inc"
#undef LOADSTONE_SLOT
};

struct SlotDescription {
  const char* name;
  std::string_view signature;

  constexpr char result() const { return signature[0]; }
  constexpr std::string_view arguments() const { return signature.substr(2, signature.size() - 3); }
};

inline constexpr SlotDescription kSlots[] = {
#define LOADSTONE_SLOT(name, signature) {#name, signature},
#include "ort_api/api_slots.inc"
#include "ort_api/compile_slots.inc"
#include "ort_api/directml_slots.inc"
#include "ort_api/editor_slots.inc"
#include "ort_api/plugin_slots.inc"
#undef LOADSTONE_SLOT
};

constexpr size_t index_of(Slot slot) { return static_cast<size_t>(slot); }

inline constexpr size_t kSlotCount = std::size(kSlots);
inline constexpr size_t kFirstCompileSlot = index_of(Slot::ReleaseModelCompilationOptions);
inline constexpr size_t kFirstDirectMlSlot = index_of(Slot::SessionOptionsAppendExecutionProvider_DML);
inline constexpr size_t kFirstEditorSlot = index_of(Slot::CreateTensorTypeInfo);
inline constexpr size_t kFirstPluginSlot = index_of(Slot::CreateEpDevice);

// Whether the letter can stand for the C type T.
template <class T>
constexpr bool has_letter(char letter) {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_void_v<Plain>) {
    return letter == 'v';
  } else if constexpr (std::is_pointer_v<Plain>) {
    using Pointee = std::remove_pointer_t<Plain>;
    if constexpr (std::is_scalar_v<Pointee>) {
      if (letter >= 'A' && letter <= 'Z') return has_letter<Pointee>(static_cast<char>(letter - 'A' + 'a'));
    }
    return letter == 'p';
  } else {
    constexpr bool kIsInteger = std::is_integral_v<Plain> || std::is_enum_v<Plain>;
    return (letter == 'z' && std::is_same_v<Plain, size_t>) || (letter == 'i' && kIsInteger && sizeof(Plain) == 4) ||
           (letter == 'l' && kIsInteger && sizeof(Plain) == 8) || (letter == 'f' && std::is_same_v<Plain, float>) ||
           (letter == 'b' && std::is_same_v<Plain, bool>);
  }
}

// The type of a value that is passed with this letter. Every pointer is a void*.
template <char Letter>
using TypeOfLetter = std::conditional_t<
    Letter == 'v', void,
    std::conditional_t<
        Letter == 'z', size_t,
        std::conditional_t<Letter == 'i', int32_t,
                           std::conditional_t<Letter == 'l', int64_t,
                                              std::conditional_t<Letter == 'f', float,
                                                                 std::conditional_t<Letter == 'b', bool, void*>>>>>>;

}  // namespace loadstone::ort_api
