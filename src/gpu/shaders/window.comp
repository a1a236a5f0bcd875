// Pools, and convolutions whose groups are too small for a tile. Each thread makes one element of a dense output.
#include "common.glsl"
#include "functions.glsl"

SPECIALIZED(0, int, kKind, kWindowFilter)
SPECIALIZED(1, int, kActivation, kIdentity)
SPECIALIZED(2, bool, kIsLong, false)  // Whether a sum may have over kLongestRun terms.

PARAMETERS(DirectWindowParameters)
INPUT(2, x)
INPUT(3, filters)
INPUT(4, bias)
INPUT(5, residual)

float largest = -infinity();
float run = 0, earlier_runs = 0;
// An average's sum may exceed the floats.
Wide wide_run = widen(0), earlier_wide_runs = widen(0);
int terms = 0;

void include(float term) {
  if (kKind == kWindowMaximum) largest = maximum(largest, term);
  if (kKind == kWindowFilter) run = add(run, term);
  if (kKind == kWindowAverage) wide_run = plus(wide_run, widen(term));
  if (!kIsLong || ++terms % kLongestRun != 0) return;
  earlier_runs = add(earlier_runs, run);
  earlier_wide_runs = plus(earlier_wide_runs, wide_run);
  run = 0;
  wide_run = widen(0);
}

// For each axis, the first tap of the window at `corner` that lies at `limit` or beyond.
ivec2 first_tap_from(ivec2 limit, ivec2 corner) {
  const uvec2 distance = uvec2(max(limit, corner) - corner), dilation = uvec2(p.window.taps.zw);
  return ivec2(min((distance + dilation - 1) / dilation, uvec2(p.window.taps.xy)));
}

void main() {
  const int index = group_number() * kThreads + thread_number();
  if (index >= p.count) return;
  const ivec4 place =
      ivec4(uvec4(index) / uvec4(p.window.output_steps) % uvec4(p.count, p.window.sizes.zw, p.channels));
  const int group = place.w / p.outputs_per_group;
  const ivec2 corner = place.yz * p.window.strides.xy - p.window.strides.zw;
  const ivec4 steps = p.window.input_steps, filter_steps = p.window.filter_steps;
  const int image = place.x * steps.x + group * p.inputs_per_group * steps.w;
  const int own_filter = group * p.filter_group_step + (place.w - group * p.outputs_per_group) * filter_steps.w;

  // A window may be far larger than the image, so only its taps inside are visited.
  const ivec2 first = first_tap_from(ivec2(0), corner), end = first_tap_from(p.window.sizes.xy, corner);
  // An empty image may have any height.
  const bool has_terms = first.y < end.y && (kKind != kWindowFilter || p.inputs_per_group > 0);
  for (int down = first.x; down < end.x && has_terms; ++down) {
    for (int across = first.y; across < end.y; ++across) {
      const ivec2 at = corner + ivec2(down, across) * p.window.taps.zw;
      const int pixel = image + at.x * steps.y + at.y * steps.z;
      if (kKind == kWindowFilter) {
        const int tap = own_filter + down * filter_steps.x + across * filter_steps.y;
        for (int c = 0; c < p.inputs_per_group; ++c)
          include(multiply(x(pixel + c * steps.w), filters(tap + c * filter_steps.z)));
      } else {
        include(x(pixel));
      }
    }
  }
  float total = kKind == kWindowMaximum ? largest : kIsLong ? add(earlier_runs, run) : run;
  if (kKind == kWindowAverage) {
    const vec2 counted = vec2(first_tap_from(p.counted.zw, corner) - first_tap_from(p.counted.xy, corner));
    total = mean_of(plus(earlier_wide_runs, wide_run), widen(max(counted.x * counted.y, 1)));
  }
  if (p.has_bias != 0) total = add(total, bias(place.w));
  if (p.has_residual != 0) total = add(total, residual(index));
  store_output(index, activate(kActivation, total, p.alpha, p.beta));
}
