// Every shader has its parameters at binding 0, then the buffers that it writes, then those that it reads.
// None uses subgroups, or any optional feature but the storing of 16 bits.
#extension GL_EXT_control_flow_attributes : require

#include "interface.h"
#include "storage.glsl"

layout(local_size_x = kThreads) in;

// The host cuts a dispatch into pieces, to keep within the device's limits and the system's watchdog.
layout(push_constant) uniform Piece { int first_group; };

int group_number() { return first_group + int(gl_WorkGroupID.x); }
int thread_number() { return int(gl_LocalInvocationID.x); }

int ceil_div(int a, int b) { return (a + b - 1) / b; }
bool is_within(int index, int size) { return uint(index) < uint(size); }
