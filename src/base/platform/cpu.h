#pragma once

#include <cstdint>

namespace loadstone::platform {

// What the processor offers and the operating system has enabled.
struct Processor {
  bool sse2 = false;
  bool avx2 = false;  // With the rest of Haswell's set: FMA, F16C and BMI.
  bool avx_vnni = false;
  bool avx512 = false;  // F, CD, BW, DQ and VL.
  bool avx512_vnni = false;
  bool avx512_bf16 = false;  // With VNNI.
  bool amx = false;          // For bytes and bfloat16, with the above. See request_amx.
  bool neon = false;
  bool dotprod = false;
  bool i8mm = false;  // With dotprod and BF16.
  // The second-level cache of one core. Where the processor does not tell, this is small enough for any recent one.
  int64_t level2_bytes = int64_t{256} << 10;
};

Processor detect_processor();

// Whether this process may use AMX. Linux wants to be asked, and refuses if a thread's signal stack is too small.
bool request_amx();

// The maker's number on the PCI bus. 0 unless it is Intel or AMD.
uint32_t processor_vendor();

// Tells the processor that this thread is waiting in a loop.
void relax();

}  // namespace loadstone::platform
