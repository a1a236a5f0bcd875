// Resizes one axis. The host works out which entries each position is made of, and their weights.
#include "common.glsl"
#include "arithmetic.glsl"

struct Tap {
  int index;
  float weight;
};

PARAMETERS(LineParameters)
INPUT(2, x)
READ_BUFFER(3, Tap, taps)

void main() {
  const int element = group_number() * kThreads + thread_number();
  if (element >= p.count) return;
  const int line = element / p.inner;
  const int start = line / p.positions * p.entries * p.inner + element % p.inner;
  float sum = negated(0);  // Adding to it changes nothing, not even the sign of a zero.
  for (int i = 0; i < p.taps; ++i) {
    const Tap tap = taps[line % p.positions * p.taps + i];
    // An infinity beside the sample must not make NaN.
    if (tap.weight != 0) sum = add(sum, multiply(tap.weight, x(start + tap.index * p.inner)));
  }
  store_output(element, sum);
}
