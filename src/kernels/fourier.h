#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

namespace loadstone::kernels {

// The forward discrete Fourier transform of one length, in O(n log n) for every length.
class Fourier {
 public:
  using Complex = std::complex<double>;

  explicit Fourier(int64_t length);

  // How many elements `transform` needs to work in.
  int64_t scratch_size() const;
  // In place.
  void transform(Complex* values, Complex* scratch) const;

 private:
  void transform_by_factors(Complex* values, Complex* scratch) const;
  void transform_by_chirp(Complex* values, Complex* scratch) const;

  int64_t length_;
  std::vector<int64_t> factors_;
  std::vector<Complex> roots_;

  // A length with a large prime factor is done as a convolution, at a power of two (Bluestein's method).
  std::unique_ptr<Fourier> padded_;
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace loadstone::kernels
