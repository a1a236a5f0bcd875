// GridSample of images. Each thread makes one element.
#include "common.glsl"
#include "arithmetic.glsl"

SPECIALIZED(0, int, kTaps, kLinear)
SPECIALIZED(1, int, kOutside, kZerosOutside)

PARAMETERS(GridParameters)
INPUT(2, x)
INPUT(3, grid)

// A place on an axis: a pixel, and how far it is towards the next.
struct Place {
  int pixel;
  float fraction;
};

// Brings a pixel into the image, unless what lies outside is zero.
int folded(int pixel, int size) {
  const int period = 2 * (size - p.aligns_corners);
  if (kOutside == kZerosOutside) return pixel;
  if (kOutside == kBorderOutside || period <= 0) return max(min(pixel, size - 1), 0);
  const int phase = abs(pixel < 0 ? pixel + 1 - p.aligns_corners : pixel) % period;
  return phase < size ? phase : period - phase - 1 + p.aligns_corners;
}

// The nearest pixel is found in float32, so that ties fall as on the CPU.
Place nearest_place(float coordinate, int size) {
  const float shifted = add(coordinate, 1);
  const float position =
      p.aligns_corners != 0 ? multiply(0.5 * shifted, size - 1) : 0.5 * subtract(multiply(shifted, size), 1);
  const int below = int(floor(position));
  const float fraction = subtract(position, below);
  return Place(below + int(fraction > 0.5 || fraction == 0.5 && (folded(below, size) & 1) != 0), 0);
}

// Twice the position is coordinate * scale + size - 1. Both halves of the coordinate have exact products in an image
// of up to 4,096 pixels, so the fraction is not spoilt by the rounding of a large position.
Place exact_place(float coordinate, int size) {
  const float scale = size - p.aligns_corners;
  const float high = uintBitsToFloat(floatBitsToUint(coordinate) & ~0xFFFu);
  const int estimate = int(floor(0.5 * (coordinate * scale + (size - 1))));
  precise const float rest = 0.5 * ((high * scale + (size - 1 - 2 * estimate)) + (coordinate - high) * scale);
  const float whole = floor(rest);
  return Place(estimate + int(whole), subtract(rest, whole));
}

// The fraction is NaN if the sample is.
Place place_of(float coordinate, int size) {
  if (!is_finite(coordinate)) {
    if (kTaps == kCubic || kOutside == kZerosOutside)
      return kTaps == kNearest ? Place(-1, 0) : Place(0, not_a_number());
    return Place(kOutside == kBorderOutside && is_positive(coordinate) ? size : 0, 0);
  }
  // From here on, all taps are outside any image. A reflection has the period 4.
  const float far = 16;
  if (!is_smaller(coordinate, far))
    coordinate =
        kOutside == kReflectionOutside ? coordinate - 4 * floor(0.25 * coordinate) : with_sign_of(far, coordinate);
  return kTaps == kNearest ? nearest_place(coordinate, size) : exact_place(coordinate, size);
}

float weight_of(int tap, float fraction) {
  if (kTaps != kCubic) return tap == 0 ? 1 - fraction : fraction;
  // Keys' kernel for a = -0.75, in factors, so that it is accurate near its zeros.
  const float near = tap < 2 ? fraction : 1 - fraction, far = tap < 2 ? 1 - fraction : fraction;
  return tap == 0 || tap == 3 ? -0.75 * near * far * far : far * (1 + near - 1.25 * near * near);
}

void main() {
  const int element = group_number() * kThreads + thread_number();
  if (element >= p.count) return;
  const int plane = element / p.points, point = plane / p.channels * p.points + element % p.points;
  const Place across = place_of(grid(2 * point), p.width), down = place_of(grid(2 * point + 1), p.height);
  const int before = kTaps == kCubic ? 1 : 0;
  Wide sum = widen(0);
  for (int i = 0; i < (is_nan(down.fraction) ? 1 : kTaps); ++i) {
    const int row = is_nan(down.fraction) ? 0 : folded(down.pixel + i - before, p.height);
    for (int j = 0; j < (is_nan(across.fraction) ? 1 : kTaps); ++j) {
      const int column = is_nan(across.fraction) ? 0 : folded(across.pixel + j - before, p.width);
      if (!is_within(row, p.height) || !is_within(column, p.width)) continue;
      const Wide weight = times(widen(weight_of(i, down.fraction)), widen(weight_of(j, across.fraction)));
      sum = plus(sum, times(weight, widen(x((plane * p.height + row) * p.width + column))));
    }
  }
  store_output(element, narrow(sum));
}
