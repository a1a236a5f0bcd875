// A tiled product of bytes, less their zero points, for either engine. A part's sum fits 32 bits. The output is an
// integer, or the nearest float32 to the sum and its bias.
//
// The engines multiply signed bytes as they are. So an unsigned factor and its zero point are moved down by 128, and
// each line's sum makes up for the other factor's zero point afterwards.
#include "tiles.glsl"

int chunk_length() { return 16; }

uvec4 next_left[kLeftLoads];
uvec4 next_right[kRightLoads];
int line_sums[kLeftLoads + kRightLoads];
shared int line_totals[kTileRows + kTileColumns];

uint sign_flips(int slot) { return format_of(slot) == kByte ? 0x80808080u : 0u; }

int left_zero_of(int row) { return int(left_zeros((product * p.rows + row) * p.left_zero_step).x); }
int right_zero_of(int column) { return int(right_zeros((product * p.columns + column) * p.right_zero_step).x); }

// Padding holds the zero point, of which a convolution has one. Beyond the depth is what becomes a signed zero.
uint padding() { return has(kHasWindow) ? uint(left_zero_of(0) & 255) * 0x01010101u : 0u; }

uint with_byte(uint word, uint value) { return word >> 8 | value << 24; }

void fetch(int k) {
  const Term term = term_at(k);
  UNROLL for (int load = 0; load < kLeftLoads; ++load) {
    next_left[load] = uvec4(k < end_k ? padding() : sign_flips(2));
    if (has(kLeftInChunks) && k < end_k && is_in_image(corners[load], term))
      next_left[load] = left_chunks[corners[load].z + term.left >> 4];
  }
  UNROLL for (int load = 0; load < kRightLoads; ++load) {
    next_right[load] = uvec4(sign_flips(3));
    if (has(kRightInChunks) && k < end_k)
      next_right[load] = right_chunks[start_of_column(columns[load]) + term.right >> 4];
  }
  if (has(kLeftInChunks) && has(kRightInChunks)) return;
  // Each chunk turns by a word at a time, so that the code is not repeated.
  DONT_UNROLL for (int first = k; first < k + 16; first += 4) {
    UNROLL for (int i = 0; i < 4; ++i) {
      const Term own = term_at(first + i);
      const bool is_term = first + i < end_k;
      UNROLL for (int load = 0; load < kLeftLoads; ++load) {
        if (has(kLeftInChunks)) continue;
        const uint value = !is_term                          ? sign_flips(2)
                           : is_in_image(corners[load], own) ? left(corners[load].z + own.left).x
                                                             : padding();
        next_left[load].x = with_byte(next_left[load].x, value);
        if (i == 3) next_left[load] = next_left[load].yzwx;
      }
      UNROLL for (int load = 0; load < kRightLoads; ++load) {
        if (has(kRightInChunks)) continue;
        const uint value = is_term ? right(start_of_column(columns[load]) + own.right).x : sign_flips(3);
        next_right[load].x = with_byte(next_right[load].x, value);
        if (i == 3) next_right[load] = next_right[load].yzwx;
      }
    }
  }
}

int line_of_load(int load) { return load < kLeftLoads ? own_line(load) : kTileRows + own_line(load - kLeftLoads); }

void publish(int stage) {
  UNROLL for (int load = 0; load < kLeftLoads + kRightLoads; ++load) {
    const uvec4 words = load < kLeftLoads ? next_left[min(load, kLeftLoads - 1)] ^ sign_flips(2)
                                          : next_right[max(load - kLeftLoads, 0)] ^ sign_flips(3);
    UNROLL for (int i = 0; i < 4; ++i) line_sums[load] = add_byte_products(line_sums[load], words[i], 0x01010101u);
    put_chunk(stage, line_of_load(load), own_chunk(), words);
  }
}

#include "tile_loop.glsl"

void store_sums(uvec4 sums, ivec2 place) {
  const int row = first_row + place.x, left_zero = left_zero_of(row) - int(sign_flips(2) & 128u);
  DONT_UNROLL for (int i = place.y; i < min(place.y + 4, p.columns - first_column); ++i, sums = sums.yzwx) {
    const int column = first_column + i, right_zero = right_zero_of(column) - int(sign_flips(3) & 128u);
    const int right_total = line_totals[kTileRows + i] - (end_k - first_k) * right_zero;
    uvec2 total = extended(int(sums.x) - right_zero * line_totals[place.x] - left_zero * right_total);
    if (part == 0) total = integer_sum(total, bias(starts.x + column * p.bias_column_step));
    const int at = output_starts[place.x] + column * p.window.output_steps.w + part * p.products * p.rows * p.columns;
    store_pair(at, is_float(format_of(1)) ? pair_of(float_of_integer(total, false)) : total);
  }
}

void main() {
  find_tile();
  UNROLL for (int load = 0; load < kLeftLoads + kRightLoads; ++load) line_sums[load] = 0;
  sum_tile();
  UNROLL for (int load = 0; load < kLeftLoads + kRightLoads; ++load) {
    UNROLL for (int distance = 1; distance < kStageChunks; distance *= 2)
      line_sums[load] += int(exchange(line_sums[load], distance));
    if (own_chunk() == 0) line_totals[line_of_load(load)] = line_sums[load];
  }
  DONT_UNROLL for (int piece = 0; piece < kPieces; ++piece) {
    spill_sums(piece);
    barrier();
    DONT_UNROLL for (int i = 0; i < kPieceQuads; ++i) {
      const ivec2 place = quad_place(piece, i);
      if (first_row + place.x < p.rows) store_sums(spilled_quad(i), place);
    }
    barrier();
  }
}
