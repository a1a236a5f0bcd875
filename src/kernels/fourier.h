#pragma once

#include <complex>
#include <cstdint>
#include <memory>

namespace loadstone::kernels {

// The forward discrete Fourier transform of one length, in O(n log n) for every length. It wraps DUCC's FFT.
class Fourier {
 public:
  using Complex = std::complex<double>;

  // Computes the twiddle factors, which count against the thread's memory budget while this object lives.
  explicit Fourier(int64_t length);
  ~Fourier();

  int64_t length() const { return length_; }

  // Returns the number of elements of scratch memory that `transform` may use. The most is needed for a prime length,
  // which Bluestein's method turns into a convolution in two buffers of a little over twice the length.
  static int64_t scratch_size(int64_t length);

  // Overwrites `values` and returns the spectrum, which lies in one of the two buffers. It allocates nothing, and
  // several threads may call it at once.
  const Complex* transform(Complex* values, Complex* scratch) const;

 private:
  struct Plan;

  int64_t length_;
  std::unique_ptr<const Plan> plan_;
};

}  // namespace loadstone::kernels
