// Products of a warp's matrices, from the instructions that its architecture has.
//
// The left is 16 rows and the right 8 columns, of eight words each. Lane 4g + t holds word t of row g, that of row
// g + 8, and then word t + 4 of each. Of the right it holds words t and t + 4 of column g. Of the sums it holds columns
// 2t and 2t + 1 of row g, and then of row g + 8.
#pragma once

#if LOADSTONE_ARCHITECTURE >= 80
#define HAS_TF32

inline vec4 multiply_half_matrices(vec4 sums, uvec4 left, uvec2 right) { return mma_m16n8k16_f16(sums, left, right); }
inline ivec4 multiply_byte_matrices(ivec4 sums, uvec4 left, uvec2 right) { return mma_m16n8k32_s8(sums, left, right); }

inline uvec4 rounded_to_tf32(vec4 quad) {
  return {cvt_tf32(quad.x), cvt_tf32(quad.y), cvt_tf32(quad.z), cvt_tf32(quad.w)};
}

// Of floats, to about 2^-21 of each term. A float is its nearest TF32 number plus a rest, whose first 11 bits the units
// read. The product of the two rests is left out. A factor that is not finite gives NaN.
inline vec4 split_product(uvec4 left, uvec2 right) {
  const uvec4 high_left = left + 0x1000u & 0xFFFFE000u;
  const uvec2 high_right = right + 0x1000u & 0xFFFFE000u;
  const uvec4 low_left = floatBitsToUint(uintBitsToFloat(left) - uintBitsToFloat(high_left));
  const uvec2 low_right = floatBitsToUint(uintBitsToFloat(right.xyxy) - uintBitsToFloat(high_right.xyxy)).xy;
  const vec4 rests = mma_m16n8k8_tf32(mma_m16n8k8_tf32(vec4(0), low_left, high_right), high_left, low_right);
  return mma_m16n8k8_tf32(rests, high_left, high_right);
}
#elif LOADSTONE_ARCHITECTURE >= 75
inline vec4 multiply_half_matrices(vec4 sums, uvec4 left, uvec2 right) {
  return mma_m16n8k8_f16(mma_m16n8k8_f16(sums, left.xy, right.x), left.zw, right.y);
}

inline ivec4 multiply_byte_matrices(ivec4 sums, uvec4 left, uvec2 right) {
  return ivec4(mma_m8n8k16_s8(mma_m8n8k16_s8(sums.xy, left.x, right.x), left.z, right.y),
               mma_m8n8k16_s8(mma_m8n8k16_s8(sums.zw, left.y, right.x), left.w, right.y));
}
#endif
