// Folds any axes of a tensor.
#include "common.glsl"
#include "functions.glsl"
#include "fold.glsl"
#include "reduction.glsl"

SPECIALIZED(0, int, kFold, kAdd)
SPECIALIZED(1, int, kTerm, kTermValue)
SPECIALIZED(2, bool, kHasCentre, false)
SPECIALIZED(3, bool, kAverages, false)
SPECIALIZED(4, int, kThen, kIdentity)  // Or kSqrt, kLog, or kAdd, which adds the centre back.

INPUT(2, x)
INPUT(3, centres)

Wide term_at(int index, float centre) {
  if (kTerm == kTermPart) return Wide(uintBitsToFloat(x_words[2 * index]), int(x_words[2 * index + 1]));
  const float value = x(index);
  if (is_extreme(kFold)) return Wide(kTerm == kTermNumber && is_nan(value) ? 0 : value, 0);
  if (kTerm == kTermExponential) return wide_exponential(subtract(value, centre));
  const Wide own = widen(kTerm == kTermMagnitude ? magnitude(value) : value);
  const Wide distance = kHasCentre ? plus(own, widen(negated(centre))) : own;
  return kTerm == kTermSquare ? times(distance, distance) : distance;
}

float result_of(Wide total, float centre) {
  if (is_extreme(kFold)) return total.fraction;
  if (kThen == kLog) return logarithm(total);
  if (kThen == kSqrt)
    return square_root(kAverages ? normalized(divide(total.fraction, p.divisor), total.exponent) : total);
  const float result = kAverages ? mean_of(total, widen(p.divisor)) : narrow(total);
  return kThen != kAdd ? result : is_finite(centre) ? add(centre, result) : centre;
}

void main() {
  const int lane = own_lane(), task = own_task(), start = start_of(task);
  Wide total = widen(kFold == kAdd ? 0 : kFold == kMul ? 1 : kFold == kMax ? -infinity() : infinity());
  const float centre = kHasCentre ? centres(task % p.results) : 0;
  for (int i = first_term(task) + lane; i < end_of_terms(task); i += p.lanes)
    total = fold(kFold, total, term_at(start + offset_of_term(i), centre));
  total = fold_lanes(kFold, total, p.lanes, lane_spacing());
  if (!is_task(task) || lane != 0) return;
  if (p.parts == 1) {
    store_output(task, result_of(total, centre));
  } else {
    output_words[2 * task] = floatBitsToUint(total.fraction);
    output_words[2 * task + 1] = uint(total.exponent);
  }
}
