// Joins the parts that query_attention.comp has left. A workgroup takes one query.
#define OUTPUT_IS_SHARED
#include "common.glsl"
#include "attention.glsl"
#include "attention_results.glsl"

READ_BUFFER(7, uvec4, parts)

shared float factors[kThreads];

void main() {
  const int head = group_number() / p.queries, query = group_number() % p.queries, thread = thread_number();
  find_head(head);
  start_doubts();
  const ivec3 range = keys_in_parts();
  const int used = ceil_div(range.y - range.x, range.z);
  uvec4 summary = uvec4(kInfinityBits | kSignBit, 0, ~0u, 0);
  if (thread < used) summary = parts[index_of_part(head, query, thread) >> 2];
  const float own_highest = uintBitsToFloat(summary.x);
  float least = uintBitsToFloat(min(summary.z, floatBitsToUint(1.)));
  const float factor = factors[thread] = decay_of(own_highest, largest_of_lanes(own_highest, kThreads), least);
  const float total = sum_of_lanes(factor * uintBitsToFloat(summary.y), kThreads);
  own_smallest = min(own_smallest, summary.z);
  own_largest = max(own_largest, summary.w & ~kSignBit);
  share_extremes();
  if (summary.w >= kSignBit) doubt(0);
  barrier();

  if (4 * thread < p.width) {
    vec4 sums = vec4(0);
    for (int part = 0; part < used; ++part)
      sums += factors[part] * uintBitsToFloat(parts[(index_of_part(head, query, part) >> 2) + 1 + thread]);
    if (store_four(query, 4 * thread, sums, total)) doubt(0);
  }
  settle_doubts(query, 1, 0, p.width);
}
