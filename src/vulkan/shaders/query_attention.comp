// Attention for few queries, as in text generation. A workgroup takes one query and one tile of the values' features.
// Each thread scores one key, and then sums one feature over a share of the keys.
#version 450
#include "common.glsl"
#include "attention.glsl"
#include "fold.glsl"

const int kShares = kThreads / kAttentionTile;

shared float weights[kThreads];

void main() {
  const int tiles = ceil_div(p.width, kAttentionTile);
  const int query = group_number() / tiles % p.queries;
  find_head(group_number() / tiles / p.queries);
  const int thread = thread_number(), share = thread / kAttentionTile;
  const int feature = group_number() % tiles * kAttentionTile + thread % kAttentionTile;
  const int own_query = query_start + query * p.query_step;

  float largest = -infinity(), total = 0, sum = 0;
  const ivec2 seen = keys_seen_by(query);
  for (int first = seen.x; first < seen.y; first += kThreads) {
    const int own_key = key_start + min(first + thread, seen.y - 1) * p.key_steps.x;
    float product = 0;
    for (int k = 0; k < p.depth; ++k) product += queries[own_query + k] * keys[own_key + k * p.key_steps.y];
    const float score = score_of(product, query, first + thread);

    const float earlier = largest;
    largest = combine(kMax, largest, fold_lanes(kMax, score, thread, kThreads, 1));
    weights[thread] = weight_of(score, largest);
    const float decay = weight_of(earlier, largest);
    total = total * decay + weights[thread];
    sum *= decay;
    barrier();
    for (int key = share; key < min(kThreads, seen.y - first) && feature < p.width; key += kShares)
      sum += weights[key] * values[value_start + (first + key) * p.key_steps.z + feature * p.key_steps.w];
  }
  total = fold_lanes(kAdd, total, thread, kThreads, 1);
  sum = fold_lanes(kAdd, sum, share, kShares, kAttentionTile);
  if (share == 0) store(query, feature, sum, total);
}
