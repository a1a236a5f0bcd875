// Folds by kAdd, kMul, kMax or kMin. The last two need no wide numbers, and keep a plain float in the fraction.
#include "lanes.glsl"

bool is_extreme(int function) { return function == kMax || function == kMin; }

Wide fold(int function, Wide a, Wide b) {
  if (is_extreme(function)) return Wide(combine(function, a.fraction, b.fraction), 0);
  return function == kAdd ? plus(a, b) : times(a, b);
}

// Folds the values of `lanes` threads, which are `spacing` apart, and gives each the result. Both are powers of two.
// Every thread of the workgroup must call it.
Wide fold_lanes(int function, Wide value, int lanes, int spacing) {
  for (int distance = spacing; distance < lanes * spacing; distance *= 2) {
    const float fraction = exchange_float(value.fraction, distance);
    value = fold(function, value, Wide(fraction, is_extreme(function) ? 0 : int(exchange(value.exponent, distance))));
  }
  return value;
}
