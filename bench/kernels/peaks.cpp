#include "peaks.h"

#include <cstdint>

namespace loadstone::bench {
namespace {

constexpr int kRounds = 250000;

// Twelve independent sums, in registers 0 to 11, cover the latency of every unit that we know of.
constexpr double kSums = 12;
#define TWELVE_TIMES(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr\n"
#define CLEAR_FOURTEEN(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13\n" instruction "\n.endr\n"

#if defined(__x86_64__)
#define REPEAT(clear, step, end)                                                                                    \
  int rounds = kRounds;                                                                                             \
  __asm__ volatile(CLEAR_FOURTEEN(clear) ".p2align 5\n1:\n" TWELVE_TIMES(step) "dec %0\njnz 1b\n" end               \
                   : "+r"(rounds)                                                                                   \
                   :                                                                                                \
                   : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
                     "xmm11", "xmm12", "xmm13")
#define REPEAT_WIDE(step) REPEAT("vpxor %%xmm\\n, %%xmm\\n, %%xmm\\n", step, "vzeroupper")
#else
#define REPEAT(step)                                                                                             \
  int rounds = kRounds;                                                                                          \
  __asm__ volatile(CLEAR_FOURTEEN("movi v\\n\\().4s, #0") "1:\n" TWELVE_TIMES(step) "subs %w0, %w0, #1\nb.ne 1b" \
                   : "+r"(rounds)                                                                                \
                   :                                                                                             \
                   : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13")
#endif

}  // namespace

#if defined(__x86_64__)
double multiply_floats(std::string_view instruction_set) {
  if (instruction_set.starts_with("avx512")) {
    REPEAT_WIDE("vfmadd231ps %%zmm12, %%zmm13, %%zmm\\n");
    return kRounds * kSums * 16;
  }
  if (instruction_set == "avx2") {
    REPEAT_WIDE("vfmadd231ps %%ymm12, %%ymm13, %%ymm\\n");
    return kRounds * kSums * 8;
  }
  REPEAT("pxor %%xmm\\n, %%xmm\\n", "movaps %%xmm12, %%xmm13\nmulps %%xmm12, %%xmm13\naddps %%xmm13, %%xmm\\n", "");
  return kRounds * kSums * 4;
}

double multiply_bytes(std::string_view instruction_set) {
  if (instruction_set != "avx512vnni") return 0;
  REPEAT_WIDE("vpdpbusd %%zmm12, %%zmm13, %%zmm\\n");
  return kRounds * kSums * 64;
}
#else
double multiply_floats(std::string_view /*instruction_set*/) {
  REPEAT("fmla v\\n\\().4s, v12.4s, v13.4s");
  return kRounds * kSums * 4;
}

double multiply_bytes(std::string_view instruction_set) {
  if (instruction_set != "dotprod") return 0;
  REPEAT(".arch armv8.2-a+dotprod\nsdot v\\n\\().4s, v12.16b, v13.16b");
  return kRounds * kSums * 16;
}
#endif

double read_memory(std::span<const std::byte> memory) {
  constexpr size_t kLine = 64;
  const size_t part = memory.size() / 4 / kLine * kLine;
  const auto* bytes = reinterpret_cast<const volatile uint8_t*>(memory.data());
  for (size_t i = 0; i < part; i += kLine) {
    for (size_t stream = 0; stream < 4; ++stream) static_cast<void>(bytes[stream * part + i]);
  }
  return static_cast<double>(4 * part);
}

}  // namespace loadstone::bench
