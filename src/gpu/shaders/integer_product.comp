// Products and convolutions of bytes, less their zero points, with exact sums. The output is int32, or the nearest
// float32 to the sum and its bias. Each thread makes a block of 4 by 4.
#include "common.glsl"
#include "integers.glsl"

SPECIALIZED(0, bool, kIsDeep, false)  // Whether a sum may not fit 32 bits.

PARAMETERS(IntegerProductParameters)
ANY_INPUT(2, left)
ANY_INPUT(3, right)
ANY_INPUT(4, left_zeros)
ANY_INPUT(5, right_zeros)
ANY_INPUT(6, bias)

CONSTANT int kRowQuads = kIntegerTileRows / 4, kColumnQuads = kIntegerTileColumns / 4;
shared ivec4 left_tile[kProductDepthTile * kRowQuads];
shared ivec4 right_tile[kProductDepthTile * kColumnQuads];

int product;
ivec4 starts;  // The last three are of the left, the right and the output.

// Its item, and its pixel down and across.
ivec3 place_of_row(int row) {
  const ivec2 size = p.window.sizes.zw;
  return ivec3(row / size.y / size.x, row / size.y % size.x, row % size.y);
}

// Its tap down and across, and its channel.
ivec3 place_of_term(int term) {
  const int tap = term / p.channels;
  return ivec3(tap / p.window.taps.y, tap % p.window.taps.y, term % p.channels);
}

// Padding holds the zero point.
int left_at(int row, ivec3 term) {
  if (row >= p.rows) return 0;
  const ivec3 place = place_of_row(row);
  const ivec2 pixel = place.yz * p.window.strides.xy - p.window.strides.zw + term.xy * p.window.taps.zw;
  if (!is_within(pixel.x, p.window.sizes.x) || !is_within(pixel.y, p.window.sizes.y)) return 0;
  const ivec4 offsets = ivec4(place.x, pixel, term.z) * p.window.input_steps;
  const uvec2 code = left(starts.y + offsets.x + offsets.y + offsets.z + offsets.w);
  return int(code.x - left_zeros((product * p.rows + row) * p.left_zero_step).x);
}

int right_at(int column, ivec3 term) {
  if (column >= p.columns) return 0;
  const ivec4 offsets = ivec4(term, column) * p.window.filter_steps;
  const uvec2 code = right(starts.z + offsets.x + offsets.y + offsets.z + offsets.w);
  return int(code.x - right_zeros((product * p.columns + column) * p.right_zero_step).x);
}

// Neighbouring threads take neighbouring terms.
void load_tiles(ivec2 corner, int first_term) {
  const int level = thread_number() % kProductDepthTile, quad = thread_number() / kProductDepthTile;
  const bool is_term = first_term + level < p.depth;
  const ivec3 term = place_of_term(first_term + level);
  for (int i = quad; i < kRowQuads; i += kThreads / kProductDepthTile) {
    ivec4 codes = ivec4(0);
    UNROLL for (int j = 0; j < 4; ++j) codes[j] = is_term ? left_at(corner.x + 4 * i + j, term) : 0;
    left_tile[level * kRowQuads + i] = codes;
  }
  ivec4 codes = ivec4(0);
  UNROLL for (int j = 0; j < 4; ++j) codes[j] = is_term ? right_at(corner.y + 4 * quad + j, term) : 0;
  right_tile[level * kColumnQuads + quad] = codes;
}

void store_sum(int row, int column, uvec2 sum) {
  if (row >= p.rows || column >= p.columns) return;
  const ivec4 offsets = ivec4(place_of_row(row), column) * p.window.output_steps;
  const uvec2 total = integer_sum(sum, bias(product * p.bias_batch_step + column * p.bias_step));
  store_pair(starts.w + offsets.x + offsets.y + offsets.z + offsets.w,
             is_float(format_of(1)) ? pair_of(float_of_integer(total, false)) : total);
}

void main() {
  const ivec2 tiles = ivec2(ceil_div(p.rows, kIntegerTileRows), ceil_div(p.columns, kIntegerTileColumns));
  const int tile = group_number() % (tiles.x * tiles.y);
  product = group_number() / (tiles.x * tiles.y);
  starts = ivec4(0);
  for (int axis = p.batch_rank - 1, rest = product; axis >= 0; rest /= p.batch[axis--].x)
    starts += rest % p.batch[axis].x * p.batch[axis];
  const ivec2 corner = ivec2(tile / tiles.y * kIntegerTileRows, tile % tiles.y * kIntegerTileColumns);
  const ivec2 own = ivec2(thread_number() / kColumnQuads, thread_number() % kColumnQuads);

  // What is carried counts in units of 2^24.
  ivec4 sums[4] = {ivec4(0), ivec4(0), ivec4(0), ivec4(0)};
  ivec4 carried[4] = {ivec4(0), ivec4(0), ivec4(0), ivec4(0)};
  for (int first = 0; first < p.depth; first += kProductDepthTile) {
    load_tiles(corner, first);
    barrier();
    UNROLL for (int level = 0; level < kProductDepthTile; ++level) {
      const ivec4 rows = left_tile[level * kRowQuads + own.x], columns = right_tile[level * kColumnQuads + own.y];
      UNROLL for (int i = 0; i < 4; ++i) sums[i] += rows[i] * columns;
    }
    barrier();
    UNROLL for (int i = 0; i < 4; ++i) {
      if (kIsDeep) carried[i] += sums[i] >> 24;
      if (kIsDeep) sums[i] &= 0xFFFFFF;
    }
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    UNROLL for (int j = 0; j < 4; ++j) {
      const uvec2 high = uvec2(carried[i][j] << 24, carried[i][j] >> 8);
      store_sum(corner.x + 4 * own.x + i, corner.y + 4 * own.y + j, integer_sum(high, extended(sums[i][j])));
    }
  }
}
