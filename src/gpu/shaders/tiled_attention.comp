// Attention in float32, on any device. A workgroup takes a tile of queries. Each thread has four of them, and of each
// tile four keys or four features.
#define OUTPUT_IS_SHARED
#include "common.glsl"
#include "attention.glsl"
#include "attention_results.glsl"

// The tiles of the values' features that a workgroup sums.
SIZE(3, kWidthTiles, 2)

CONSTANT int kQuads = kAttentionTile / 4;
CONSTANT int kRowsAtOnce = kThreads / kQuads;
// The spare quad spreads the rows over the memory's banks.
CONSTANT int kStep = kQuads + 1;

shared vec4 query_tile[kQueryTile * kStep];     // Then the weights, and in the end the sums.
shared vec4 key_tile[kAttentionTile * kStep];  // Then the values.

int row, lane;
// By query. A score's elements are for the keys lane, lane + kQuads and so on.
vec4 scores[4];
vec4 sums[kWidthTiles * 4];

int own_query(int q) { return row + q * kRowsAtOnce; }

void multiply_keys(int first_query, int first_key) {
  UNROLL for (int q = 0; q < 4; ++q) scores[q] = vec4(0);
  DONT_UNROLL for (int feature = 4 * lane; feature < p.depth + 4 * lane; feature += kAttentionTile) {
    vec4 fours[6];
    UNROLL for (int i = 0; i < 6; ++i) {
      fours[i] = i < 4 ? query_four(start_of_query(min(first_query + own_query(i), p.queries - 1)), feature)
                       : key_four(start_of_key(min(first_key + own_query(i - 4), key_count - 1)), feature);
      note_features(fours[i], i < 4 ? 2 : 3);
    }
    barrier();
    UNROLL for (int q = 0; q < 4; ++q) query_tile[own_query(q) * kStep + lane] = fours[q];
    UNROLL for (int i = 0; i < 2; ++i) key_tile[own_query(i) * kStep + lane] = fours[4 + i];
    barrier();
    for (int k = 0; k < kQuads; ++k) {
      vec4 four[4];
      UNROLL for (int i = 0; i < 4; ++i) four[i] = key_tile[(lane + i * kQuads) * kStep + k];
      UNROLL for (int q = 0; q < 4; ++q) {
        const vec4 own = query_tile[own_query(q) * kStep + k];
        UNROLL for (int i = 0; i < 4; ++i) scores[q] += own[i] * vec4(four[0][i], four[1][i], four[2][i], four[3][i]);
      }
    }
  }
}

// The scores are weights by now. Summing each tile of keys apart shortens the run of additions.
void add_values(int first_key, int first_feature, vec4 decay) {
  UNROLL for (int tile = 0; tile < kWidthTiles; ++tile) {
    vec4 runs[4];
    UNROLL for (int i = 0; i < 2; ++i) {
      const int key = first_key + own_query(i);
      runs[i] = key < key_count ? value_four(start_of_value(key), first_feature + tile * kAttentionTile) : vec4(0);
      note_values(runs[i]);
    }
    barrier();
    UNROLL for (int i = 0; i < 2; ++i) key_tile[own_query(i) * kStep + lane] = runs[i];
    UNROLL for (int q = 0; q < 4; ++q) {
      if (tile == 0) query_tile[own_query(q) * kStep + lane] = scores[q];
      runs[q] = vec4(0);
    }
    barrier();
    for (int k = 0; k < kQuads; ++k) {
      vec4 four[4];
      UNROLL for (int i = 0; i < 4; ++i) four[i] = key_tile[(k + i * kQuads) * kStep + lane];
      UNROLL for (int q = 0; q < 4; ++q) {
        const vec4 own = query_tile[own_query(q) * kStep + k];
        UNROLL for (int i = 0; i < 4; ++i) runs[q] += own[i] * four[i];
      }
    }
    UNROLL for (int q = 0; q < 4; ++q) sums[4 * tile + q] = sums[4 * tile + q] * decay[q] + runs[q];
  }
}

void main() {
  const int tiles_across = ceil_div(p.width, kWidthTiles * kAttentionTile),
            tiles_down = ceil_div(p.queries, kQueryTile);
  find_head(group_number() / tiles_across / tiles_down);
  // Under a causal mask the last queries take longest, so they start first.
  const int first_query = (tiles_down - 1 - group_number() / tiles_across % tiles_down) * kQueryTile;
  const int first_feature = group_number() % tiles_across * kWidthTiles * kAttentionTile;
  row = thread_number() / kQuads;
  lane = thread_number() % kQuads;
  start_doubts();

  vec4 largest = vec4(-infinity()), totals = vec4(0);
  float decays[4] = {1, 1, 1, 1};
  UNROLL for (int i = 0; i < 4 * kWidthTiles; ++i) sums[i] = vec4(0);
  const int end_key = keys_seen_by(first_query + kQueryTile - 1).y;
  DONT_UNROLL for (int first_key = keys_seen_by(first_query).x; first_key < end_key; first_key += kAttentionTile) {
    multiply_keys(first_query, first_key);
    const bool sees_all = is_plainly_visible(first_query, kQueryTile, first_key, kAttentionTile);
    vec4 decay;
    UNROLL for (int q = 0; q < 4; ++q) {
      float highest = largest[q];
      UNROLL for (int i = 0; i < 4; ++i) {
        const int query = first_query + own_query(q), key = first_key + lane + i * kQuads;
        const bool is_seen = sees_all || is_visible(query, key);
        scores[q][i] = is_seen ? visible_score_of(scaled(scores[q][i]), query, key) : -infinity();
        highest = higher(highest, scores[q][i]);
      }
      highest = largest_of_lanes(highest, kQuads);
      decay[q] = decay_of(largest[q], highest, decays[q]);
      largest[q] = highest;
      UNROLL for (int i = 0; i < 4; ++i) scores[q][i] = weight_of(scores[q][i], highest);
      totals[q] = totals[q] * decay[q] + (scores[q].x + scores[q].y + scores[q].z + scores[q].w);
    }
    add_values(first_key, first_feature + 4 * lane, decay);
  }

  UNROLL for (int q = 0; q < 4; ++q) totals[q] = sum_of_lanes(totals[q], kQuads);
  barrier();
  share_extremes();
  if (has_huge_feature()) doubt_all();
  barrier();
  // The sums pass through shared memory, which a loop can index.
  DONT_UNROLL for (int tile = 0; tile < kWidthTiles; ++tile) {
    UNROLL for (int i = 0; i < 4 * kWidthTiles; ++i) {
      if (i / 4 == tile) query_tile[own_query(i % 4) * kStep + lane] = sums[i];
    }
    const int feature = first_feature + tile * kAttentionTile + 4 * lane;
    DONT_UNROLL for (int own = row; own < kQueryTile; own += kRowsAtOnce, totals = totals.yzwx) {
      if (first_query + own >= p.queries || feature >= p.width) continue;
      if (store_four(first_query + own, feature, query_tile[own * kStep + lane], totals.x)) doubt(own);
    }
  }
  settle_doubts(first_query, kQueryTile, first_feature, first_feature + kWidthTiles * kAttentionTile);
}
