// What the two shaders for products share: their operands, the right matrix's forms, and the after-steps.
#include "functions.glsl"

layout(constant_id = 0) const int kForm = kStrided;
layout(constant_id = 1) const int kActivation = kIdentity;

layout(binding = 0) uniform Parameters { ProductParameters p; };
layout(binding = 1) writeonly buffer Output { float y[]; };
layout(binding = 2) readonly buffer Left { float left[]; };
layout(binding = 3) readonly buffer Right { float right[]; };
layout(binding = 4) readonly buffer RightQuads { uvec4 right_quads[]; };
layout(binding = 5) readonly buffer RightHalves { uvec2 right_halves[]; };
layout(binding = 6) readonly buffer BlockFactors { vec4 block_factors[]; };
layout(binding = 7) readonly buffer Bias { float bias[]; };
layout(binding = 8) readonly buffer Residual { float residual[]; };

// As ProductParameters::offsets, for one product of the batch.
ivec4 starts_of(int product) {
  ivec4 starts = p.offsets;
  starts.x += product * p.bias_step;
  for (int axis = p.batch_rank - 1; axis >= 0; product /= p.batch[axis--].x)
    starts.yzw += product % p.batch[axis].x * p.batch[axis].yzw;
  return starts;
}

// Four columns of the row that starts at `row`. They are zero beyond the last column.
vec4 right_quad(int row, int column) {
  if (kForm == kFloatQuads) return uintBitsToFloat(right_quads[(row + column) >> 2]);
  if (kForm == kHalfQuads) {
    const uvec2 halves = right_halves[(row + column) >> 2];
    return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
  }
  vec4 quad = vec4(0);
  [[unroll]] for (int i = 0; i < 4; ++i) {
    if (column + i < p.columns) quad[i] = right[row + (column + i) * p.window.filter_steps.w];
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
  return Nibbles(right_quads[((k >> 3) * row_step + column) >> 2], block_factors[2 * block], block_factors[2 * block + 1]);
}

vec4 decoded(Nibbles nibbles, int k) {
  return (vec4(nibbles.codes >> 4 * (k & 7) & 15u) - nibbles.zero_points) * nibbles.scales;
}

// `row` is where the output's row starts.
void finish(float sum, ivec4 starts, int row, int column) {
  const int at = row + column * p.window.output_steps.w;
  if (p.bias_step >= 0) sum += bias[starts.x + column];
  if (p.has_residual != 0) sum += residual[at];
  y[at] = activate(kActivation, sum, p.alpha, p.beta);
}
