#include "base/platform/cpu.h"

#if defined(__x86_64__) || defined(__i386__)
#define LOADSTONE_X86
#include <cpuid.h>
#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(_WIN32)
#include <windows.h>
#elif defined(__linux__)
#include <sys/auxv.h>

#include <charconv>

#include "base/platform/files.h"
#endif

namespace loadstone::platform {

#ifdef LOADSTONE_X86
namespace {

struct CpuidRegisters {
  unsigned a = 0, b = 0, c = 0, d = 0;
};

// All zeros for a leaf that the processor lacks.
CpuidRegisters query_cpuid(unsigned leaf, unsigned subleaf = 0) {
  CpuidRegisters r;
  __get_cpuid_count(leaf, subleaf, &r.a, &r.b, &r.c, &r.d);
  return r;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Intel describes its caches in leaf 4, and AMD in leaf 0x8000001D, in one format.
void read_cache_size(unsigned leaf, Processor& processor) {
  constexpr unsigned kMostCaches = 8;
  for (unsigned index = 0; index < kMostCaches; ++index) {
    const CpuidRegisters r = query_cpuid(leaf, index);
    if ((r.a & 31) == 0) return;
    if ((r.a >> 5 & 7) != 2) continue;
    const int64_t ways = (r.b >> 22) + 1;
    processor.level2_bytes = ways * ((r.b >> 12 & 0x3FF) + 1) * ((r.b & 0xFFF) + 1) * (int64_t{r.c} + 1);
  }
}

}  // namespace

Processor detect_processor() {
  const CpuidRegisters basic = query_cpuid(1);
  const CpuidRegisters extended = query_cpuid(7);
  // The registers that the operating system saves on a switch.
  constexpr unsigned kYmmState = 0x6;
  constexpr unsigned kZmmState = 0xE6;
  unsigned saved = 0;
  if (has_all(basic.c, bit_OSXSAVE)) __asm__("xgetbv" : "=a"(saved) : "c"(0) : "edx");

  Processor processor;
  processor.sse2 = has_all(basic.d, bit_SSE2);
  processor.avx2 = has_all(saved, kYmmState) && has_all(extended.b, bit_AVX2 | bit_BMI | bit_BMI2) &&
                   has_all(basic.c, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_POPCNT);
  constexpr unsigned kAvxVnni = 1 << 4;
  processor.avx_vnni = processor.avx2 && extended.a >= 1 && has_all(query_cpuid(7, 1).a, kAvxVnni);
  processor.avx512 = processor.avx2 && has_all(saved, kZmmState) &&
                     has_all(extended.b, bit_AVX512F | bit_AVX512CD | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  processor.avx512_vnni = processor.avx512 && has_all(extended.c, bit_AVX512VNNI);
  constexpr unsigned kAvx512Bf16 = 1 << 5;
  processor.avx512_bf16 = processor.avx512_vnni && extended.a >= 1 && has_all(query_cpuid(7, 1).a, kAvx512Bf16);
  constexpr unsigned kTileState = 0x60000;
  constexpr unsigned kAmxBf16TileInt8 = 1 << 22 | 1 << 24 | 1 << 25;
  processor.amx = processor.avx512_bf16 && has_all(saved, kTileState) && has_all(extended.d, kAmxBf16TileInt8);
  read_cache_size(4, processor);
  read_cache_size(0x8000001D, processor);
  return processor;
}

void relax() { __builtin_ia32_pause(); }

#else

Processor detect_processor() {
  Processor processor;
#ifdef __aarch64__
  processor.neon = true;
#endif
#if defined(_WIN32)
  constexpr DWORD kDotProductFeature = 43;
  processor.dotprod = IsProcessorFeaturePresent(kDotProductFeature) != 0;
  constexpr DWORD kI8mmFeature = 66;
  constexpr DWORD kBf16Feature = 68;
  processor.i8mm =
      processor.dotprod && IsProcessorFeaturePresent(kI8mmFeature) != 0 && IsProcessorFeaturePresent(kBf16Feature) != 0;
#elif defined(__APPLE__)
  // Every Mac of this kind has it. I8MM is left off, since Apple's cores are not known to gain by it.
  processor.dotprod = processor.neon;
  size_t size = sizeof(int64_t);
  sysctlbyname("hw.l2cachesize", &processor.level2_bytes, &size, nullptr, 0);
#elif defined(__linux__)
  constexpr unsigned long kDotProductCapability = 1UL << 20;
  processor.dotprod = processor.neon && (getauxval(AT_HWCAP) & kDotProductCapability) != 0;
  constexpr unsigned long kI8mmAndBf16Capabilities = 1UL << 13 | 1UL << 14;
  processor.i8mm = processor.dotprod && (getauxval(AT_HWCAP2) & kI8mmAndBf16Capabilities) == kI8mmAndBf16Capabilities;
  const std::string size = read_system_file("/sys/devices/system/cpu/cpu0/cache/index2/size");
  int64_t kibibytes = 0;
  std::from_chars(size.data(), size.data() + size.size(), kibibytes);
  if (kibibytes > 0) processor.level2_bytes = kibibytes << 10;
#endif
  return processor;
}

void relax() {
#ifdef __aarch64__
  __asm__ volatile("yield");
#endif
}

#endif

bool request_amx() {
#if defined(__x86_64__) && defined(__linux__)
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return true;
#endif
}

uint32_t processor_vendor() {
#ifdef LOADSTONE_X86
  const unsigned maker = query_cpuid(0).b;
  return maker == signature_INTEL_ebx ? 0x8086 : maker == signature_AMD_ebx ? 0x1022 : 0;
#else
  return 0;
#endif
}

}  // namespace loadstone::platform
