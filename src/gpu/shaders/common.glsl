// The shaders are written in what GLSL and C++ have in common, and each API has a target.glsl with these macros:
//
//   CONSTANT                         declares a constant outside a function
//   SPECIALIZED(id, type, name, x)   a constant that each launch gives, and that the driver folds. x is its default
//   SIZE(id, name, x)                the same, for an int that sizes an array. src/cuda/kernels.cmake lists its values
//   PARAMETERS(type)                 declares the launch's parameters, `p`
//   READ_BUFFER, WRITE_BUFFER(slot, type, name)
//   UNROLL, DONT_UNROLL              go before a loop
//   OUTLINED                         goes before a long function that uses only its arguments, to keep one copy of it
//   INOUT(type)                      a parameter that is passed by reference
//   STORES_BYTES                     is defined if a buffer can be of uint8_t
//
// It also has group_number(), thread_number() and kKeepsDenormals. A variable outside a function is each thread's own,
// unless it is `shared`. Slots count from 1: first the buffers that a shader writes, then those that it reads.
// No shader uses subgroups, or any optional feature but the storing of 16 bits.
#include "target.glsl"
#include "storage.glsl"

int ceil_div(int a, int b) { return (a + b - 1) / b; }
bool is_within(int index, int size) { return uint(index) < uint(size); }
