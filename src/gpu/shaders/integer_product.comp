// Products and convolutions of bytes, with exact sums, on any device.
#include "common.glsl"
#include "integer_factors.glsl"

#define SUMS ivec4
uvec4 bits_of(ivec4 quad) { return uvec4(quad); }

ivec4 add_products(ivec4 quad, uint own, uvec4 others) {
  UNROLL for (int i = 0; i < 4; ++i) quad[i] = add_byte_products(quad[i], own, others[i]);
  return quad;
}

#include "plain_engine.glsl"
#include "integer_tiles.glsl"
