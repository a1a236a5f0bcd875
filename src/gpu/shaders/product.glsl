// What the shaders for products of floats share: their operands, the right matrix's codes, and the epilogue.
#include "functions.glsl"
#include "extremes.glsl"
#include "product_places.glsl"

SPECIALIZED(1, int, kActivation, kIdentity)
SPECIALIZED(2, int, kForm, kFloats)

QUAD_INPUT(2, left)
QUAD_INPUT(3, right)
INPUT(4, scales)
READ_BUFFER(4, uint16_t, scale_codes)
INPUT(5, zero_points)
QUAD_INPUT(6, bias)
QUAD_INPUT(7, residual)

// A word has 8 or 4 codes.
int word_of_code(int index) { return index >> (kForm == kNibbles ? 3 : 2); }
uint code_mask() { return (1u << kForm) - 1; }

int block_of(int column, int k) { return (p.offsets.x + column) * p.blocks + (k >> p.block_bits); }

float scale_at(int column, int k) {
  if (format_of(4) == kWord) return scales(block_of(column, k));
  return float_of_code(format_of(4), uint(scale_codes[block_of(column, k)]));
}

// For zero points that are codes, of which each column's start with a byte: the word, and the place in it.
uvec2 zero_word_at(int column, int k) {
  if (!has(kHasZeroPoints)) return uvec2(0);
  const int index = (p.offsets.x + column) * (kForm == kNibbles ? p.blocks + 1 & ~1 : p.blocks) + (k >> p.block_bits);
  return uvec2(zero_points_words[word_of_code(index)], kForm * index & 31);
}

uint zero_code_in(uvec2 word) { return has(kHasZeroPoints) ? word.x >> word.y & code_mask() : code_mask() / 2 + 1; }

bool has_float_zero_points() { return has(kHasZeroPoints) && format_of(5) != kByte; }

float zero_point_at(int column, int k) {
  if (!has_float_zero_points()) return float(zero_code_in(zero_word_at(column, k)));
  return zero_points(block_of(column, k));
}

// A word's code less the zero point. Converting an integer is slow, so the code stays where it is, in the fraction of a
// float whose exponent makes that bit worth 1.
float level_of(uint word, int code, float zero_point) {
  const int shift = kForm * (code >> 1);
  const float base = power_of_two(23 - shift);
  const float biased =
      uintBitsToFloat(masked_into(floatBitsToUint(base), word >> 16 * (code & 1), code_mask() << shift));
  precise const float level = has_float_zero_points() ? biased - base - zero_point : biased - (base + zero_point);
  return level;
}

vec4 levels_of(uint word, int first_code, float zero_point) {
  vec4 levels;
  UNROLL for (int i = 0; i < 4; ++i) levels[i] = level_of(word, first_code + i, zero_point);
  return levels;
}

float weight_at(int column, int k, Term term) {
  const int index = start_of_column(column) + term.right;
  if (kForm == kFloats) return right(index);
  const int code = k & (kForm == kNibbles ? 7 : 3);
  return multiply(level_of(right_words[word_of_code(index)], code, zero_point_at(column, k)), scale_at(column, k));
}

// The terms of one element from `first` up to `end`, by its definition and without the padding.
float plain_sum(int row, int column, int first, int end) {
  const ivec3 corner = corner_of(row);
  Wide run = widen(0), earlier_runs = widen(0);
  DONT_UNROLL for (int k = first; k < end && !is_nan(run.fraction); ++k) {
    const Term term = term_at(k);
    if (is_in_image(corner, term))
      run = plus(run, times(widen(left(corner.z + term.left)), widen(weight_at(column, k, term))));
    if ((k + 1) % kLongestRun == 0) {
      earlier_runs = plus(earlier_runs, run);
      run = widen(0);
    }
  }
  return narrow(plus(earlier_runs, run));
}

float bias_of(int column) { return p.bias_step >= 0 ? bias(starts.x + column) : 0; }

// The workgroup must have shared its extremes.
bool may_have_lost_terms(float sum, int column) {
  return may_have_flushed(magnitude(sum) + magnitude(bias_of(column)), p.depth);
}

// The epilogue. `row_start` is output_start_of() the row.
void finish(float sum, int row_start, int column) {
  const int at = row_start + column * p.window.output_steps.w;
  sum = add(sum, bias_of(column));
  if (has(kHasResidual)) sum = add(sum, residual(at));
  store_output(at, activate(kActivation, sum, p.alpha, p.beta));
}

// For finish_quad. Asking early hides the wait for memory.
vec4 residual_for(int row_start, int column) {
  return has(kOutputInQuads) && has(kHasResidual) ? residual_quad(row_start + column) : vec4(0);
}

// For four columns, of which the first exists. A quad turns through one register so that code is not repeated.
void finish_quad(vec4 sums, vec4 residuals, int row_start, int column) {
  if (!has(kOutputInQuads)) {
    DONT_UNROLL for (int i = column; i < min(column + 4, p.columns); ++i, sums = sums.yzwx)
      finish(sums.x, row_start, i);
    return;
  }
  const vec4 biases = p.bias_step >= 0 ? bias_quad(starts.x + column) : vec4(0);
  UNROLL for (int i = 0; i < 4; ++i) {
    sums[i] = add(sums[i], biases[i]);
    if (has(kHasResidual)) sums[i] = add(sums[i], residuals[i]);
    if (kActivation == kClamp) sums[i] = bounded(sums[i], p.alpha, p.beta);
  }
  if (kActivation > kClamp) {
    DONT_UNROLL for (int i = 0; i < 4; ++i) sums = vec4(sums.yzw, activate(kActivation, sums.x, p.alpha, p.beta));
  }
  store_quad(row_start + column, sums);
}
