// A workgroup gives one group's mean, factor and offset, for each of its channels.
#include "common.glsl"
#include "group_norm.glsl"
#include "fold.glsl"

WRITE_BUFFER(2, float, factors)
WRITE_BUFFER(3, float, offsets)
READ_BUFFER(5, vec2, moments)
INPUT(6, scale)
INPUT(7, bias)

int item, group;

// By the definition, with each thread's terms in short runs.
Wide sum_of_distances(float centre, bool is_squared) {
  Wide run = widen(0), earlier_runs = widen(0);
  DONT_UNROLL for (int i = thread_number(); i < p.pixels * p.per_group; i += kThreads) {
    const float element = element_at(item, i / p.per_group, group * p.per_group + i % p.per_group);
    const Wide distance = plus(widen(element), widen(negated(centre)));
    run = plus(run, is_squared ? times(distance, distance) : distance);
    if ((i / kThreads + 1) % kThreads == 0) {
      earlier_runs = plus(earlier_runs, run);
      run = widen(0);
    }
  }
  return fold_lanes(kAdd, plus(earlier_runs, run), kThreads, 1);
}

void main() {
  const int groups = p.channels / p.per_group;
  item = group_number() / groups;
  group = group_number() % groups;
  const float count = float(p.pixels * p.per_group);
  vec2 sums = vec2(0);
  for (int i = thread_number(); i < p.strips * p.per_group; i += kThreads)
    sums += moments[(item * p.strips + i / p.per_group) * p.channels + group * p.per_group + i % p.per_group];
  float estimate = pivot_of(item, group), correction = divide(sum_of_lanes(sums.x, kThreads), count);
  const float mean_square = sum_of_lanes(sums.y, kThreads) / count, variance = mean_square - correction * correction;

  // A pivot within four deviations costs the variance four bits at most.
  const bool is_sound = is_zero(sum_of_lanes(float(!is_zero(sums.y)), kThreads)) ||
                        is_finite(mean_square) && is_less(power_of_two(-80), variance) && mean_square < 17 * variance;
  if (!is_sound) {
    estimate = mean_of(sum_of_distances(0, false), widen(count));
    correction = mean_of(sum_of_distances(estimate, false), widen(count));
  }
  // One float is too coarse for a mean that is large beside the deviation, so the residue holds the rest.
  const float mean = is_infinite(estimate) ? estimate : add(estimate, correction);
  const float residue = add(subtract(estimate, mean), correction);
  float factor = inverse_deviation(square_root(variance), 0, p.epsilon);
  if (!is_sound) {
    const Wide squares = sum_of_distances(mean, true);
    factor = inverse_deviation(square_root(normalized(divide(squares.fraction, count), squares.exponent)), residue,
                               p.epsilon);
  }
  for (int channel = group * p.per_group + thread_number(); channel < (group + 1) * p.per_group; channel += kThreads) {
    const int at = item * p.channels + channel;
    const float own = factors[at] = multiply(factor, scale(channel / p.scale_step));
    store_output(at, mean);
    offsets[at] = subtract(bias(channel / p.scale_step), multiply(residue, own));
  }
}
