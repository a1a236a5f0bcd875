// What the shaders of src/gpu need of their API, in C++. src/gpu/shaders/common.glsl describes it.
#pragma once

#define CONSTANT static constexpr
#define SPECIALIZED(id, type, name, initial) const type name = specialized_value<id, initial>();
#define SIZE(id, name, initial) static constexpr int name = LOADSTONE_SIZE_##id;
#define PARAMETERS(type)   \
  using Parameters = type; \
  const type& p = *static_cast<const type*>(parameters);
#define READ_BUFFER(slot, type, name) const ReadOnly<type> name = {static_cast<const type*>(buffers.slots[slot - 1])};
#define WRITE_BUFFER(slot, type, name) type* const name = static_cast<type*>(buffers.slots[slot - 1]);
#define AFTER(buffer, index, i) (buffer + (index))[i]
#define UNROLL _Pragma("unroll")
#define DONT_UNROLL _Pragma("nounroll")
#define OUTLINED static __attribute__((noinline))
#define INOUT(type) type&
#define HAS_IEEE_FUNCTIONS
#define STORES_BYTES

static constexpr bool kKeepsDenormals = true;
static constexpr bool kUnpacksHalves = true;
static constexpr int kSubgroupSize = 32;
