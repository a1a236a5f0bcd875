// What the two shaders for products share: their operands, the right matrix's forms, and the epilogue.
#include "functions.glsl"
#include "extremes.glsl"

SPECIALIZED(0, int, kForm, kStrided)
SPECIALIZED(1, int, kActivation, kIdentity)
SPECIALIZED(2, bool, kHasWindow, false)

PARAMETERS(ProductParameters)
INPUT(2, left)
INPUT(3, right)
READ_BUFFER(4, uvec4, right_quads)
READ_BUFFER(5, uvec2, right_halves)
READ_BUFFER(6, vec4, block_factors)
INPUT(7, bias)
INPUT(8, residual)

// As ProductParameters::offsets, for one product of the batch.
ivec4 starts_of(int product) {
  ivec4 starts = p.offsets;
  starts.x += product * p.bias_step;
  for (int axis = p.batch_rank - 1; axis >= 0; product /= p.batch[axis--].x)
    starts.yzw += product % p.batch[axis].x * p.batch[axis].yzw;
  return starts;
}

vec4 floats_of_halves(uvec2 words) {
  const uvec4 codes = words.xxyy >> uvec4(0, 16, 0, 16) & 0xFFFFu;
  vec4 floats;
  UNROLL for (int i = 0; i < 4; ++i) floats[i] = float_of_code(format_of(5), codes[i]);
  return floats;
}

// Four columns of the row that starts at `row`. They are zero beyond the last column.
vec4 right_quad(int row, int column) {
  if (kForm == kFloatQuads) return uintBitsToFloat(right_quads[(row + column) >> 2]);
  if (kForm == kHalfQuads) return floats_of_halves(right_halves[(row + column) >> 2]);
  vec4 quad = vec4(0);
  UNROLL for (int i = 0; i < 4; ++i) {
    if (column + i < p.columns) quad[i] = right(row + (column + i) * p.window.filter_steps.w);
  }
  return quad;
}

// Four columns, over eight steps of the depth.
struct Nibbles {
  uvec4 codes;
  vec4 scales;
  vec4 zero_points;
};

Nibbles nibbles_at(int k, int column) {
  const int row_step = p.window.filter_steps.z;
  const int block = (k / p.block_size * row_step + column) >> 2;
  return Nibbles(right_quads[((k >> 3) * row_step + column) >> 2], block_factors[2 * block],
                 block_factors[2 * block + 1]);
}

vec4 levels(Nibbles nibbles, int k) {
  precise const vec4 distances = vec4(nibbles.codes >> 4 * (k & 7) & 15u) - nibbles.zero_points;
  return distances;
}

vec4 decoded(Nibbles nibbles, int k) { return levels(nibbles, k) * nibbles.scales; }

void note(Nibbles nibbles) {
  note(kRight, nibbles.scales);
  note(kRight, nibbles.scales * (abs(nibbles.zero_points) + 16));
}

// The tap down, the tap across and the channel.
ivec3 split_depth(int k) {
  if (!kHasWindow) return ivec3(0, 0, k);
  const int tap = int(uint(k) / uint(p.channels));
  const int down = int(uint(tap) / uint(p.window.taps.y));
  return ivec3(down, tap - down * p.window.taps.y, k - tap * p.channels);
}

int sum_of(ivec3 terms) { return terms.x + terms.y + terms.z; }

// A row's window's corner, where that is in the left, and where the row starts in the output.
ivec4 place_of(ivec4 starts, int row) {
  const ivec2 size = p.window.sizes.zw;
  const ivec3 pixel = ivec3(row / (size.x * size.y), row / size.y % size.x, row % size.y);
  const ivec2 corner = pixel.yz * p.window.strides.xy - p.window.strides.zw;
  return ivec4(corner, starts.y + sum_of(ivec3(pixel.x, corner) * p.window.input_steps.xyz),
               starts.w + sum_of(pixel * p.window.output_steps.xyz));
}

bool is_in_image(ivec2 pixel) { return !kHasWindow || all(lessThan(uvec2(pixel), uvec2(p.window.sizes.xy))); }

// The terms of one element from `first` up to `end`, by its definition and without the padding.
Wide plain_sum(ivec4 starts, ivec4 place, int column, int first, int end) {
  Wide run = widen(0), earlier_runs = widen(0);
  for (int k = first; k < end && !is_nan(run.fraction); ++k) {
    const ivec3 tap = split_depth(k), reach = tap * ivec3(p.window.taps.zw, 1);
    if (is_in_image(place.xy + reach.xy)) {
      const int own = column & 3, row = starts.z + sum_of(tap * p.window.filter_steps.xyz);
      float weight;
      if (kForm == kNibbleQuads) {
        const Nibbles nibbles = nibbles_at(k, column - own);
        weight = multiply(levels(nibbles, k)[own], nibbles.scales[own]);
      } else {
        weight = kForm == kStrided ? right(row + column * p.window.filter_steps.w) : right_quad(row, column - own)[own];
      }
      run = plus(run, times(widen(left(place.z + sum_of(reach * p.window.input_steps.yzw))), widen(weight)));
    }
    if ((k + 1) % kLongestRun == 0) {
      earlier_runs = plus(earlier_runs, run);
      run = widen(0);
    }
  }
  return plus(earlier_runs, run);
}

int output_index(ivec4 place, int column) { return place.w + column * p.window.output_steps.w; }

float bias_of(ivec4 starts, int column) { return p.bias_step >= 0 ? bias(starts.x + column) : 0; }

// Whether plain_sum must replace this sum. The workgroup must have shared its extremes.
bool is_doubtful(float sum, ivec4 starts, int column) {
  // The zeros that stand for padding make NaN of a weight that is not finite.
  if (kHasWindow && is_nan(sum) && group_largest[kRight] >= kInfinityBits) return true;
  return may_have_flushed(magnitude(sum) + magnitude(bias_of(starts, column)), p.depth);
}

void finish(float sum, ivec4 starts, ivec4 place, int column) {
  const int at = output_index(place, column);
  sum = add(sum, bias_of(starts, column));
  if (p.has_residual != 0) sum = add(sum, residual(at));
  store_output(at, activate(kActivation, sum, p.alpha, p.beta));
}
