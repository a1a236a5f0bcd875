// Folds any axes of a tensor.
#version 450
#include "common.glsl"
#include "functions.glsl"
#include "fold.glsl"

layout(binding = 0) uniform Parameters { ReduceParameters p; };
layout(binding = 1) writeonly buffer Output { float y[]; };
layout(binding = 2) readonly buffer Input { float x[]; };
layout(binding = 3) readonly buffer Centres { float centres[]; };

float term_of(float value, float centre) {
  if (p.term == kTermSquare) return (value - centre) * (value - centre);
  if (p.term == kTermExponential) return exp(value - centre);
  return p.term == kTermMagnitude ? abs(value) : value;
}

void main() {
  const int per_group = kThreads / p.lanes;
  const bool adjacent = p.lanes_adjacent != 0;
  const int lane = adjacent ? thread_number() % p.lanes : thread_number() / per_group;
  const int task = group_number() * per_group + (adjacent ? thread_number() / p.lanes : thread_number() % per_group);
  const bool has_task = task < p.parts * p.results;

  float total = p.fold == kAdd ? 0 : p.fold == kMul ? 1 : p.fold == kMax ? -infinity() : infinity();
  if (has_task) {
    int start = 0;
    for (int axis = p.kept_rank - 1, rest = task % p.results; axis >= 0; rest /= p.kept[axis--].x)
      start += rest % p.kept[axis].x * p.kept[axis].y;
    const float centre = p.has_centre != 0 ? centres[task % p.results] : 0;
    const int first = task / p.results * p.per_part;
    for (int i = first + lane; i < min(first + p.per_part, p.count); i += p.lanes) {
      int at = start, rest = i;
      for (int axis = p.folded_rank - 1; axis > 0; rest /= p.folded[axis--].x)
        at += rest % p.folded[axis].x * p.folded[axis].y;
      total = combine(p.fold, total, term_of(x[at + rest * p.folded[0].y], centre));
    }
  }
  total = fold_lanes(p.fold, total, lane, p.lanes, adjacent ? 1 : per_group);
  if (has_task && lane == 0) y[task] = total * p.factor;
}
