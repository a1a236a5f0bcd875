// Softmax and the norms, over rows.
#include "common.glsl"
#include "functions.glsl"
#include "fold.glsl"

SPECIALIZED(0, int, kFunction, kRowSoftmax)

PARAMETERS(RowParameters)
INPUT(2, x)
INPUT(3, scale)
INPUT(4, bias)

int lane, start, count;

int at(int i) { return start + i * p.step; }

Wide sum_over_row(float value) { return fold_lanes(kAdd, widen(value), lane, p.lanes, 1); }
float mean_over_row(float value) { return quotient(sum_over_row(value), widen(p.count)); }

void softmax() {
  float largest = -infinity();
  for (int i = lane; i < count; i += p.lanes) largest = maximum(largest, x(at(i)));
  largest = largest_of_lanes(largest, lane, p.lanes);
  // A winner's term is 1. Counting those apart keeps the digits of a probability that is nearly 1.
  float others = 0, winners = 0;
  for (int i = lane; i < count; i += p.lanes) {
    precise const float distance = x(at(i)) - largest;
    winners += float(is_zero(distance));
    others = add(others, is_zero(distance) ? 0 : exponential(distance));
  }
  const float beyond_one = narrow(plus(sum_over_row(others), plus(sum_over_row(winners), widen(-1))));
  const float adjustment = kFunction == kRowSoftmax ? divide(1, 1 + beyond_one) : log_one_plus(beyond_one);
  for (int i = lane; i < count; i += p.lanes) {
    precise const float distance = x(at(i)) - largest;
    store_output(at(i), kFunction == kRowSoftmax ? multiply(exponential(distance), adjustment) : subtract(distance, adjustment));
  }
}

// A norm multiplies its row by `unit`, a power of two that keeps the squares in range. One float is too coarse for a
// mean that is large beside the deviation, so `residue` holds the rest.
float unit, mean, residue;

float distance_at(int i) {
  const float scaled = multiply(x(at(i)), unit);
  precise const float distance = scaled - mean - residue;
  return kFunction == kRowLayerNorm ? distance : scaled;
}

float mean_distance() {
  float sum = 0;
  for (int i = lane; i < count; i += p.lanes) sum += distance_at(i);
  return mean_over_row(sum);
}

void norm() {
  uint largest = 0;
  for (int i = lane; i < count; i += p.lanes) largest = max(largest, magnitude_bits(x(at(i))));
  largest = magnitude_bits(largest_of_lanes(uintBitsToFloat(largest), lane, p.lanes));
  const int shift = min(157 - int(largest >> 23), 100);
  unit = power_of_two(shift);
  mean = residue = 0;
  if (kFunction == kRowLayerNorm) {
    mean = mean_distance();
    residue = mean_distance();
  }
  float squares = 0;
  for (int i = lane; i < count; i += p.lanes) {
    const float distance = distance_at(i);
    squares += distance * distance;
  }
  const Wide epsilon = times(widen(p.epsilon), Wide(1, 2 * shift));
  const Wide variance = plus(normalized(mean_over_row(squares), 0), epsilon);
  // The factor of a constant row may exceed the floats, and must still make zero of zero.
  const float factor = divide(1, square_root(Wide(variance.fraction, max(variance.exponent, -240))));
  for (int i = lane; i < count; i += p.lanes) {
    const float result = multiply(multiply(distance_at(i), factor), scale(i));
    store_output(at(i), p.has_bias != 0 ? add(result, bias(i)) : result);
  }
}

void main() {
  const int row = group_number() * (kThreads / p.lanes) + thread_number() / p.lanes;
  lane = thread_number() % p.lanes;
  start = row / p.step * p.count * p.step + row % p.step;
  count = row < p.rows ? p.count : 0;
  if (kFunction <= kRowLogSoftmax) {
    softmax();
  } else {
    norm();
  }
}
