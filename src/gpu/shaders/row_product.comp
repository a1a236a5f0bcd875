// A matrix product of few rows, whose time goes into reading the right matrix. A thread takes four columns and up to
// four rows, and shares their depth with the other lanes. It reads 16 bytes of a column at a time.
#include "common.glsl"
#include "product.glsl"

SPECIALIZED(3, int, kRows, 1)

shared vec4 shares[kMostProductRows * kThreads];

int row_starts[kMostProductRows];
int columns[4];  // Those beyond the last repeat it, as do the rows.
vec4 sums[kMostProductRows];

int chunk_length() { return kForm == kFloats ? 8 : kForm == kNibbles ? 32 : 16; }

// These two take a quad of the chunk at step k. They are zero beyond the depth. With kLeftInChunks, that is a whole
// number of chunks.

vec4 left_four(int row, int k, int quad) {
  const int start = row_starts[row] + k * p.window.input_steps.w;
  vec4 four = vec4(0);
  if (has(kLeftInChunks) && format_of(2) == kWord) {
    four = uintBitsToFloat(AFTER(left_chunks, row_starts[row] + k >> 2, quad));
  } else if (has(kLeftInChunks)) {
    const uvec4 words = AFTER(left_chunks, row_starts[row] + k >> 3, quad / 2);
    four = floats_of_codes(format_of(2), quad % 2 != 0 ? words.zw : words.xy);
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    if (!has(kLeftInChunks) && k + 4 * quad + i < p.depth)
      four[i] = left(start + (4 * quad + i) * p.window.input_steps.w);
  }
  if (!kKeepsDenormals) note(four);
  return four;
}

vec4 right_four(int column, int k, int quad) {
  const int start = start_of_column(column);
  vec4 four = vec4(0);
  if (has(kRightInChunks) && format_of(3) == kWord) {
    four = uintBitsToFloat(AFTER(right_chunks, start + k >> 2, quad));
  } else if (has(kRightInChunks)) {
    const uvec4 words = right_chunks[start + k >> 3];
    four = floats_of_codes(format_of(3), quad != 0 ? words.zw : words.xy);
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    const int own = k + 4 * quad + i;
    if (!has(kRightInChunks) && own < p.depth) four[i] = right(start + own * p.window.filter_steps.z);
  }
  if (!kKeepsDenormals) note(four);
  return four;
}

// Summing a chunk apart shortens the run of additions, and lets a block's scale multiply only once.
vec4 runs[kMostProductRows];
vec4 weights[4];  // By column.

void add_four_steps(int k, int quad) {
  UNROLL for (int row = 0; row < kMostProductRows; ++row) {
    if (row >= kRows) continue;
    const vec4 factors = left_four(row, k, quad);
    UNROLL for (int i = 0; i < 4; ++i)
      runs[row] += factors[i] * vec4(weights[0][i], weights[1][i], weights[2][i], weights[3][i]);
  }
}

void end_run(vec4 factors) {
  UNROLL for (int row = 0; row < kMostProductRows; ++row) {
    sums[row] += runs[row] * factors;
    runs[row] = vec4(0);
  }
}

void add_floats(int k) {
  UNROLL for (int quad = 0; quad < 2; ++quad) {
    UNROLL for (int i = 0; i < 4; ++i) weights[i] = right_four(columns[i], k, quad);
    add_four_steps(k, quad);
  }
  end_run(vec4(1));
}

void add_codes(int k) {
  uvec4 words[4];
  UNROLL for (int i = 0; i < 4; ++i) words[i] = right_chunks[word_of_code(start_of_column(columns[i]) + k) >> 2];
  vec4 block_scales, block_zeros;
  UNROLL for (int quad = 0; quad < 8; ++quad) {
    if (4 * quad >= chunk_length()) continue;
    if (quad == 0 || quad == 4 && has(kHasSmallBlocks)) {
      if (quad > 0) end_run(block_scales);
      UNROLL for (int i = 0; i < 4; ++i) {
        const int own = quad == 0 ? k : min(k + 4 * quad, p.depth - 1);
        block_scales[i] = scale_at(columns[i], own);
        block_zeros[i] = zero_point_at(columns[i], own);
      }
      if (!kKeepsDenormals) note(block_scales * (abs(block_zeros) + 256));
      if (!kKeepsDenormals) note(block_scales);
    }
    UNROLL for (int i = 0; i < 4; ++i) {
      weights[i] = kForm == kNibbles ? levels_of(words[i][quad / 2], 4 * (quad % 2), block_zeros[i])
                                     : levels_of(words[i][quad % 4], 0, block_zeros[i]);
    }
    add_four_steps(k, quad);
  }
  end_run(block_scales);
}

// A sum of levels may overflow where that of the weights does not.
bool is_doubtful(float sum, int column) {
  return kForm != kFloats && !is_finite(sum) || !kKeepsDenormals && may_have_lost_terms(sum, column);
}

void main() {
  // The rows of one set of columns are neighbours, so that they find the weights in cache.
  const int quads = kThreads / p.lanes, tiles = ceil_div(p.columns, 4 * quads), bands = ceil_div(p.rows, kRows);
  const int first_row = group_number() % bands * kRows, first_column = group_number() / bands % tiles * 4 * quads;
  find_product(group_number() / bands / tiles);
  const bool are_adjacent = p.lane_spacing == 1;
  const int lane = thread_number() / p.lane_spacing & p.lanes - 1;
  const int quad = are_adjacent ? thread_number() / p.lanes : thread_number() & quads - 1;
  UNROLL for (int i = 0; i < 4; ++i) columns[i] = min(first_column + 4 * quad + i, p.columns - 1);
  UNROLL for (int row = 0; row < kMostProductRows; ++row) {
    row_starts[row] = starts.y + min(first_row + row, p.rows - 1) * p.window.input_steps.x;
    sums[row] = runs[row] = vec4(0);
  }
  if (!kKeepsDenormals) {
    start_extremes();
    barrier();
  }

  DONT_UNROLL for (int k = lane * chunk_length(); k < p.depth; k += p.lanes * chunk_length()) {
    if (kForm == kFloats) {
      add_floats(k);
    } else {
      add_codes(k);
    }
  }

  const int folded = are_adjacent ? min(p.lanes, kSubgroupSize) : 1;
  UNROLL for (int row = 0; row < kMostProductRows; ++row) {
    if (row >= kRows) continue;
    for (int distance = 1; distance < folded; distance *= 2) {
      UNROLL for (int i = 0; i < 4; ++i)
        sums[row][i] += uintBitsToFloat(shuffle_xor(floatBitsToUint(sums[row][i]), distance));
    }
    shares[row * kThreads + quad * p.lanes + lane] = sums[row];
  }
  if (!kKeepsDenormals) share_extremes();
  barrier();

  DONT_UNROLL for (int element = thread_number(); element < kRows * 4 * quads; element += kThreads) {
    const int row = first_row + element / (4 * quads), column = first_column + (element & 4 * quads - 1);
    if (row >= p.rows || column >= p.columns) continue;
    float sum = 0;
    for (int share = 0; share < p.lanes; share += folded) sum += shares[element / 4 * p.lanes + share][element % 4];
    if (is_doubtful(sum, column)) sum = plain_sum(row, column, 0, p.depth);
    finish(sum, starts.w + row * p.window.output_steps.x, column);
  }
}
