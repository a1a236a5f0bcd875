// The shaders are written in what GLSL and C++ have in common, and each API has a target.glsl with these macros:
//
//   CONSTANT                         declares a constant outside a function
//   SPECIALIZED(id, type, name, x)   a constant that each launch gives, and that the driver folds. x is its default
//   SIZE(id, name, x)                the same, for an int that sizes an array. src/cuda/kernels.cmake lists its values
//   PARAMETERS(type)                 declares the launch's parameters, `p`
//   READ_BUFFER, WRITE_BUFFER(slot, type, name)
//   AFTER(buffer, index, i)          its element index + i. A constant i becomes part of the instruction
//   UNROLL, DONT_UNROLL              go before a loop
//   OUTLINED                         goes before a long function that uses only its arguments, to keep one copy of it
//   INOUT(type)                      a parameter that is passed by reference
//   HAS_IEEE_FUNCTIONS               is defined if comparisons, division and built-in functions heed IEEE 754
//   STORES_BYTES                     is defined if a buffer can be of uint8_t
//
// It also has these:
//
//   group_number(), thread_number()
//   kKeepsDenormals, kUnpacksHalves  the second says that unpackHalf2x16 is exact
//   kSubgroupSize, shuffle_xor()     a subgroup is that many neighbouring threads. It is 1 without subgroups
//   rough_inverse(x)                 1 / x within a few roundings, for moderate x
//   masked_into(base, word, mask)    base | word & mask, in one instruction
//   add_byte_products(sum, a, b)     for the four signed bytes of two words
//
// A variable outside a function is each thread's own, unless it is `shared`. Slots count from 1: first the buffers that
// a shader writes, then those that it reads.
#include "target.glsl"
#include "storage.glsl"

int ceil_div(int a, int b) { return (a + b - 1) / b; }
bool is_within(int index, int size) { return uint(index) < uint(size); }
