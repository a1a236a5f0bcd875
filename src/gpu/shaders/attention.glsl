// What the two shaders for attention share. Both go through the keys a tile at a time, with a running maximum and sum,
// so the scores are never in memory. A query whose result that may have spoilt is then worked out again, plainly.
#include "functions.glsl"
#include "extremes.glsl"
#include "fold.glsl"

SPECIALIZED(0, int, kMask, kNoMask)
SPECIALIZED(1, bool, kIsCapped, false)
SPECIALIZED(2, bool, kHasSpans, false)

PARAMETERS(AttentionParameters)
INPUT(2, queries)
INPUT(3, keys)
INPUT(4, values)
INPUT(5, mask)
// For each item, the position of its first query and the number of its keys.
INDEX_INPUT(6, spans)

int query_start, key_start, value_start, mask_start, output_start;
int first_position, key_count;

void find_head(int head) {
  ivec4 starts[2] = {p.offsets[0], p.offsets[1]};
  for (int axis = p.batch_rank - 1; axis >= 0; head /= p.batch[2 * axis--].x) {
    starts[0] += head % p.batch[2 * axis].x * p.batch[2 * axis];
    starts[1] += head % p.batch[2 * axis].x * p.batch[2 * axis + 1];
  }
  query_start = starts[0].y;
  key_start = starts[0].z;
  value_start = starts[0].w;
  mask_start = starts[1].x;
  output_start = starts[1].y;
  first_position = kHasSpans ? spans(starts[1].z) : 0;
  key_count = kHasSpans ? min(spans(starts[1].z + 1), p.keys) : p.keys;
}

// The first, and the end. Neither falls from one query to the next.
ivec2 keys_seen_by(int query) {
  const int end = min(first_position + query + p.end_key, key_count);
  return ivec2(max(max(first_position + query + p.first_key, end - p.window), 0), end);
}

float mask_entry(int query, int key) { return mask(mask_start + query * p.mask_query_step + key * p.mask_key_step); }

// A hidden key takes no part. One that an added mask gives minus infinity does, with a weight of zero.
bool is_visible(int query, int key) {
  const ivec2 seen = keys_seen_by(query);
  if (query >= p.queries || key < seen.x || key >= seen.y) return false;
  return kMask != kBoolMask || !is_zero(mask_entry(query, key));
}

float score_of(float product, int query, int key) {
  if (!is_visible(query, key)) return -infinity();
  precise float score = product;
  if (kIsCapped) score = p.softcap * hyperbolic_tangent(product / p.softcap);
  if (kMask == kAddedMask) score += mask_entry(query, key);
  return score;
}

float scaled(float product) {
  precise const float result = product * p.scale;
  return result;
}

Wide wide_weight_of(float score, float largest) {
  precise const float distance = score - largest;
  return wide_exponential(is_equal(score, -infinity()) ? score : distance);
}

// The weights are the left factors, and the values the right. A small weight counts as tiny, and a smaller one is left
// out. One that could not show beside any value does not count.
float weight_of(float score, float largest) {
  precise const float distance = score - largest;
  const bool is_hidden = floatBitsToUint(score) == (kInfinityBits | kSignBit);
  const float weight = is_smaller(distance, 80) ? exp(distance) : is_nan(distance) && !is_hidden ? distance : 0;
  if (is_smaller(distance, kLongestPower) && !is_smaller(distance, 24)) own_smallest = 0;
  return weight;
}

// What the earlier tiles' sums shrink by when the maximum rises. `decays` is the product of all so far.
float decay_of(float earlier, float largest, INOUT(float) decays) {
  const float decay = is_equal(earlier, largest) ? 1 : weight_of(earlier, largest);
  if (!is_zero(decay)) note(kLeft, decays *= decay);
  return decay;
}

// Of the queries and keys, without NaN.
uint largest_feature = 0;

void note_feature(float x) { largest_feature = max(largest_feature, is_nan(x) ? 0 : magnitude_bits(x)); }

// A bit for each of the workgroup's queries that must be worked out again.
shared uint doubtful_queries;

void start_doubts() {
  start_extremes();
  if (thread_number() == 0) doubtful_queries = 0;
  barrier();
}

void share_doubts() {
  share_extremes();
  // Below this, no product of a query and a key overflows, and none that the device flushes would have shown.
  if (!is_smaller(uintBitsToFloat(largest_feature) * max(abs(p.scale), 1), power_of_two(50)))
    atomicOr(doubtful_queries, ~0u);
  barrier();
}

int output_index(int query, int feature) { return output_start + query * p.output_step + feature; }

// Returns whether the result is in doubt. A sum that is not finite may have overflowed, or taken in a hidden value.
bool store(int query, int feature, float sum, float total) {
  if (query >= p.queries || feature >= p.width) return false;
  store_output(output_index(query, feature), is_zero(total) ? p.empty_result : is_nan(total) ? total : sum / total);
  return is_finite_nonzero(total) && (!is_finite(sum) || may_have_flushed(sum, 64 * min(key_count, 1 << 24)));
}

CONSTANT int kShares = kThreads / kAttentionTile;

float value_at(int key, int feature) { return values(value_start + key * p.key_steps.z + feature * p.key_steps.w); }

// One query and one tile of features, in wide numbers and without the hidden keys. Each thread scores one key, and then
// sums one feature over a share of the keys. Every thread must call it.
void attend_plainly(int query, int first_feature) {
  const int thread = thread_number(), share = thread / kAttentionTile;
  const int feature = first_feature + thread % kAttentionTile;
  float largest = -infinity();
  Wide total = widen(0), sum = widen(0);
  const ivec2 seen = keys_seen_by(query);
  for (int first = seen.x; first < seen.y; first += kThreads) {
    const int own_key = key_start + min(first + thread, seen.y - 1) * p.key_steps.x;
    Wide product = widen(0);
    for (int k = 0; k < p.depth; ++k) {
      const float own = queries(query_start + query * p.query_step + k);
      product = plus(product, times(widen(own), widen(keys(own_key + k * p.key_steps.y))));
    }
    const float score = score_of(narrow(times(product, widen(p.scale))), query, first + thread);

    const float earlier = largest;
    largest = maximum(largest, largest_of_lanes(score, thread, kThreads));
    const Wide weight = partial_results[thread] = wide_weight_of(score, largest);
    const Wide decay = wide_weight_of(earlier, largest);
    total = plus(times(total, decay), weight);
    barrier();
    Wide run = widen(0);
    for (int key = share; key < min(kThreads, seen.y - first) && feature < p.width; key += kShares) {
      if (is_visible(query, first + key))
        run = plus(run, times(partial_results[key], widen(value_at(first + key, feature))));
    }
    sum = plus(times(sum, decay), run);
    barrier();
  }
  total = fold_lanes(kAdd, total, thread, kThreads, 1);
  sum = fold_lanes(kAdd, sum, share, kShares, kAttentionTile);
  if (share == 0 && feature < p.width)
    store_output(output_index(query, feature), is_zero(total.fraction) ? p.empty_result : mean_of(sum, total));
}

// For `count` queries and `tiles` tiles of features. Every thread must call it, after its stores.
void settle_doubts(int first_query, int count, int first_feature, int tiles) {
  memoryBarrierBuffer();
  barrier();
  const int width = min(tiles * kAttentionTile, p.width - first_feature);
  for (uint rest = doubtful_queries & ~0u >> 32 - min(count, p.queries - first_query); rest != 0; rest &= rest - 1) {
    for (int feature = 0; feature < width; feature += kAttentionTile)
      attend_plainly(first_query + findLSB(rest), first_feature + feature);
  }
}
