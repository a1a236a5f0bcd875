// The instructions of NVIDIA's processors that C++ cannot spell. Those of a warp must be reached by all its threads.
#pragma once

inline uint shuffle_xor(uint value, int distance) { return __nvvm_shfl_sync_bfly_i32(~0u, value, distance, 31); }

inline int add_byte_products(int sum, uint a, uint b) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

// Left to itself, the assembler makes two instructions of it where both the others are constants.
inline uint masked_into(uint base, uint word, uint mask) {
  asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(word) : "r"(mask), "r"(base));
  return word;
}

inline float rough_inverse(float x) { return __nvvm_rcp_approx_ftz_f(x); }

inline uint shared_address_of(const uvec4& chunk) {
  return static_cast<uint>(reinterpret_cast<__SIZE_TYPE__>((__attribute__((address_space(3))) void*)&chunk));
}

// Each thread names a chunk of shared memory, and eight neighbours make a matrix. Thread 4g + t gets word t of chunk g
// of each.
inline uvec4 load_matrices(const uvec4& chunk) {
  uint x, y, z, w;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
               : "r"(shared_address_of(chunk))
               : "memory");
  return {x, y, z, w};
}

// It gets the 16 bits at place g of chunks 2t and 2t + 1 instead.
inline uvec4 load_transposed_matrices(const uvec4& chunk) {
  uint x, y, z, w;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
               : "r"(shared_address_of(chunk))
               : "memory");
  return {x, y, z, w};
}

// matrices.h says which thread holds what.
#define LOADSTONE_MMA(name, Sum, constraint, instruction)                                  \
  inline Vector<Sum, 4> name(Vector<Sum, 4> sums, uvec4 left, uvec2 right) {               \
    Sum x = sums.x, y = sums.y, z = sums.z, w = sums.w;                                    \
    asm(instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"     \
        : constraint(x), constraint(y), constraint(z), constraint(w)                       \
        : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y)); \
    return {x, y, z, w};                                                                   \
  }

LOADSTONE_MMA(mma_m16n8k16_f16, float, "+f", "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32")
LOADSTONE_MMA(mma_m16n8k16_bf16, float, "+f", "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32")
LOADSTONE_MMA(mma_m16n8k8_tf32, float, "+f", "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32")
LOADSTONE_MMA(mma_m16n8k32_s8, int, "+r", "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32")

inline vec4 mma_m16n8k8_f16(vec4 sums, uvec2 left, uint right) {
  float x = sums.x, y = sums.y, z = sums.z, w = sums.w;
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
      : "r"(left.x), "r"(left.y), "r"(right));
  return {x, y, z, w};
}

inline ivec2 mma_m8n8k16_s8(ivec2 sums, uint left, uint right) {
  int x = sums.x, y = sums.y;
  asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+r"(x), "+r"(y)
      : "r"(left), "r"(right));
  return {x, y};
}

// To the nearest, and on a tie away from zero.
inline uint cvt_tf32(float x) {
  uint bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}
