// A tiled product of floats, for either engine. The shader has kOperands.
#include "tiles.glsl"

bool has_short_operands() { return kOperands == kHalfOperands || kOperands == kBfloatOperands; }
int chunk_length() { return has_short_operands() ? 8 : 4; }
// The largest tile has registers only for light loads, as kernels/tiling.h defines them, so it has no code for others.
CONSTANT bool kHasLightLoads = kTileRows * kTileColumns >= 128 * 128;
bool in_chunks(int side) { return has(side) || kHasLightLoads; }
bool in_words(int slot) { return format_of(slot) == kWord && !(kHasLightLoads && slot == 3 && has_short_operands()); }
// The low part of a split float loses its digits among the denormals.
bool may_flush() { return kOperands == kSplitOperands || kOperands == kFloatOperands && !kKeepsDenormals; }

// A chunk as it came from memory. Converting it at once would wait for the load.
struct Fetched {
  uvec4 first, second;
};

Fetched next_left[kLeftLoads];
Fetched next_right[kRightLoads];

#define FETCH_CHUNK(matrix, slot, index, fetched)                                     \
  if (in_words(slot)) {                                                               \
    fetched.first = matrix##_chunks[index >> 2];                                      \
    if (has_short_operands()) fetched.second = AFTER(matrix##_chunks, index >> 2, 1); \
  } else if (has_short_operands()) {                                                  \
    fetched.first = matrix##_chunks[index >> 3];                                      \
  } else {                                                                            \
    fetched.first.xy = matrix##_pairs[index >> 2];                                    \
  }

void put_element(INOUT(Fetched) fetched, int i, float value) {
  if (i < 4) {
    fetched.first[i & 3] = floatBitsToUint(value);
  } else {
    fetched.second[i & 3] = floatBitsToUint(value);
  }
}

// The words, and then the block's factors.
Fetched fetch_codes(int column, int k) {
  const int word = word_of_code(start_of_column(column) + k);
  const uvec2 words =
      kForm == kBytes && has_short_operands() ? right_pairs[word >> 1] : uvec2(right_words[word], k & 4);
#ifdef HAS_MATRIX_UNITS
  if (has_short_operands()) return Fetched(words.xyxy, block_factors_at(column, k));
#endif
  const uvec2 factors = uvec2(floatBitsToUint(scale_at(column, k)), floatBitsToUint(zero_point_at(column, k)));
  return Fetched(uvec4(words, factors), uvec4(0));
}

void fetch(int k) {
  const Term term = term_at(k);
  UNROLL for (int load = 0; load < kLeftLoads; ++load) {
    const int index = corners[load].z + term.left;
    next_left[load] = Fetched(uvec4(0), uvec4(0));
    if (in_chunks(kLeftInChunks) && k < end_k && is_in_image(corners[load], term)) {
      FETCH_CHUNK(left, 2, index, next_left[load])
    }
  }
  UNROLL for (int load = 0; load < kRightLoads; ++load) {
    const int index = start_of_column(columns[load]) + term.right;
    next_right[load] = Fetched(uvec4(0), uvec4(0));
    if (!in_chunks(kRightInChunks) || k >= end_k) continue;
    if (kForm != kFloats) {
      next_right[load] = fetch_codes(columns[load], k);
    } else {
      FETCH_CHUNK(right, 3, index, next_right[load])
    }
  }
  UNROLL for (int i = 0; i < 8; ++i) {
    if (in_chunks(kLeftInChunks) && in_chunks(kRightInChunks) || i >= chunk_length() || k + i >= end_k) continue;
    const Term own = term_at(k + i);
    UNROLL for (int load = 0; load < kLeftLoads; ++load) {
      if (!in_chunks(kLeftInChunks) && is_in_image(corners[load], own))
        put_element(next_left[load], i, left(corners[load].z + own.left));
    }
    UNROLL for (int load = 0; load < kRightLoads; ++load) {
      if (!in_chunks(kRightInChunks)) put_element(next_right[load], i, right(start_of_column(columns[load]) + own.right));
    }
  }
}

uvec4 operands_of_floats(vec4 quad) {
  if (may_flush()) note(quad);
#ifdef HAS_TF32
  if (kOperands == kTf32Operands) return rounded_to_tf32(quad);
#endif
  return floatBitsToUint(quad);
}

// A factor that is stored in 16 bits has the format of operands of that size.
uvec4 operands_of(Fetched fetched, int format) {
  if (!has_short_operands())
    return operands_of_floats(format == kWord ? uintBitsToFloat(fetched.first)
                                              : floats_of_codes(format, fetched.first.xy));
  if (format != kWord) return fetched.first;
  const int shorter = kOperands == kHalfOperands ? kFloat16 : kBfloat16;
  return uvec4(codes_of_floats(shorter, uintBitsToFloat(fetched.first)),
               codes_of_floats(shorter, uintBitsToFloat(fetched.second)));
}

uvec4 operands_of_codes(Fetched both) {
  const uvec4 fetched = both.first;
#ifdef HAS_MATRIX_UNITS
  if (has_short_operands()) return halves_of_codes(fetched.xy, both.second);
#endif
  const float scale = uintBitsToFloat(fetched.z);
  if (may_flush()) note(scale);
  const uint word = kForm == kNibbles ? fetched.x >> 2 * fetched.y : fetched.x;
  return operands_of_floats(levels_of(word, 0, uintBitsToFloat(fetched.w)) * scale);
}

void publish(int stage) {
  UNROLL for (int load = 0; load < kLeftLoads; ++load)
    put_chunk(stage, own_line(load), own_chunk(),
              operands_of(next_left[load], in_chunks(kLeftInChunks) ? format_of(2) : kWord));
  UNROLL for (int load = 0; load < kRightLoads; ++load) {
    const uvec4 operands = kForm != kFloats ? operands_of_codes(next_right[load])
                                            : operands_of(next_right[load], in_chunks(kRightInChunks) ? format_of(3) : kWord);
    if (has_right_line(load)) put_chunk(stage, kTileRows + own_line(load), own_chunk(), operands);
  }
}

#include "tile_loop.glsl"

// Whether a sum may be infinite or NaN only because of this way to it. A zero that stands for padding may meet a weight
// that is not finite, and rounding or splitting a factor may overflow.
bool may_overflow() {
  if (has(kHasWindow) || kForm != kFloats) return true;
  return kOperands != kFloatOperands && (!has_short_operands() || format_of(2) == kWord || format_of(3) == kWord);
}

bool is_doubtful(float sum, int column) {
  return may_overflow() && !is_finite(sum) || may_flush() && may_have_lost_terms(sum, min(column, p.columns - 1));
}

vec4 settled(vec4 sums, int row, int column) {
  bool has_doubt = false;
  UNROLL for (int i = 0; i < 4; ++i) has_doubt = has_doubt || is_doubtful(sums[i], column + i);
  if (!has_doubt) return sums;
  DONT_UNROLL for (int i = column; i < column + 4; ++i)
    sums = vec4(sums.yzw, i < p.columns && is_doubtful(sums.x, i) ? plain_sum(row, i, first_k, end_k) : sums.x);
  return sums;
}

bool is_stored(ivec2 place) { return first_row + place.x < p.rows && first_column + place.y < p.columns; }

void store_piece(int piece) {
  vec4 residuals[kPieceQuads];
  UNROLL for (int i = 0; i < kPieceQuads; ++i) {
    const ivec2 place = quad_place(piece, i);
    residuals[i] = is_stored(place) ? residual_for(output_starts[place.x], first_column + place.y) : vec4(0);
  }
  spill_sums(piece);
  barrier();
  DONT_UNROLL for (int i = 0; i < kPieceQuads; ++i) {
    const ivec2 place = quad_place(piece, i);
    if (is_stored(place)) {
      const int row = first_row + place.x, column = first_column + place.y;
      const vec4 quad = settled(uintBitsToFloat(spilled_quad(i)), row, column);
      if (has(kGivesParts)) {
        output_chunks[index_in_parts(part, product, row, column) >> 2] = floatBitsToUint(quad);
      } else {
        finish_quad(quad, residuals[0], output_starts[place.x], column);
      }
    }
    UNROLL for (int later = 1; later < kPieceQuads; ++later) residuals[later - 1] = residuals[later];
  }
  barrier();
}

void main() {
  find_tile();
  if (may_flush()) start_extremes();
  sum_tile();
  if (may_flush()) share_extremes();
  DONT_UNROLL for (int piece = 0; piece < kPieces; ++piece) store_piece(piece);
}
