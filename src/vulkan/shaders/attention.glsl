// What the two shaders for attention share. Both go through the keys a tile at a time, with a running maximum and sum,
// so the scores are never in memory.
#include "functions.glsl"

layout(constant_id = 0) const int kMask = kNoMask;

layout(binding = 0) uniform Parameters { AttentionParameters p; };
layout(binding = 1) writeonly buffer Output { float y[]; };
layout(binding = 2) readonly buffer Queries { float queries[]; };
layout(binding = 3) readonly buffer Keys { float keys[]; };
layout(binding = 4) readonly buffer Values { float values[]; };
layout(binding = 5) readonly buffer Mask { float mask[]; };

int query_start, key_start, value_start, mask_start, output_start;

void find_head(int head) {
  ivec4 starts[2] = p.offsets;
  for (int axis = p.batch_rank - 1; axis >= 0; head /= p.batch[2 * axis--].x) {
    starts[0] += head % p.batch[2 * axis].x * p.batch[2 * axis];
    starts[1] += head % p.batch[2 * axis].x * p.batch[2 * axis + 1];
  }
  query_start = starts[0].y;
  key_start = starts[0].z;
  value_start = starts[0].w;
  mask_start = starts[1].x;
  output_start = starts[1].y;
}

// The first, and the end. Neither falls from one query to the next.
ivec2 keys_seen_by(int query) {
  const int end = min(query + p.end_key, p.keys);
  return ivec2(max(max(query + p.first_key, end - p.window), 0), end);
}

float score_of(float product, int query, int key) {
  const ivec2 seen = keys_seen_by(query);
  if (query >= p.queries || key < seen.x || key >= seen.y) return -infinity();
  float score = product * p.scale;
  if (p.softcap > 0) score = p.softcap * hyperbolic_tangent(score / p.softcap);
  if (kMask == kNoMask) return score;
  const float entry = mask[mask_start + query * p.mask_query_step + key * p.mask_key_step];
  return kMask == kAddedMask ? score + entry : entry != 0 ? score : -infinity();
}

float weight_of(float score, float largest) { return score == -infinity() ? 0 : exp(score - largest); }

void store(int query, int feature, float sum, float total) {
  if (query < p.queries && feature < p.width)
    y[output_start + query * p.output_step + feature] = total == 0 ? p.unseeing : sum / total;
}
