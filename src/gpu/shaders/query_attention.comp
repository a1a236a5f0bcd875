// Attention for few queries, as in text generation, whose time goes into reading the cache. A workgroup takes one part
// of the keys, for up to eight queries of the heads that share them. join_attention.comp ends the work.
//
// For a tile of keys, each thread multiplies one key by all queries. Then sixteen threads weigh each query's scores.
// Last, each thread sums four features for all queries, over a share of the keys.
#include "common.glsl"
#include "attention.glsl"

SPECIALIZED(3, int, kRows, 1)  // The queries of a workgroup.

CONSTANT int kRowLanes = kThreads / kMostSharingQueries;
CONSTANT int kQueryQuads = kDeepestFewQueries / 4;
// The loads that a thread starts before it waits for one.
CONSTANT int kLoadsAtOnce = 4;

shared vec4 query_rows[kMostSharingQueries * kQueryQuads];  // In the end, the shares of a query's sums.
shared float weights[kThreads * kMostSharingQueries];       // By key and query. First the products.
shared float row_decays[kMostSharingQueries];

vec4 sums[kMostSharingQueries];

void multiply_key(int key) {
  float products[kMostSharingQueries];
  UNROLL for (int row = 0; row < kMostSharingQueries; ++row) products[row] = 0;
  DONT_UNROLL for (int first = 0; first < p.depth; first += 8 * kLoadsAtOnce) {
    vec4 fours[2 * kLoadsAtOnce];
    UNROLL for (int i = 0; i < kLoadsAtOnce; ++i) {
      if (kInChunks && format_of(3) != kWord) {
        const uvec4 words = first + 8 * i < p.depth ? AFTER(keys_chunks, start_of_key(key) + first >> 3, i) : uvec4(0);
        fours[2 * i] = floats_of_codes(format_of(3), words.xy);
        fours[2 * i + 1] = floats_of_codes(format_of(3), words.zw);
      } else {
        fours[2 * i] = key_four(start_of_key(key), first + 8 * i);
        fours[2 * i + 1] = key_four(start_of_key(key), first + 8 * i + 4);
      }
    }
    UNROLL for (int i = 0; i < 2 * kLoadsAtOnce; ++i) {
      note_features(fours[i], 3);
      UNROLL for (int row = 0; row < kMostSharingQueries; ++row) {
        if (row >= kRows) continue;
        const vec4 own = query_rows[row * kQueryQuads + first / 4 + i];
        UNROLL for (int j = 0; j < 4; ++j) products[row] += own[j] * fours[i][j];
      }
    }
  }
  UNROLL for (int row = 0; row < kMostSharingQueries; ++row)
    weights[thread_number() * kMostSharingQueries + row] = products[row];
}

void add_values(int first_key, int count) {
  const int shares = kThreads / p.lanes, feature = 4 * (thread_number() & p.lanes - 1);
  UNROLL for (int row = 0; row < kMostSharingQueries; ++row) sums[row] *= row_decays[row];
  DONT_UNROLL for (int first = thread_number() / p.lanes; first < count; first += shares * kLoadsAtOnce) {
    vec4 fours[kLoadsAtOnce];
    UNROLL for (int i = 0; i < kLoadsAtOnce; ++i) {
      const int key = first + i * shares;
      fours[i] = key < count ? value_four(start_of_value(first_key + key), feature) : vec4(0);
    }
    UNROLL for (int i = 0; i < kLoadsAtOnce; ++i) {
      note_values(fours[i]);
      const int key = min(first + i * shares, kThreads - 1);
      UNROLL for (int row = 0; row < kMostSharingQueries; ++row) {
        if (row < kRows) sums[row] += weights[key * kMostSharingQueries + row] * fours[i];
      }
    }
  }
}

void main() {
  // A row is one query of one head. Those beyond the last repeat it, and are not stored.
  const int rows = p.sharing * p.queries, bands = ceil_div(rows, kRows);
  const int part = group_number() % p.parts, first_row = group_number() / p.parts % bands * kRows;
  const int first_head = group_number() / p.parts / bands * p.sharing;
  const int own = thread_number() / kRowLanes, lane = thread_number() % kRowLanes;
  const int row = min(first_row + min(own, kRows - 1), rows - 1), query = row % p.queries;
  find_head(first_head + row / p.queries);
  const ivec3 range = keys_in_parts();
  const int first_key = range.x + part * range.z, end_key = min(first_key + range.z, range.y);
  if (first_key >= end_key) return;

  start_extremes();
  for (int quad = lane; quad < ceil_div(p.depth, 8 * kLoadsAtOnce) * 2 * kLoadsAtOnce; quad += kRowLanes)
    note_features(query_rows[own * kQueryQuads + quad] = query_four(start_of_query(query), 4 * quad), 2);
  UNROLL for (int i = 0; i < kMostSharingQueries; ++i) sums[i] = vec4(0);
  float largest = -infinity(), total = 0, decays = 1;
  DONT_UNROLL for (int first = first_key; first < end_key; first += kThreads) {
    barrier();
    multiply_key(min(first + thread_number(), end_key - 1));
    barrier();

    float scores[kThreads / kRowLanes], highest = largest;
    UNROLL for (int i = 0; i < kThreads / kRowLanes; ++i) {
      const int key = i * kRowLanes + lane;
      scores[i] =
          own < kRows ? score_of(scaled(weights[key * kMostSharingQueries + own]), query, first + key) : -infinity();
      highest = higher(highest, scores[i]);
    }
    highest = largest_of_lanes(highest, kRowLanes);
    const float decay = decay_of(largest, highest, decays);
    largest = highest;
    total *= decay;
    UNROLL for (int i = 0; i < kThreads / kRowLanes; ++i)
      total += weights[(i * kRowLanes + lane) * kMostSharingQueries + own] = weight_of(scores[i], largest);
    if (lane == 0) row_decays[own] = decay;
    barrier();
    add_values(first, min(kThreads, end_key - first));
  }

  if (has_huge_feature()) own_largest |= kSignBit;
  share_extremes();
  total = sum_of_lanes(total, kRowLanes);
  UNROLL for (int i = 0; i < kMostSharingQueries; ++i) {
    if (i < kRows) query_rows[i % 4 * kThreads + thread_number()] = sums[i];
    if (i % 4 != 3 || i - 3 >= kRows) continue;
    barrier();
    DONT_UNROLL for (int quad = thread_number(); quad < 4 * p.lanes; quad += kThreads) {
      const int offset = i - 3 + quad / p.lanes, stored = first_row + offset, feature = 4 * (quad & p.lanes - 1);
      if (offset >= kRows || stored >= rows || feature >= p.width) continue;
      vec4 sum = vec4(0);
      for (int share = feature / 4; share < kThreads; share += p.lanes)
        sum += query_rows[quad / p.lanes * kThreads + share];
      output_chunks[(index_of_part(first_head, stored, part) + feature >> 2) + 1] = floatBitsToUint(sum);
    }
    barrier();
  }
  if (lane == 0 && own < kRows && first_row + own < rows) {
    output_chunks[index_of_part(first_head, row, part) >> 2] =
        uvec4(floatBitsToUint(largest), floatBitsToUint(total), group_smallest, group_largest);
  }
}
