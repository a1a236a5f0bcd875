// A product of few rows in float16, on matrix units. Only CUDA says which thread holds which element of a matrix, which
// lets the weights go from memory to the instruction through registers alone.
//
// The weights are the instruction's left factor. A warp takes 16 columns and a quarter of the depth. Four threads share
// two columns and one row, and each takes 32 steps of the depth at a time. The order of a sum's terms is free, so a
// thread takes the steps that one load gives. The depth is a whole number of those.
#include "common.glsl"
#include "product.glsl"
#include "half_codes.glsl"

CONSTANT int kWarps = kThreads / kSubgroupSize;
CONSTANT int kRoundDepth = 128;

shared vec4 shares[kThreads];

int row_start;
int columns[2];  // Those beyond the last repeat it, as do the rows.
int column_chunks[2];  // Where they start.

// Where one of the thread's four runs of eight starts in a round. Neighbouring threads read neighbouring chunks.
int start_of_run(int run) {
  const int thread = thread_number() % 4;
  return 8 * (kForm == kFloats  ? 4 * run + thread
              : kForm == kBytes ? run / 2 * 8 + 2 * thread + run % 2
                                : 4 * thread + run);
}

int runs_per_chunk() { return kForm == kFloats ? 1 : kForm == kBytes ? 2 : 4; }

// By column and by the run that starts the chunk.
struct Round {
  uvec4 chunks[2][4];
  uvec4 factors[2][4];
};

// Beyond the depth it repeats the last chunk, which meets zeros.
Round fetch(int first) {
  Round round = {};
  UNROLL for (int i = 0; i < 8; ++i) {
    const int run = i % 4, length = 8 * runs_per_chunk(), k = min(first + start_of_run(run), p.depth - length);
    if (run % runs_per_chunk() != 0) continue;
    round.chunks[i / 4][run] = right_chunks[column_chunks[i / 4] + int(uint(k) / length)];
    if (kForm != kFloats) round.factors[i / 4][run] = block_factors_at(columns[i / 4], k);
  }
  return round;
}

uvec4 weights_of(const Round& round, int column, int run) {
  if (kForm == kFloats) return round.chunks[column][run];
  if (kForm == kNibbles) return halves_of_codes(uvec2(round.chunks[column][0][run], 0), round.factors[column][0]);
  const uvec4 words = round.chunks[column][run & 2];
  return halves_of_codes(run % 2 == 0 ? words.xy : words.zw, round.factors[column][run & 2]);
}

uvec4 left_eight(int first, int run) {
  const int later = run % runs_per_chunk(), k = first + start_of_run(run - later);
  if (k >= p.depth) return uvec4(0);
  if (format_of(2) != kWord) return AFTER(left_chunks, row_start + k >> 3, later);
  const auto four = [&](int i) { return uintBitsToFloat(AFTER(left_chunks, row_start + k >> 2, 2 * later + i)); };
  return uvec4(codes_of_floats(kFloat16, four(0)), codes_of_floats(kFloat16, four(1)));
}

void main() {
  const int tiles = ceil_div(p.columns, kMatrixRowsAcross), first_column = group_number() % tiles * kMatrixRowsAcross;
  find_product(group_number() / tiles);
  const int warp = thread_number() / kSubgroupSize, quad = thread_number() % kSubgroupSize / 4;
  row_start = starts.y + min(quad, p.rows - 1) * p.window.input_steps.x;
  UNROLL for (int i = 0; i < 2; ++i) {
    columns[i] = min(first_column + quad + 8 * i, p.columns - 1);
    column_chunks[i] = start_of_column(columns[i]) / (8 * runs_per_chunk());
  }

  // Two chains of instructions keep the units busier than one.
  vec4 sums[2] = {};
  Round next = fetch(warp * kRoundDepth);
  DONT_UNROLL for (int first = warp * kRoundDepth; first < p.depth; first += kWarps * kRoundDepth) {
    const Round round = next;
    next = fetch(first + kWarps * kRoundDepth);
    UNROLL for (int run = 0; run < 4; ++run) {
      const uvec4 factors = left_eight(first, run);
      const uvec4 upper = weights_of(round, 0, run), lower = weights_of(round, 1, run);
      sums[0] = multiply_half_matrices(sums[0], uvec4(upper.x, lower.x, upper.y, lower.y), factors.xy);
      sums[1] = multiply_half_matrices(sums[1], uvec4(upper.z, lower.z, upper.w, lower.w), factors.zw);
    }
  }
  shares[thread_number()] = sums[0] + sums[1];
  barrier();

  const int row = thread_number() / kMatrixRowsAcross, own = thread_number() % kMatrixRowsAcross;
  const int column = first_column + own;
  if (row >= p.rows || column >= p.columns) return;
  float sum = 0;
  UNROLL for (int i = 0; i < kWarps; ++i)
    sum += shares[i * kSubgroupSize + own % 8 * 4 + row / 2][own / 8 * 2 + row % 2];
  // Rounding a factor to float16 may have overflowed, or a zero beyond the depth have met an infinite weight.
  if (!is_finite(sum)) sum = plain_sum(row, column, 0, p.depth);
  finish(sum, starts.w + row * p.window.output_steps.x, column);
}
