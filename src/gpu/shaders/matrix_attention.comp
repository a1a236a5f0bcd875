// Attention in float16, on matrix units. A workgroup takes a tile of queries, and all their features.
//
// Each 32 threads have 16 queries. Four neighbours share two of them, which are 8 apart, and of each 8 keys a thread
// has two neighbours: the way that NVIDIA's units hold a sum. An API's matrix_heads.glsl has:
//
//   kKeyTile, put_chunk(line, chunk, x)   the lines are the keys and then the values
//   kFirstQueryLine                       where the queries go, before any of those
//   take_queries(), multiply_keys()       the second fills `scores`, with a quad for each 8 keys
//   offer_weights(decays), add_values()   the scores are weights by then. A barrier comes between the two
//   total_weights()                       of the thread's two queries, as they were rounded
//   spill_sums(tile), spilled_quad(q, i)  for a tile of features, in the lines' place
#define HAS_MATRIX_UNITS
#define OUTPUT_IS_SHARED
#include "common.glsl"
#include "attention.glsl"
#include "attention_results.glsl"

// A step is 16 features.
SIZE(3, kMostSteps, 4)
SPECIALIZED(5, int, kDepthSteps, 4)
SPECIALIZED(6, int, kWidthSteps, 4)

// The spare chunk spreads the lines over the memory's banks.
CONSTANT int kLineStep = 2 * kMostSteps + 1;

int own_query(int which) { return thread_number() / 32 * 16 + thread_number() % 32 / 4 + 8 * which; }

#include "matrix_heads.glsl"

// Four neighbouring threads take four chunks of a line at a time.
CONSTANT int kLinesAtOnce = kThreads / 4;
CONSTANT int kLoadsAcross = kMostSteps / 2;
CONSTANT int kLoads = kKeyTile / kLinesAtOnce * kLoadsAcross;

uvec4 next[kLoads];
uint large_values = 0;  // A half's top bit is set by a value of 1024 or more.
shared float query_totals[kQueryTile];

int line_of_load(int load) { return load / kLoadsAcross * kLinesAtOnce + thread_number() / 4; }
int chunk_of_load(int load) { return load % kLoadsAcross * 4 + thread_number() % 4; }

// The thread's chunk of the row at `start`, in float16. It is zero beyond the row's `count` features.
#define EIGHT_FEATURES(name, matrix, slot, count)                                                                    \
  uvec4 name(int start, int load) {                                                                                  \
    const int first = start + 8 * chunk_of_load(0), later = load % kLoadsAcross * 4;                                 \
    if (8 * chunk_of_load(load) >= count) return uvec4(0);                                                           \
    if (format_of(slot) != kWord) return AFTER(matrix##_chunks, first >> 3, later);                                  \
    const uvec4 low = AFTER(matrix##_chunks, first >> 2, 2 * later),                                                 \
                high = AFTER(matrix##_chunks, first >> 2, 2 * later + 1);                                            \
    return uvec4(codes_of_floats(kFloat16, uintBitsToFloat(low)), codes_of_floats(kFloat16, uintBitsToFloat(high))); \
  }

EIGHT_FEATURES(query_chunk, queries, 2, p.depth)
EIGHT_FEATURES(key_chunk, keys, 3, p.depth)
EIGHT_FEATURES(value_chunk, values, 4, p.width)

bool is_needed(int load, bool of_values) { return load % kLoadsAcross * 2 < (of_values ? kWidthSteps : kDepthSteps); }

// Keys beyond the last repeat it, and are hidden.
void fetch(int first_key, int end_key, bool of_values) {
  UNROLL for (int load = 0; load < kLoads; ++load) {
    const int key = min(first_key + line_of_load(load), end_key - 1);
    if (is_needed(load, of_values))
      next[load] = of_values ? value_chunk(start_of_value(key), load) : key_chunk(start_of_key(key), load);
  }
}

void publish(bool of_values) {
  UNROLL for (int load = 0; load < kLoads; ++load) {
    if (!is_needed(load, of_values)) continue;
    put_chunk(int(of_values) * kKeyTile + line_of_load(load), chunk_of_load(load), next[load]);
    const uvec4 raised = (next[load] & 0x7FFF7FFFu) + 0x1C001C00u;
    if (of_values) large_values |= raised.x | raised.y | raised.z | raised.w;
  }
}

// e^distance * 2^doublings, for a distance under 40.
float growth_of(float distance, float doublings) {
  const float growth = exp2(distance * kBitsPerNat + doublings);
#ifdef HAS_IEEE_FUNCTIONS
  return growth;
#else
  return is_smaller(distance, 80) ? growth : is_nan(distance) ? distance : 0;
#endif
}

// A weight is rounded to float16, whose range is narrow. So each tile's are taken relative to its own largest, which
// becomes 2^15, unless that lies far below an earlier tile's. What rounds to zero is then under 2^-34 of the total.
vec2 largest, references;

vec2 weigh_scores() {
  vec2 decays;
  UNROLL for (int which = 0; which < 2; ++which) {
    float highest = -infinity();
    UNROLL for (int i = 0; i < kKeyTile / 8; ++i)
      highest = higher(highest, higher(scores[i][2 * which], scores[i][2 * which + 1]));
    UNROLL for (int distance = 1; distance < 4; distance *= 2)
      highest = higher(highest, exchange_float(highest, distance));
    largest[which] = higher(largest[which], highest);
    precise const float lowest = largest[which] - 20;
    const float reference = higher(highest, lowest), origin = is_equal(reference, -infinity()) ? 0 : reference;
    precise const float rise = references[which] - origin;
    decays[which] = growth_of(rise, 0);
    references[which] = reference;
    UNROLL for (int i = 0; i < kKeyTile / 4; ++i) {
      precise const float distance = scores[i / 2][2 * which + i % 2] - origin;
      scores[i / 2][2 * which + i % 2] = growth_of(distance, 15);
    }
  }
  return decays;
}

void score_products(int first_query, int first_key) {
  const int own_key = first_key + thread_number() % 4 * 2;
  if (is_plainly_visible(first_query, kQueryTile, first_key, kKeyTile)) {
    UNROLL for (int i = 0; i < kKeyTile / 2; ++i) {
      const int query = first_query + own_query(i / 2 % 2), key = own_key + i / 4 * 8 + i % 2;
      scores[i / 4][i % 4] = visible_score_of(scaled(scores[i / 4][i % 4]), query, key);
    }
    return;
  }
  UNROLL for (int i = 0; i < kKeyTile / 2; ++i) {
    const int query = first_query + own_query(i / 2 % 2), key = own_key + i / 4 * 8 + i % 2;
    scores[i / 4][i % 4] = score_of(scaled(scores[i / 4][i % 4]), query, key);
  }
}

void store_results(int first_query) {
  const vec2 totals = total_weights();
  UNROLL for (int which = 0; which < 2; ++which) query_totals[own_query(which)] = totals[which];
  if ((large_values & 0x80008000u) != 0) atomicMax(group_largest, 1u);
  DONT_UNROLL for (int tile = 0; tile * kAttentionTile < p.width; ++tile) {
    spill_sums(tile);
    barrier();
    const int quad = thread_number() % (kAttentionTile / 4), feature = tile * kAttentionTile + 4 * quad;
    DONT_UNROLL for (int own = thread_number() / (kAttentionTile / 4); own < kQueryTile;
                     own += 4 * kThreads / kAttentionTile) {
      if (first_query + own >= p.queries || feature >= p.width) continue;
      const vec4 sums = spilled_quad(own, quad), sizes = abs(sums);
      // Beside a large value, a weight that was rounded to zero could show in a small result.
      const bool is_small = min(min(sizes.x, sizes.y), min(sizes.z, sizes.w)) * 128 < query_totals[own];
      if (store_four(first_query + own, feature, sums, query_totals[own]) || is_small && group_largest != 0) doubt(own);
    }
    barrier();
  }
}

void main() {
  const int tiles = ceil_div(p.queries, kQueryTile);
  find_head(group_number() / tiles);
  // Under a causal mask the last queries take longest, so they start first.
  const int first_query = (tiles - 1 - group_number() % tiles) * kQueryTile;
  const int end_key = keys_seen_by(first_query + kQueryTile - 1).y;
  start_doubts();
  UNROLL for (int load = 0; load < kLoads; ++load) next[load] = uvec4(0);
  if (end_key > 0) fetch(keys_seen_by(first_query).x, end_key, false);
  UNROLL for (int load = 0; load < kQueryTile / kLinesAtOnce * kLoadsAcross; ++load) {
    const int query = min(first_query + line_of_load(load), p.queries - 1);
    if (is_needed(load, false))
      put_chunk(kFirstQueryLine + line_of_load(load), chunk_of_load(load), query_chunk(start_of_query(query), load));
  }
  barrier();
  take_queries();
  barrier();

  // The values are on their way while the keys are multiplied, and the next keys while the values are.
  largest = references = vec2(-infinity());
  DONT_UNROLL for (int first_key = keys_seen_by(first_query).x; first_key < end_key; first_key += kKeyTile) {
    publish(false);
    barrier();
    fetch(first_key, end_key, true);
    multiply_keys();
    score_products(first_query, first_key);
    offer_weights(weigh_scores());
    publish(true);
    barrier();
    if (first_key + kKeyTile < end_key) fetch(first_key + kKeyTile, end_key, false);
    add_values();
  }
  barrier();
  store_results(first_query);
  settle_doubts(first_query, kQueryTile, 0, p.width);
}
