// What the shaders of src/gpu need of their API, in GLSL. src/gpu/shaders/common.glsl describes it.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require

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
#define UNROLL [[unroll]]
#define DONT_UNROLL [[dont_unroll]]
#define OUTLINED
#define INOUT(type) inout type

layout(local_size_x = kThreads) in;
SPECIALIZED(kKeepsDenormalsId, bool, kKeepsDenormals, false)

// The host cuts a dispatch into pieces, to keep within the device's limits and the system's watchdog.
layout(push_constant) uniform Piece { int first_group; };

int group_number() { return first_group + int(gl_WorkGroupID.x); }
int thread_number() { return int(gl_LocalInvocationID.x); }
