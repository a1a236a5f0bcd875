// Softmax and the norms, over rows. A norm may first add a residual to its input, and also give that sum.
#include "common.glsl"
#include "functions.glsl"
#include "lanes.glsl"

SPECIALIZED(0, int, kFunction, kRowSoftmax)
SPECIALIZED(1, int, kWidth, 1)  // The neighbours that a thread takes at once, 1 or 4.
SPECIALIZED(2, bool, kAdds, false)
SPECIALIZED(3, bool, kGivesSum, false)

PARAMETERS(RowParameters)
WRITE_BUFFER(2, float, sums)
WRITE_BUFFER(2, vec4, sum_quads)
QUAD_INPUT(3, x)
QUAD_INPUT(4, scale)
QUAD_INPUT(5, bias)
QUAD_INPUT(6, residual)

int lane, start, count;

#define FOR_OWN_PLACES(i) for (int i = lane * kWidth; i < count; i += p.lanes * kWidth)
#define FOR_NEIGHBOURS(j) UNROLL for (int j = 0; j < 4; ++j) if (j < kWidth)
#define LOAD(name, index) (kWidth == 4 ? name##_quad(index) : vec4(name(index)))

int at(int i) { return start + i * p.step; }

// The passes after the first find the row in the cache.
vec4 elements_at(int i) {
  vec4 elements = LOAD(x, at(i));
  if (!kAdds) return elements;
  const vec4 others = LOAD(residual, at(i));
  FOR_NEIGHBOURS(j) elements[j] = add(elements[j], others[j]);
  return elements;
}

void store(int i, vec4 results) {
  if (kWidth == 4) {
    store_quad(at(i), results);
  } else {
    store_output(at(i), results.x);
  }
}

void softmax() {
  float largest = -infinity();
  FOR_OWN_PLACES(i) {
    const vec4 elements = elements_at(i);
    FOR_NEIGHBOURS(j) largest = maximum(largest, elements[j]);
  }
  largest = largest_of_lanes(largest, p.lanes);
  // A winner's term is 1. Counting those apart keeps the digits of a probability that is nearly 1.
  float others = 0, winners = 0;
  FOR_OWN_PLACES(i) {
    precise const vec4 distances = elements_at(i) - largest;
    FOR_NEIGHBOURS(j) {
      winners += float(is_zero(distances[j]));
      others = add(others, is_zero(distances[j]) ? 0 : exponential(distances[j]));
    }
  }
  const float beyond_one = add(sum_of_lanes(others, p.lanes), sum_of_lanes(winners, p.lanes) - 1);
  const float adjustment = kFunction == kRowSoftmax ? divide(1, 1 + beyond_one) : log_one_plus(beyond_one);
  FOR_OWN_PLACES(i) {
    precise vec4 results = elements_at(i) - largest;
    FOR_NEIGHBOURS(j) {
      results[j] =
          kFunction == kRowSoftmax ? multiply(exponential(results[j]), adjustment) : subtract(results[j], adjustment);
    }
    store(i, results);
  }
}

// A norm multiplies its row by `unit`, a power of two that keeps the squares in range. One float is too coarse for a
// mean that is large beside the deviation, so `residue` holds the rest.
float unit, mean, residue;

vec4 distances_at(int i) {
  vec4 scaled = elements_at(i);
  FOR_NEIGHBOURS(j) scaled[j] = multiply(scaled[j], unit);
  precise const vec4 distances = scaled - mean - residue;
  return kFunction == kRowLayerNorm ? distances : scaled;
}

float mean_distance(bool is_squared) {
  float sum = 0;
  FOR_OWN_PLACES(i) {
    const vec4 distances = distances_at(i);
    FOR_NEIGHBOURS(j) sum += is_squared ? distances[j] * distances[j] : distances[j];
  }
  return divide(sum_of_lanes(sum, p.lanes), float(p.count));
}

void norm() {
  uint largest = 0;
  FOR_OWN_PLACES(i) {
    const vec4 elements = elements_at(i);
    FOR_NEIGHBOURS(j) largest = max(largest, magnitude_bits(elements[j]));
    if (kGivesSum && kWidth == 4) sum_quads[at(i) >> 2] = elements;
    if (kGivesSum && kWidth == 1) sums[at(i)] = elements.x;
  }
  largest = magnitude_bits(largest_of_lanes(uintBitsToFloat(largest), p.lanes));
  const int shift = min(157 - int(largest >> 23), 100);
  unit = power_of_two(shift);
  mean = residue = 0;
  if (kFunction == kRowLayerNorm) {
    mean = mean_distance(false);
    residue = mean_distance(false);
  }
  const Wide epsilon = times(widen(p.epsilon), Wide(1, 2 * shift));
  const Wide variance = plus(widen(mean_distance(true)), epsilon);
  // The factor of a constant row may exceed the floats, and must still make zero of zero.
  const float factor = divide(1, square_root(Wide(variance.fraction, max(variance.exponent, -240))));
  FOR_OWN_PLACES(i) {
    vec4 results = distances_at(i);
    const vec4 scales = LOAD(scale, i), biases = p.has_bias != 0 ? LOAD(bias, i) : vec4(0);
    FOR_NEIGHBOURS(j) {
      results[j] = multiply(multiply(results[j], factor), scales[j]);
      if (p.has_bias != 0) results[j] = add(results[j], biases[j]);
    }
    store(i, results);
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
