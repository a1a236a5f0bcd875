// Puts new keys or values into a cache, after each item's old ones. Each thread writes one element.
#include "common.glsl"

PARAMETERS(CacheParameters)
INPUT(2, recent)
INPUT(3, past)
INDEX_INPUT(4, spans)

void main() {
  const int element = group_number() * kThreads + thread_number();
  if (element >= p.count) return;
  const int row = element / p.sizes.w, feature = element % p.sizes.w;
  const int head = row / p.sizes.z, item = head / p.sizes.y;
  // A layer that shares another's cache adds nothing, and keeps all that is used.
  const int kept = spans(2 * item + int(p.new_positions == 0));
  const int position = row % p.sizes.z + (p.is_in_place != 0 ? kept : 0);

  float value = 0;
  if (position < kept) {
    value = past((head * p.past_positions + position) * p.sizes.w + feature);
  } else if (position - kept < p.new_positions) {
    const ivec4 offsets = ivec4(item, head % p.sizes.y, position - kept, feature) * p.recent_steps;
    value = recent(p.recent_offset + offsets.x + offsets.y + offsets.z + offsets.w);
  }
  store_output((head * p.capacity + position) * p.sizes.w + feature, value);
}
