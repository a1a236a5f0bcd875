// Running sums or products. Each thread takes a line in order, since models that integrate a phase depend on each
// step's being rounded as on the CPU.
#include "common.glsl"
#include "integers.glsl"

SPECIALIZED(0, int, kFold, kAdd)
SPECIALIZED(1, bool, kIsExclusive, false)
SPECIALIZED(2, bool, kIsReverse, false)

PARAMETERS(LineParameters)
ANY_INPUT(2, x)

void main() {
  const int line = group_number() * kThreads + thread_number();
  if (line >= p.count) return;
  const bool has_floats = is_float(format_of(2));
  const int start = line / p.inner * p.entries * p.inner + line % p.inner;
  uvec2 total = kFold == kAdd ? uvec2(0) : has_floats ? pair_of(1) : extended(1);
  for (int i = 0; i < p.entries; ++i) {
    const int at = start + (kIsReverse ? p.entries - 1 - i : i) * p.inner;
    const uvec2 before = total, term = x(at);
    const float a = float_in(total), b = float_in(term);
    total = has_floats ? pair_of(kFold == kAdd ? add(a, b) : multiply(a, b)) : combine_integers(kFold, total, term);
    store_pair(at, kIsExclusive ? before : total);
  }
}
