// A workgroup takes a tile of queries. Each thread has two of them, and of each tile four keys or four features.
#define OUTPUT_IS_SHARED
#include "common.glsl"
#include "attention.glsl"

// The tiles of the values' features that a workgroup sums.
SIZE(3, kWidthTiles, 2)

CONSTANT int kQuads = kAttentionTile / 4;
CONSTANT int kHalf = kAttentionTile / 2;
// The spare quad spreads the rows over the memory's banks.
CONSTANT int kStep = kQuads + 1;

shared vec4 query_tile[kAttentionTile * kStep];
shared vec4 key_tile[kAttentionTile * kStep];  // Then the values.
shared vec4 weight_tile[kAttentionTile * kStep];
shared float thread_maxima[kAttentionTile * kStep];

// Zero outside the matrix. `place`, `size` and `steps` are by row and feature.
#define LOAD_QUAD(matrix, start, place, size, steps, quad)                            \
  UNROLL for (int i = 0; i < 4; ++i) {                                            \
    const ivec2 at = (place) + ivec2(0, i);                                           \
    quad[i] = 0;                                                                      \
    if (all(lessThan(at, size))) quad[i] = matrix(start + at.x * (steps).x + at.y * (steps).y); \
  }

int row, lane;

void note_features(vec4 quad) {
  UNROLL for (int i = 0; i < 4; ++i) note_feature(quad[i]);
}

// NaN may win or lose, since its own weight is NaN either way.
float higher(float a, float b) { return rank_of(a) < rank_of(b) ? b : a; }

// For each of the thread's queries, the products with the keys lane, lane + kQuads and so on.
mat2x4 products_of(int first_query, int first_key) {
  mat2x4 products = mat2x4(0);
  for (int first = 0; first < p.depth; first += kAttentionTile) {
    UNROLL for (int own = row; own < row + kAttentionTile; own += kHalf) {
      vec4 quad;
      LOAD_QUAD(queries, query_start, ivec2(first_query + own, first + 4 * lane), ivec2(p.queries, p.depth),
                ivec2(p.query_step, 1), quad)
      query_tile[own * kStep + lane] = quad;
      note_features(quad);
      LOAD_QUAD(keys, key_start, ivec2(first_key + own, first + 4 * lane), ivec2(key_count, p.depth), p.key_steps.xy, quad)
      key_tile[own * kStep + lane] = quad;
      note_features(quad);
    }
    barrier();
    for (int k = 0; k < kQuads; ++k) {
      const int key = lane * kStep + k, next = kQuads * kStep;
      const mat4 four_keys =
          mat4(key_tile[key], key_tile[key + next], key_tile[key + 2 * next], key_tile[key + 3 * next]);
      products[0] += query_tile[row * kStep + k] * four_keys;
      products[1] += query_tile[(row + kHalf) * kStep + k] * four_keys;
    }
    barrier();
  }
  return products;
}

void main() {
  const int tiles_across = ceil_div(p.width, kWidthTiles * kAttentionTile);
  const int tiles_down = ceil_div(p.queries, kAttentionTile);
  find_head(group_number() / tiles_across / tiles_down);
  const int first_query = group_number() / tiles_across % tiles_down * kAttentionTile;
  row = thread_number() / kQuads;
  lane = thread_number() % kQuads;
  const int first_feature = group_number() % tiles_across * kWidthTiles * kAttentionTile + 4 * lane;
  start_doubts();

  vec2 largest = vec2(-infinity()), totals = vec2(0);
  float decays[2] = {1, 1};
  mat2x4 sums[kWidthTiles];
  UNROLL for (int tile = 0; tile < kWidthTiles; ++tile) sums[tile] = mat2x4(0);
  const int end_key = keys_seen_by(first_query + kAttentionTile - 1).y;
  for (int first_key = keys_seen_by(first_query).x; first_key < end_key; first_key += kAttentionTile) {
    mat2x4 scores = products_of(first_query, first_key);
    UNROLL for (int q = 0; q < 2; ++q) {
      UNROLL for (int i = 0; i < 4; ++i)
        scores[q][i] = score_of(scaled(scores[q][i]), first_query + row + q * kHalf, first_key + lane + i * kQuads);
      thread_maxima[(row + q * kHalf) * kStep + lane] =
          higher(higher(scores[q].x, scores[q].y), higher(scores[q].z, scores[q].w));
    }
    barrier();

    UNROLL for (int q = 0; q < 2; ++q) {
      const float earlier = largest[q];
      UNROLL for (int i = 0; i < kQuads; ++i)
        largest[q] = higher(largest[q], thread_maxima[(row + q * kHalf) * kStep + i]);
      const float decay = decay_of(earlier, largest[q], decays[q]);
      totals[q] *= decay;
      UNROLL for (int tile = 0; tile < kWidthTiles; ++tile) sums[tile][q] *= decay;
      UNROLL for (int i = 0; i < 4; ++i) scores[q][i] = weight_of(scores[q][i], largest[q]);
      weight_tile[(row + q * kHalf) * kStep + lane] = scores[q];
    }

    UNROLL for (int tile = 0; tile < kWidthTiles; ++tile) {
      UNROLL for (int own = row; own < row + kAttentionTile; own += kHalf) {
        vec4 quad;
        LOAD_QUAD(values, value_start, ivec2(first_key + own, first_feature + tile * kAttentionTile),
                  ivec2(key_count, p.width), p.key_steps.zw, quad)
        key_tile[own * kStep + lane] = quad;
        note(kRight, quad);
      }
      barrier();
      // Summing each tile apart shortens the run of additions.
      mat2x4 run = mat2x4(0);
      vec2 run_totals = vec2(0);
      for (int k = 0; k < kQuads; ++k) {
        const int key = k * kStep + lane, next = kQuads * kStep;
        const mat2x4 weights = mat2x4(weight_tile[row * kStep + k], weight_tile[(row + kHalf) * kStep + k]);
        run += mat4(key_tile[key], key_tile[key + next], key_tile[key + 2 * next], key_tile[key + 3 * next]) * weights;
        if (tile == 0) run_totals += vec4(1) * weights;
      }
      sums[tile] += run;
      totals += run_totals;
      barrier();
    }
  }

  share_doubts();
  uint doubts = 0;
  UNROLL for (int tile = 0; tile < kWidthTiles; ++tile) {
    UNROLL for (int i = 0; i < 8; ++i) {
      const int own = row + i / 4 * kHalf, feature = first_feature + tile * kAttentionTile + i % 4;
      if (store(first_query + own, feature, sums[tile][i / 4][i % 4], totals[i / 4])) doubts |= 1u << own;
    }
  }
  if (doubts != 0) atomicOr(doubtful_queries, doubts);
  settle_doubts(first_query, kAttentionTile, first_feature - 4 * lane, kWidthTiles);
}
