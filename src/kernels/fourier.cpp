#include "kernels/fourier.h"

#include <ducc0/infra/error_handling.h>

#include "base/arithmetic.h"
#include "base/format.h"
#include "base/memory_budget.h"

// DUCC formats its assertions with iostreams, which would add 0.5 MB of the C++ library's locales to our binaries.
#undef MR_fail
#define MR_fail(...) ::loadstone::fail(::loadstone::ErrorCode::Fail, "an assertion failed in the FFT library.")
// With these, DUCC is header-only, starts no threads, and allocates nothing during a transform.
#define DUCC0_NO_SIMD
#define DUCC0_NO_LOWLEVEL_THREADING
#include <ducc0/fft/fft1d_impl.h>

namespace loadstone::kernels {

struct Fourier::Plan {
  // DUCC allocates its tables itself. While it makes them for a prime length, it holds up to about this much.
  static constexpr int64_t kBytesPerElement = 11 * sizeof(Complex);

  explicit Plan(int64_t length)
      : charge(static_cast<size_t>(std::min<uint64_t>(checked_multiply(length, kBytesPerElement), SIZE_MAX))),
        fft(static_cast<size_t>(length)) {}

  MemoryCharge charge;
  ducc0::pocketfft_c<double> fft;
};

Fourier::Fourier(int64_t length) : length_(length), plan_(std::make_unique<Plan>(length)) {
  if (plan_->fft.bufsize() > static_cast<uint64_t>(scratch_size(length)))
    fail(ErrorCode::Fail, "a Fourier transform of length {} needs more scratch memory than was planned.", length);
}

Fourier::~Fourier() = default;

int64_t Fourier::scratch_size(int64_t length) { return checked_multiply(length, 5); }

const Fourier::Complex* Fourier::transform(Complex* values, Complex* scratch) const {
  using Pair = ducc0::Cmplx<double>;
  static_assert(sizeof(Pair) == sizeof(Complex));
  return reinterpret_cast<const Complex*>(
      plan_->fft.exec(reinterpret_cast<Pair*>(values), reinterpret_cast<Pair*>(scratch), 1.0, /*fwd=*/true));
}

}  // namespace loadstone::kernels
