// What the shaders of src/gpu need of their API, in GLSL. src/gpu/shaders/common.glsl describes it.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
// spirv.cmake compiles a shader with and without each of the first two, if it has a use for them.
#ifdef HAS_DOT_PRODUCTS
#extension GL_EXT_integer_dot_product : require
#endif
#ifdef HAS_SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
#ifdef HAS_MATRIX_UNITS
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#pragma use_vulkan_memory_model
#endif

#include "interface.h"

#define CONSTANT const
#define SPECIALIZED(id, type, name, initial) layout(constant_id = id) const type name = initial;
#define SIZE(id, name, initial) SPECIALIZED(id, int, name, initial)
#define PARAMETERS(type) layout(binding = 0) uniform Parameters { type p; };
#define READ_BUFFER(slot, type, name) layout(binding = slot) readonly buffer Buffer_##name { type name[]; };
// A shader whose threads use the same element of an output in turn defines OUTPUT_IS_SHARED.
#ifdef OUTPUT_IS_SHARED
#define WRITE_BUFFER(slot, type, name) layout(binding = slot) coherent buffer Buffer_##name { type name[]; };
#else
#define WRITE_BUFFER(slot, type, name) layout(binding = slot) buffer Buffer_##name { type name[]; };
#endif
#define AFTER(buffer, index, i) buffer[(index) + (i)]
#define UNROLL [[unroll]]
#define DONT_UNROLL [[dont_unroll]]
#define OUTLINED
#define INOUT(type) inout type

layout(local_size_x = kThreads) in;
// In the order of driver/pipelines.cpp.
SPECIALIZED(kFormatsId + 1, bool, kKeepsDenormals, false)
SPECIALIZED(kFormatsId + 2, bool, kUnpacksHalves, false)
SPECIALIZED(kFormatsId + 3, int, kSubgroupSize, 1)
// The shape of a cooperative matrix product. Its depth is in pairs of words.
SPECIALIZED(kFormatsId + 4, int, kMatrixRows, 16)
SPECIALIZED(kFormatsId + 5, int, kMatrixColumns, 16)
SPECIALIZED(kFormatsId + 6, int, kMatrixPairs, 4)

// The host cuts a dispatch into pieces, to keep within the device's limits and the system's watchdog.
layout(push_constant) uniform Piece { int first_group; };

int group_number() { return first_group + int(gl_WorkGroupID.x); }

#ifdef HAS_SUBGROUPS
// The pipeline demands full subgroups.
int thread_number() { return int(gl_SubgroupID) * kSubgroupSize + int(gl_SubgroupInvocationID); }
uint shuffle_xor(uint value, int distance) { return subgroupShuffleXor(value, distance); }
#else
int thread_number() { return int(gl_LocalInvocationID.x); }
uint shuffle_xor(uint value, int distance) { return value; }
#endif

uint masked_into(uint base, uint word, uint mask) { return base | word & mask; }
float rough_inverse(float x) { return 1 / x; }

int add_byte_products(int sum, uint a, uint b) {
#ifdef HAS_DOT_PRODUCTS
  return sum + dotPacked4x8EXT(int(a), int(b));
#else
  UNROLL for (int i = 0; i < 32; i += 8) sum += bitfieldExtract(int(a), i, 8) * bitfieldExtract(int(b), i, 8);
  return sum;
#endif
}
