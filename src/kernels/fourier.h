#pragma once

#include <complex>
#include <cstdint>

namespace loadstone::kernels {

// The forward discrete Fourier transform of one length, in O(n log n) for every length.
class Fourier {
 public:
  using Complex = std::complex<double>;

  explicit Fourier(int64_t length);

  // In elements: for the tables, and for `make_tables` and `transform` to work in.
  int64_t table_size() const { return size_ == length_ ? size_ : 2 * size_ + length_; }
  int64_t scratch_size() const { return size_ == length_ ? size_ : 2 * size_; }

  // Comes before the first transform. The tables must outlive the last.
  void make_tables(Complex* tables, Complex* scratch);
  // In place.
  void transform(Complex* values, Complex* scratch) const;

 private:
  void transform_by_factors(Complex* values, Complex* scratch) const;
  void transform_by_chirp(Complex* values, Complex* scratch) const;

  int64_t length_;
  // A length with a large prime factor is done as a convolution, at this power of two (Bluestein's method).
  int64_t size_;
  const Complex* roots_ = nullptr;
  const Complex* chirp_ = nullptr;
  const Complex* chirp_spectrum_ = nullptr;
};

}  // namespace loadstone::kernels
