// Storing attention's results, and working the doubtful ones out again.

// A bit for each of the workgroup's queries.
shared uint doubtful_queries[kQueryTile / 32];

// A barrier must come before the first doubt.
void start_doubts() {
  start_extremes();
  if (thread_number() < kQueryTile / 32) doubtful_queries[thread_number()] = 0;
}

void doubt(int own_query) { atomicOr(doubtful_queries[own_query / 32], 1u << own_query % 32); }

void doubt_all() {
  UNROLL for (int i = 0; i < kQueryTile / 32; ++i) atomicOr(doubtful_queries[i], ~0u);
}

int output_index(int query, int feature) { return output_start + query * p.output_step + feature; }

// For a query and a first feature that exist. Returns whether a result is in doubt: a sum that is not finite may have
// overflowed, or taken in a hidden value. The workgroup must have shared its extremes.
bool store_four(int query, int feature, vec4 sums, float total) {
  bool has_doubt = false;
  vec4 results;
  UNROLL for (int i = 0; i < 4; ++i) {
    results[i] = is_zero(total) ? p.empty_result : is_nan(total) ? total : sums[i] / total;
    if (feature + i >= p.width) continue;
    if (!kInChunks) store_output(output_index(query, feature + i), results[i]);
    has_doubt = has_doubt || !is_finite(sums[i]) || may_have_flushed(sums[i], 64 * min(key_count, 1 << 24));
  }
  if (kInChunks) store_quad(output_index(query, feature), results);
  return has_doubt && is_finite_nonzero(total);
}

Wide wide_weight_of(float score, float largest) {
  precise const float distance = score - largest;
  return wide_exponential(is_equal(score, -infinity()) ? score : distance);
}

CONSTANT int kPlainShares = kThreads / kAttentionTile;

shared Wide plain_weights[kThreads];

// One query and one tile of features, in wide numbers and without the hidden keys. Each thread scores one key, and then
// sums one feature over a share of the keys. Every thread must call it.
void attend_plainly(int query, int first_feature) {
  const int thread = thread_number(), share = thread / kAttentionTile;
  const int feature = first_feature + thread % kAttentionTile;
  float largest = -infinity();
  Wide total = widen(0), sum = widen(0);
  const ivec2 seen = keys_seen_by(query);
  for (int first = seen.x; first < seen.y; first += kThreads) {
    const int own_key = start_of_key(min(first + thread, seen.y - 1));
    Wide product = widen(0);
    DONT_UNROLL for (int k = 0; k < p.depth; ++k)
      product =
          plus(product, times(widen(queries(start_of_query(query) + k)), widen(keys(own_key + k * p.key_steps.y))));
    const float score = score_of(narrow(times(product, widen(p.scale))), query, first + thread);

    const float earlier = largest;
    largest = maximum(largest, largest_of_lanes(score, kThreads));
    const Wide weight = plain_weights[thread] = wide_weight_of(score, largest);
    const Wide decay = wide_weight_of(earlier, largest);
    total = plus(times(total, decay), weight);
    barrier();
    Wide run = widen(0);
    DONT_UNROLL for (int key = share; key < min(kThreads, seen.y - first) && feature < p.width; key += kPlainShares) {
      if (is_visible(query, first + key))
        run =
            plus(run, times(plain_weights[key], widen(values(start_of_value(first + key) + feature * p.key_steps.w))));
    }
    // The next round's largest_of_lanes has the barrier that its weights must wait for.
    sum = plus(times(sum, decay), run);
  }
  total = fold_lanes(kAdd, total, kThreads, 1);
  sum = fold_lanes(kAdd, sum, kPlainShares, kAttentionTile);
  if (share == 0 && feature < p.width)
    store_output(output_index(query, feature), is_zero(total.fraction) ? p.empty_result : mean_of(sum, total));
}

// For `count` queries, and the features up to `end_feature`. Every thread must call it, after its stores.
void settle_doubts(int first_query, int count, int first_feature, int end_feature) {
  memoryBarrierBuffer();
  barrier();
  DONT_UNROLL for (int word = 0; word < kQueryTile / 32; ++word) {
    for (uint rest = doubtful_queries[word]; rest != 0; rest &= rest - 1) {
      const int own = 32 * word + findLSB(rest);
      if (own >= min(count, p.queries - first_query)) break;
      for (int feature = first_feature; feature < min(end_feature, p.width); feature += kAttentionTile)
        attend_plainly(first_query + own, feature);
    }
  }
}
