// A group's mean and deviation in one pass over an image. moments.comp sums the distances from a pivot and their
// squares, and norm_factors.comp joins those sums.
#include "functions.glsl"

PARAMETERS(GroupNormParameters)
INPUT(4, x)

float element_at(int item, int pixel, int channel) { return x((item * p.pixels + pixel) * p.channels + channel); }

// The median of three elements, which is seldom many deviations from the mean.
float pivot_of(int item, int group) {
  const int first = group * p.per_group;
  const float a = element_at(item, p.pixels / 4, first), b = element_at(item, p.pixels / 2, first + p.per_group / 2);
  const float c = element_at(item, p.pixels - 1 - p.pixels / 4, first + p.per_group - 1);
  return maximum(minimum(a, b), minimum(maximum(a, b), c));
}
