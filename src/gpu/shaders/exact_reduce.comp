// Folds any axes of integers, or finds the position of an extreme of any numbers. NaN is both extremes.
#include "common.glsl"
#include "integers.glsl"
#include "reduction.glsl"

SPECIALIZED(0, int, kFold, kAdd)
SPECIALIZED(1, int, kTerm, kTermValue)
SPECIALIZED(2, int, kResult, kFoldedValue)
SPECIALIZED(3, int, kFormat, kInt64)  // Of the first pass's input.

ANY_INPUT(2, x)

// A total is its value, its position, and whether it has had a term.
shared uvec4 totals[kThreads];

uvec4 term_at(int index, int position) {
  if (kTerm == kTermPart)
    return uvec4(x_words[4 * index], x_words[4 * index + 1], x_words[4 * index + 2], x_words[4 * index + 3]);
  const uvec2 value = x(index);
  const uvec2 term =
      kTerm == kTermMagnitude ? integer_size(value) : kTerm == kTermSquare ? wrapping_product(value, value) : value;
  return uvec4(term, position, 1);
}

bool beats(uvec2 a, uvec2 b) {
  if (is_float(kFormat) && !are_ordered(float_in(a), float_in(b))) return !is_nan(float_in(b));
  return kFold == kMax ? sorts_before(kFormat, b, a) : sorts_before(kFormat, a, b);
}

uvec4 fold(uvec4 a, uvec4 b) {
  if (a.w == 0 || b.w == 0) return a.w == 0 ? b : a;
  if (kResult == kFoldedValue) return uvec4(combine_integers(kFold, a.xy, b.xy), 0, 1);
  const bool wins_a_tie = (a.z < b.z) == (kResult == kFirstPosition);
  return beats(a.xy, b.xy) || wins_a_tie && !beats(b.xy, a.xy) ? a : b;
}

uvec2 fold_of_nothing() {
  if (kFold == kAdd || kFold == kMul) return extended(int(kFold == kMul));
  const uvec2 least = kFormat == kInt64 ? uvec2(0, kSignBit)
                                        : extended(kFormat == kInt32 ? int(kSignBit) : kFormat == kByte ? 0 : -128);
  return kFold == kMax ? least : ~least;
}

void main() {
  const int thread = thread_number(), lane = own_lane(), task = own_task(), start = start_of(task);
  uvec4 total = uvec4(0);
  for (int i = first_term(task) + lane; i < end_of_terms(task); i += p.lanes)
    total = fold(total, term_at(start + offset_of_term(i), i));
  for (int distance = p.lanes / 2; distance > 0; distance /= 2) {
    if (lane >= distance && lane < 2 * distance) totals[thread] = total;
    barrier();
    if (lane < distance) total = fold(total, totals[thread + distance * lane_spacing()]);
  }
  if (!is_task(task) || lane != 0) return;
  if (p.parts > 1) {
    UNROLL for (int i = 0; i < 4; ++i) output_words[4 * task + i] = total[i];
  } else {
    store_pair(task, kResult != kFoldedValue ? uvec2(total.z, 0) : total.w != 0 ? total.xy : fold_of_nothing());
  }
}
