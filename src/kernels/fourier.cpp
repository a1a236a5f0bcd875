#include "kernels/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace loadstone::kernels {
namespace {

using Complex = Fourier::Complex;

// A factor p costs p multiplications per element. Beyond this, three padded transforms cost less.
constexpr int64_t kLargestFactor = 61;

// exp(-2 pi i turn / turns). Whole quarter turns are exact, so that a real spectrum has no stray imaginary part.
Complex root_of_unity(int64_t turn, int64_t turns) {
  const int64_t quarters = 4 * turn / turns;
  const double angle = std::numbers::pi / 2 * static_cast<double>(4 * turn % turns) / static_cast<double>(turns);
  Complex root(std::cos(angle), -std::sin(angle));
  for (int64_t i = 0; i < quarters; ++i) root = {root.imag(), -root.real()};
  return root;
}

// The library's product checks for infinities, which makes it several times slower.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// One pass, for `stride` transforms side by side. Their inputs are `gap` apart, and `first` numbers their twiddles.
struct Butterflies {
  const Complex* from;
  Complex* to;
  const Complex* roots;
  int64_t gap, stride, first;

  // The roots of 4 are 1, -i, -1 and i, which need no multiplication.
  void of_four() const {
    for (int64_t i = 0; i < stride; ++i) {
      const Complex even_sum = from[i] + from[2 * gap + i];
      const Complex even_difference = from[i] - from[2 * gap + i];
      const Complex odd_sum = from[gap + i] + from[3 * gap + i];
      const Complex odd_difference = from[gap + i] - from[3 * gap + i];
      const Complex turned = {odd_difference.imag(), -odd_difference.real()};
      to[i] = even_sum + odd_sum;
      to[stride + i] = times(even_difference + turned, roots[first]);
      to[2 * stride + i] = times(even_sum - odd_sum, roots[2 * first]);
      to[3 * stride + i] = times(even_difference - turned, roots[3 * first]);
    }
  }

  void of_any(int64_t factor) const {
    for (int64_t k = 0; k < factor; ++k) {
      for (int64_t i = 0; i < stride; ++i) {
        Complex sum = from[i];
        for (int64_t j = 1, turn = k; j < factor; ++j, turn += turn + k < factor ? k : k - factor)
          sum += times(from[j * gap + i], roots[turn * gap]);
        to[k * stride + i] = k > 0 ? times(sum, roots[first * k]) : sum;
      }
    }
  }
};

}  // namespace

Fourier::Fourier(int64_t length) : length_(length), size_(length) {
  for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  if (length > 1) size_ = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length_ - 1)));
}

void Fourier::make_tables(Complex* tables, Complex* scratch) {
  for (int64_t i = 0; i < size_; ++i) tables[i] = root_of_unity(i, size_);
  roots_ = tables;
  if (size_ == length_) return;

  Complex* spectrum = tables + size_;
  Complex* chirp = spectrum + size_;
  std::fill_n(spectrum, size_, Complex());
  for (int64_t i = 0, square = 0; i < length_; square = (square + 2 * i + 1) % (2 * length_), ++i) {
    chirp[i] = root_of_unity(square, 2 * length_);
    spectrum[i] = spectrum[(size_ - i) % size_] = std::conj(chirp[i]) / static_cast<double>(size_);
  }
  transform_by_factors(spectrum, scratch);
  chirp_ = chirp;
  chirp_spectrum_ = spectrum;
}

void Fourier::transform(Complex* values, Complex* scratch) const {
  size_ != length_ ? transform_by_chirp(values, scratch) : transform_by_factors(values, scratch);
}

// Stockham's order: each pass reads one buffer and writes the other, and nothing is left to unscramble.
void Fourier::transform_by_factors(Complex* values, Complex* scratch) const {
  Complex* from = values;
  Complex* to = scratch;
  for (int64_t stride = 1; stride < size_;) {
    int64_t factor = size_ / stride % 4 == 0 ? 4 : 2;
    while (size_ / stride % factor != 0) ++factor;
    const int64_t gap = size_ / factor;
    for (int64_t first = 0; first < gap; first += stride) {
      const Butterflies butterflies = {from + first, to + first * factor, roots_, gap, stride, first};
      factor == 4 ? butterflies.of_four() : butterflies.of_any(factor);
    }
    stride *= factor;
    std::swap(from, to);
  }
  if (from != values) std::copy_n(from, size_, values);
}

void Fourier::transform_by_chirp(Complex* values, Complex* scratch) const {
  for (int64_t i = 0; i < size_; ++i) scratch[i] = i < length_ ? times(values[i], chirp_[i]) : 0;
  transform_by_factors(scratch, scratch + size_);
  // Conjugating before and after a transform inverts it.
  for (int64_t i = 0; i < size_; ++i) scratch[i] = std::conj(times(scratch[i], chirp_spectrum_[i]));
  transform_by_factors(scratch, scratch + size_);
  for (int64_t i = 0; i < length_; ++i) values[i] = times(std::conj(scratch[i]), chirp_[i]);
}

}  // namespace loadstone::kernels
