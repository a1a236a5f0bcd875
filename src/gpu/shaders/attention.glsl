// What the shaders for attention share. They go through the keys a tile at a time, with a running maximum and sum, so
// the scores are never in memory. A query whose result that may have spoilt is then worked out again, plainly.
#include "functions.glsl"
#include "extremes.glsl"
#include "fold.glsl"

SPECIALIZED(0, int, kMask, kNoMask)
SPECIALIZED(1, bool, kIsCapped, false)
SPECIALIZED(2, bool, kHasSpans, false)
// Each head's features are neighbours, from a multiple of eight on, and their number is such a multiple.
SPECIALIZED(4, bool, kInChunks, false)

PARAMETERS(AttentionParameters)
QUAD_INPUT(2, queries)
QUAD_INPUT(3, keys)
QUAD_INPUT(4, values)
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

// Four features of the row at `start`. They are zero beyond its `count`.
#define FOUR_FEATURES(name, matrix, count, step)                                             \
  vec4 name(int start, int feature) {                                                        \
    vec4 four = vec4(0);                                                                     \
    if (kInChunks && feature < count) four = matrix##_quad(start + feature);                 \
    UNROLL for (int i = 0; i < 4; ++i) {                                                     \
      if (!kInChunks && feature + i < count) four[i] = matrix(start + (feature + i) * step); \
    }                                                                                        \
    return four;                                                                             \
  }

FOUR_FEATURES(query_four, queries, p.depth, 1)
FOUR_FEATURES(key_four, keys, p.depth, p.key_steps.y)
FOUR_FEATURES(value_four, values, p.width, p.key_steps.w)

int start_of_query(int query) { return query_start + query * p.query_step; }
int start_of_key(int key) { return key_start + key * p.key_steps.x; }
int start_of_value(int key) { return value_start + key * p.key_steps.z; }

float mask_entry(int query, int key) { return mask(mask_start + query * p.mask_query_step + key * p.mask_key_step); }

// A hidden key takes no part. One that an added mask gives minus infinity does, with a weight of zero.
bool is_visible(int query, int key) {
  const ivec2 seen = keys_seen_by(query);
  if (query >= p.queries || key < seen.x || key >= seen.y) return false;
  return kMask != kBoolMask || !is_zero(mask_entry(query, key));
}

float visible_score_of(float product, int query, int key) {
  precise float score = product;
  if (kIsCapped) score = capped(product, p.softcap);
  if (kMask == kAddedMask) score += mask_entry(query, key);
  return score;
}

float score_of(float product, int query, int key) {
  return is_visible(query, key) ? visible_score_of(product, query, key) : -infinity();
}

// Whether only the mask could hide one of these keys from one of these queries. It spares most tiles the tests.
bool is_plainly_visible(int first_query, int query_count, int first_key, int count) {
  return kMask != kBoolMask && first_query + query_count <= p.queries &&
         keys_seen_by(first_query + query_count - 1).x <= first_key && first_key + count <= keys_seen_by(first_query).y;
}

float scaled(float product) {
  precise const float result = product * p.scale;
  return result;
}

// A small weight counts as a tiny factor, and a smaller one is left out. One that could not show beside any value does
// not count.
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
  if (!kKeepsDenormals && !is_zero(decay)) note(decays *= decay);
  return decay;
}

// Of the queries and keys, without NaN.
float largest_feature = 0;

// Where no denormal is lost, float16 is too narrow to be worth looking at.
bool is_harmless(int slot) { return kKeepsDenormals && format_of(slot) == kFloat16; }

// IEEE 754's maximum passes over NaN by itself.
#ifdef HAS_IEEE_FUNCTIONS
float magnitude_or_zero(float x) { return abs(x); }
#else
float magnitude_or_zero(float x) { return is_nan(x) ? 0 : magnitude(x); }
#endif

void note_features(vec4 four, int slot) {
  if (is_harmless(slot)) four = vec4(65504);
  UNROLL for (int i = 0; i < 4; ++i) largest_feature = higher(largest_feature, magnitude_or_zero(four[i]));
}

void note_values(vec4 four) {
  if (!kKeepsDenormals) note(four);
  UNROLL for (int i = 0; i < 4; ++i) note_largest(is_harmless(4) ? 65504 : four[i]);
}

// Otherwise no product of a query and a key overflows, and none that the device flushes would have shown.
bool has_huge_feature() { return !is_smaller(largest_feature * max(abs(p.scale), 1), power_of_two(50)); }

// What query_attention.comp leaves of each part of each query's keys: a quad with the largest score, the total weight
// and its group's extremes, and then the sums. The last extreme has its top bit set if a feature is huge.
int index_of_part(int head, int query, int part) {
  return ((head * p.queries + query) * p.parts + part) * (p.width + 7 & ~3);
}

// The parts follow the keys that are in use, in whole tiles. This gives the first key, the end, and a part's length.
ivec3 keys_in_parts() {
  const int first = keys_seen_by(0).x, end = max(keys_seen_by(p.queries - 1).y, first);
  return ivec3(first, end, max(ceil_div(end - first, p.parts * kThreads), 1) * kThreads);
}
