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

}  // namespace

Fourier::Fourier(int64_t length) : length_(length) {
  int64_t rest = length;
  for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
    for (; rest % factor == 0; rest /= factor) factors_.push_back(factor);
  }
  if (rest == 1) {
    roots_.reserve(static_cast<size_t>(length));
    for (int64_t i = 0; i < length; ++i) roots_.push_back(root_of_unity(i, length));
    return;
  }

  const auto padded = static_cast<size_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  padded_ = std::make_unique<Fourier>(static_cast<int64_t>(padded));
  chirp_spectrum_.resize(padded);
  for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), ++i) {
    chirp_.push_back(root_of_unity(square, 2 * length));
    chirp_spectrum_[i] = chirp_spectrum_[(padded - i) % padded] = std::conj(chirp_[i]) / static_cast<double>(padded);
  }
  std::vector<Complex> scratch(padded);
  padded_->transform(chirp_spectrum_.data(), scratch.data());
}

int64_t Fourier::scratch_size() const { return padded_ ? 2 * padded_->length_ : length_; }

void Fourier::transform(Complex* values, Complex* scratch) const {
  padded_ ? transform_by_chirp(values, scratch) : transform_by_factors(values, scratch);
}

// Stockham's order: each pass reads one buffer and writes the other, and nothing is left to unscramble.
void Fourier::transform_by_factors(Complex* values, Complex* scratch) const {
  Complex* from = values;
  Complex* to = scratch;
  int64_t stride = 1;
  for (const int64_t factor : factors_) {
    const int64_t gap = length_ / factor;
    for (int64_t first = 0; first < gap; first += stride) {
      for (int64_t k = 0; k < factor; ++k) {
        Complex* sums = to + first * factor + k * stride;
        std::copy_n(from + first, stride, sums);
        for (int64_t j = 1; j < factor; ++j) {
          const Complex root = roots_[j * k % factor * gap];
          for (int64_t i = 0; i < stride; ++i) sums[i] += times(from[first + j * gap + i], root);
        }
        for (int64_t i = 0; k > 0 && i < stride; ++i) sums[i] = times(sums[i], roots_[first * k]);
      }
    }
    stride *= factor;
    std::swap(from, to);
  }
  if (from != values) std::copy_n(from, length_, values);
}

void Fourier::transform_by_chirp(Complex* values, Complex* scratch) const {
  const int64_t padded = padded_->length_;
  for (int64_t i = 0; i < padded; ++i) scratch[i] = i < length_ ? times(values[i], chirp_[i]) : 0;
  padded_->transform(scratch, scratch + padded);
  // Conjugating before and after a transform inverts it.
  for (int64_t i = 0; i < padded; ++i) scratch[i] = std::conj(times(scratch[i], chirp_spectrum_[i]));
  padded_->transform(scratch, scratch + padded);
  for (int64_t i = 0; i < length_; ++i) values[i] = times(std::conj(scratch[i]), chirp_[i]);
}

}  // namespace loadstone::kernels
