// Folds any axes of a tensor.
#include "common.glsl"
#include "functions.glsl"
#include "fold.glsl"

SPECIALIZED(0, int, kFold, kAdd)
SPECIALIZED(1, int, kTerm, kTermValue)
SPECIALIZED(2, bool, kHasCentre, false)
SPECIALIZED(3, bool, kAverages, false)
SPECIALIZED(4, int, kThen, kIdentity)  // Or kSqrt, kLog, or kAdd, which adds the centre back.

PARAMETERS(ReduceParameters)
INPUT(2, x)
INPUT(3, centres)

Wide term_at(int index, float centre) {
  if (kTerm == kTermPart) return Wide(uintBitsToFloat(x_words[2 * index]), int(x_words[2 * index + 1]));
  const float value = x(index);
  if (is_extreme(kFold)) return Wide(value, 0);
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
  const int per_group = kThreads / p.lanes;
  const bool adjacent = p.lanes_adjacent != 0;
  const int lane = adjacent ? thread_number() % p.lanes : thread_number() / per_group;
  const int task = group_number() * per_group + (adjacent ? thread_number() / p.lanes : thread_number() % per_group);
  const bool has_task = task < p.parts * p.results;

  Wide total = widen(kFold == kAdd ? 0 : kFold == kMul ? 1 : kFold == kMax ? -infinity() : infinity());
  const float centre = kHasCentre ? centres(task % p.results) : 0;
  if (has_task) {
    int start = 0;
    for (int axis = p.kept_rank - 1, rest = task % p.results; axis >= 0; rest /= p.kept[axis--].x)
      start += rest % p.kept[axis].x * p.kept[axis].y;
    const int first = task / p.results * p.per_part;
    for (int i = first + lane; i < min(first + p.per_part, p.count); i += p.lanes) {
      int at = start, rest = i;
      for (int axis = p.folded_rank - 1; axis > 0; rest /= p.folded[axis--].x)
        at += rest % p.folded[axis].x * p.folded[axis].y;
      total = fold(kFold, total, term_at(at + rest * p.folded[0].y, centre));
    }
  }
  total = fold_lanes(kFold, total, lane, p.lanes, adjacent ? 1 : per_group);
  if (!has_task || lane != 0) return;
  if (p.parts == 1) {
    store_output(task, result_of(total, centre));
  } else {
    output_words[2 * task] = floatBitsToUint(total.fraction);
    output_words[2 * task + 1] = uint(total.exponent);
  }
}
