#include "loadstone/element_type.h"

#include <array>

namespace loadstone {
namespace {

struct TypeFacts {
  std::string_view name;
  int bits;
};

constexpr auto kTypeFacts = std::to_array<TypeFacts>({
    {"undefined", 0},      {"float32", 32},   {"uint8", 8},
    {"int8", 8},           {"uint16", 16},    {"int16", 16},
    {"int32", 32},         {"int64", 64},     {"string", 8 * sizeof(std::string)},
    {"bool", 8},           {"float16", 16},   {"float64", 64},
    {"uint32", 32},        {"uint64", 64},    {"complex64", 64},
    {"complex128", 128},   {"bfloat16", 16},  {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8}, {"float8e5m2", 8}, {"float8e5m2fnuz", 8},
    {"uint4", 4},          {"int4", 4},       {"float4e2m1", 4},
    {"float8e8m0", 8},     {"uint2", 2},      {"int2", 2},
    {"float6e2m3", 6},     {"float6e3m2", 6},
});
static_assert(kTypeFacts.size() == static_cast<size_t>(ElementType::Float6E3M2) + 1);

}  // namespace

std::optional<ElementType> element_type_from_onnx(int64_t number) {
  if (number < 1 || number >= std::ssize(kTypeFacts)) return std::nullopt;
  return static_cast<ElementType>(number);
}

std::string_view name_of(ElementType type) { return kTypeFacts[static_cast<size_t>(type)].name; }

int bits_of(ElementType type) { return kTypeFacts[static_cast<size_t>(type)].bits; }

}  // namespace loadstone
