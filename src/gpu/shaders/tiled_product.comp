// Matrix products and convolutions in float32, on any device. A convolution reads its windows from the image.
#include "common.glsl"
#include "product.glsl"

CONSTANT int kOperands = kFloatOperands;

#define SUMS vec4
uvec4 bits_of(vec4 quad) { return floatBitsToUint(quad); }
vec4 add_products(vec4 quad, uint own, uvec4 others) { return quad + uintBitsToFloat(own) * uintBitsToFloat(others); }

#include "plain_engine.glsl"
#include "float_tiles.glsl"
