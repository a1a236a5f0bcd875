// Attention for few queries, as in text generation. A workgroup takes one query and one tile of the values' features.
// Each thread scores one key, and then sums one feature over a share of the keys.
#define OUTPUT_IS_SHARED
#include "common.glsl"
#include "attention.glsl"

shared float weights[kThreads];

void main() {
  const int tiles = ceil_div(p.width, kAttentionTile);
  const int query = group_number() / tiles % p.queries;
  find_head(group_number() / tiles / p.queries);
  const int thread = thread_number(), share = thread / kAttentionTile;
  const int first_feature = group_number() % tiles * kAttentionTile, feature = first_feature + thread % kAttentionTile;
  const int own_query = query_start + query * p.query_step;
  start_doubts();
  for (int k = thread; k < p.depth; k += kThreads) note_feature(queries(own_query + k));

  float largest = -infinity(), total = 0, sum = 0, decays = 1;
  const ivec2 seen = keys_seen_by(query);
  for (int first = seen.x; first < seen.y; first += kThreads) {
    const int own_key = key_start + min(first + thread, seen.y - 1) * p.key_steps.x;
    float product = 0;
    for (int k = 0; k < p.depth; ++k) {
      const float own = keys(own_key + k * p.key_steps.y);
      note_feature(own);
      product += queries(own_query + k) * own;
    }
    const float score = score_of(scaled(product), query, first + thread);

    const float earlier = largest;
    largest = maximum(largest, largest_of_lanes(score, thread, kThreads));
    weights[thread] = weight_of(score, largest);
    const float decay = decay_of(earlier, largest, decays);
    total = total * decay + weights[thread];
    barrier();
    float run = 0;
    for (int key = share; key < min(kThreads, seen.y - first) && feature < p.width; key += kShares) {
      const float value = value_at(first + key, feature);
      note(kRight, value);
      run += weights[key] * value;
    }
    sum = sum * decay + run;
  }
  share_doubts();
  total = narrow(fold_lanes(kAdd, widen(total), thread, kThreads, 1));
  sum = narrow(fold_lanes(kAdd, widen(sum), share, kShares, kAttentionTile));
  if (share == 0 && store(query, feature, sum, total)) atomicOr(doubtful_queries, 1);
  settle_doubts(query, 1, first_feature, 1);
}
