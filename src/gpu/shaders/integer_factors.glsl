// What the shaders for products of bytes read.
#include "integers.glsl"
#include "lanes.glsl"
#include "product_places.glsl"

ANY_INPUT(2, left)
READ_BUFFER(2, uvec4, left_chunks)
ANY_INPUT(3, right)
READ_BUFFER(3, uvec4, right_chunks)
ANY_INPUT(4, left_zeros)
ANY_INPUT(5, right_zeros)
ANY_INPUT(6, bias)

CONSTANT int kOperands = kByteOperands;
