// Each thread sums one strip. The output is [item][strip][channel], in pairs.
#include "common.glsl"
#include "group_norm.glsl"

// The loads that a thread starts before it waits for one.
CONSTANT int kLoadsAtOnce = 8;

void main() {
  const int task = group_number() * kThreads + thread_number(), channel = task % p.channels;
  const int item = task / p.channels / p.strips, first = task / p.channels % p.strips * p.strip_length;
  if (item >= p.items) return;
  const float pivot = pivot_of(item, channel / p.per_group);
  const int end = min(first + p.strip_length, p.pixels);
  vec2 sums = vec2(0);
  uint differences = 0;
  DONT_UNROLL for (int pixel = first; pixel < end; pixel += kLoadsAtOnce) {
    float elements[kLoadsAtOnce];
    UNROLL for (int i = 0; i < kLoadsAtOnce; ++i)
      elements[i] = pixel + i < end ? element_at(item, pixel + i, channel) : pivot;
    UNROLL for (int i = 0; i < kLoadsAtOnce; ++i) {
      precise const float distance = elements[i] - pivot;
      sums += vec2(distance, distance * distance);
      differences |= floatBitsToUint(elements[i]) ^ floatBitsToUint(pivot);
    }
  }
  // So the squares sum to zero only if all elements are equal.
  if (differences != 0) sums.y = maximum(sums.y, power_of_two(-120));
  output_pairs[task] = uvec2(floatBitsToUint(sums.x), floatBitsToUint(sums.y));
}
