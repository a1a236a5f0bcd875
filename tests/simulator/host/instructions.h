// Takes the place of src/cuda/kernels/nvptx/instructions.h.
#pragma once

inline uvec4 in_warp(WarpInstruction instruction, uvec4 sums, uvec4 left, uvec2 right, const void* address = nullptr) {
  WarpOperands operands = {
      {sums.x, sums.y, sums.z, sums.w}, {left.x, left.y, left.z, left.w}, {right.x, right.y}, address};
  simulated_warp_instruction(instruction, &operands);
  return {operands.sums[0], operands.sums[1], operands.sums[2], operands.sums[3]};
}

inline uint shuffle_xor(uint value, int distance) { return in_warp(WarpInstruction::Shuffle, 0, value, distance).x; }
inline uvec4 load_matrices(const uvec4& chunk) { return in_warp(WarpInstruction::LoadMatrices, 0, 0, 0, &chunk); }
inline uvec4 load_transposed_matrices(const uvec4& chunk) {
  return in_warp(WarpInstruction::LoadTransposed, 0, 0, 0, &chunk);
}

inline vec4 mma_of_floats(WarpInstruction instruction, vec4 sums, uvec4 left, uvec2 right) {
  return uintBitsToFloat(in_warp(instruction, floatBitsToUint(sums), left, right));
}
inline vec4 mma_m16n8k8_f16(vec4 sums, uvec2 left, uint right) {
  return mma_of_floats(WarpInstruction::MmaHalves8, sums, left.xyxy, right);
}
inline vec4 mma_m16n8k16_f16(vec4 sums, uvec4 left, uvec2 right) {
  return mma_of_floats(WarpInstruction::MmaHalves16, sums, left, right);
}
inline vec4 mma_m16n8k16_bf16(vec4 sums, uvec4 left, uvec2 right) {
  return mma_of_floats(WarpInstruction::MmaBfloats16, sums, left, right);
}
inline vec4 mma_m16n8k8_tf32(vec4 sums, uvec4 left, uvec2 right) {
  return mma_of_floats(WarpInstruction::MmaTf32, sums, left, right);
}
inline ivec2 mma_m8n8k16_s8(ivec2 sums, uint left, uint right) {
  return ivec2(in_warp(WarpInstruction::MmaBytes16, uvec4(sums, 0, 0), left, right).xy);
}
inline ivec4 mma_m16n8k32_s8(ivec4 sums, uvec4 left, uvec2 right) {
  return ivec4(in_warp(WarpInstruction::MmaBytes32, uvec4(sums), left, right));
}

inline uint cvt_tf32(float x) { return x != x ? 0x7FFFE000u : floatBitsToUint(x) + 0x1000u & 0xFFFFE000u; }
inline uint masked_into(uint base, uint word, uint mask) { return base | (word & mask); }
inline float rough_inverse(float x) { return 1 / x; }

inline int add_byte_products(int sum, uint a, uint b) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<signed char>(a >> shift) * static_cast<signed char>(b >> shift);
  return sum;
}
