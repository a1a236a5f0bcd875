#include "base/platform/float_mode.h"

#if defined(__x86_64__) || defined(__i386__)
#include <xmmintrin.h>
#endif

namespace loadstone::platform {
namespace {

#if defined(__x86_64__) || defined(__i386__)
constexpr uint64_t kFlushBits = 0x8040;  // MXCSR: flush to zero, and denormals are zero.
constexpr uint64_t kModeBits = 0xFFC0;   // With the rounding mode and the masks of exceptions.
constexpr uint64_t kDefaultMode = 0x1F80;
uint64_t read_float_control() { return _mm_getcsr(); }
void write_float_control(uint64_t control) { _mm_setcsr(static_cast<unsigned>(control)); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = uint64_t{1} << 24;  // FPCR.FZ
constexpr uint64_t kModeBits = 0x07C89F00;          // With AHP, DN, the rounding mode, FZ16 and the traps.
constexpr uint64_t kDefaultMode = 0;
uint64_t read_float_control() {
  uint64_t control = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  return control;
}
void write_float_control(uint64_t control) { __asm__ volatile("msr fpcr, %0" : : "r"(control)); }
#else
constexpr uint64_t kFlushBits = 0;
constexpr uint64_t kModeBits = 0;
constexpr uint64_t kDefaultMode = 0;
uint64_t read_float_control() { return 0; }
void write_float_control(uint64_t) {}
#endif

// Returns the earlier bits. Writing the register stalls the pipeline, so it is skipped when nothing changes.
uint64_t exchange_mode_bits(uint64_t bits) {
  const uint64_t control = read_float_control();
  if ((control & kModeBits) != bits) write_float_control((control & ~kModeBits) | bits);
  return control & kModeBits;
}

}  // namespace

DenormalMode::DenormalMode(bool flush) : earlier_bits_(exchange_mode_bits(kDefaultMode | (flush ? kFlushBits : 0))) {}

DenormalMode::~DenormalMode() { exchange_mode_bits(earlier_bits_); }

bool DenormalMode::flushing() { return (read_float_control() & kFlushBits) != 0; }

}  // namespace loadstone::platform
