// Winograd's method along one axis: 4 outputs of a filter of r taps from r + 3 multiplications.
//
//   outputs = Output x ((Filter x taps) * (Input x inputs))
//
// The matrices come from evaluating polynomials at r + 3 points (Toom and Cook). The points are pairs of opposite sign,
// then 0, then infinity if the count is even. So a pair's rows, or for Output its columns, differ only in the signs of
// their odd entries. The functions run only at compile time, so files of any instruction set may include this.
#pragma once

#include "kernels/kernel_table.h"

namespace loadstone::kernels {

inline constexpr int kWinogradOutputs = 4;
inline constexpr int kFewestWinogradTaps = 2;
// Rounding errors are 2.1, 2.9, 3.9 and 5.5 times those of a plain sum, for each axis. They grow faster from there.
inline constexpr int kMostWinogradTaps = 5;
inline constexpr int kMostWinogradPoints = kMostWinogradTaps + kWinogradOutputs - 1;

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array's functions would be shared between instruction sets.
struct WinogradMatrix {
  int rows;
  int columns;
  float at[kMostWinogradPoints][kMostWinogradPoints];
};

// For each count of taps, the multiples of 1/8 that spread the least rounding error, by a search of all up to 3.
inline constexpr double kWinogradPairs[][3] = {{0.75, 3}, {0.625, 1.5}, {0.625, 1.125, 2.75}, {0.5, 1, 2}};

consteval double winograd_point(int taps, int number) {
  return number / 2 >= (taps + 2) / 2
             ? 0
             : kWinogradPairs[taps - kFewestWinogradTaps][number / 2] * (number % 2 == 0 ? 1 : -1);
}

consteval WinogradMatrix winograd_matrix(WinogradStep step, int taps) {
  const int points = taps + kWinogradOutputs - 1;
  const int finite = points - 1 + points % 2;
  const int size = step == WinogradStep::Input ? points : step == WinogradStep::Filter ? taps : kWinogradOutputs;
  WinogradMatrix matrix =
      step == WinogradStep::Output ? WinogradMatrix{size, points, {}} : WinogradMatrix{points, size, {}};
  for (int number = 0; number < points; ++number) {
    // The polynomial whose roots are the other finite points, and its value at this one.
    double others[kMostWinogradPoints + 1] = {1};
    double value = 1;
    const double point = winograd_point(taps, number);
    for (int other = 0; other < finite; ++other) {
      if (other == number) continue;
      const double root = winograd_point(taps, other);
      for (int k = points; k >= 0; --k) others[k] = (k > 0 ? others[k - 1] : 0) - root * others[k];
      value *= point - root;
    }
    double power = 1;
    for (int k = 0; k < size; ++k, power *= point) {
      const double at_infinity = k == size - 1 ? 1 : 0;
      if (step == WinogradStep::Input) matrix.at[number][k] = static_cast<float>(others[k]);
      if (step == WinogradStep::Filter)
        matrix.at[number][k] = static_cast<float>(number < finite ? power / value : at_infinity);
      if (step == WinogradStep::Output)
        matrix.at[k][number] = static_cast<float>(number < finite ? power : at_infinity);
    }
  }
  return matrix;
}

template <int kTaps>
inline constexpr WinogradMatrix kMatricesOfTaps[] = {winograd_matrix(WinogradStep::Input, kTaps),
                                                     winograd_matrix(WinogradStep::Filter, kTaps),
                                                     winograd_matrix(WinogradStep::Output, kTaps)};

// By taps, from the fewest on, and then by step.
inline constexpr const WinogradMatrix* kWinogradMatrices[] = {kMatricesOfTaps<2>, kMatricesOfTaps<3>,
                                                              kMatricesOfTaps<4>, kMatricesOfTaps<5>};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace loadstone::kernels
