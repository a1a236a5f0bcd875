// Takes the entries of one axis by index. An index that is out of range reads nothing, and is reported.
#include "common.glsl"
#include "integers.glsl"
#include "status.glsl"

PARAMETERS(LineParameters)
ANY_INPUT(3, x)
INDEX_INPUT(4, indices)

void main() {
  const int element = group_number() * kThreads + thread_number();
  if (element >= p.count) return;
  const int line = element / p.inner;
  const int index = indices(line % p.positions);
  const int position = index < 0 ? index + p.entries : index;
  uvec2 value = uvec2(0);
  if (is_within(position, p.entries)) {
    value = x((line / p.positions * p.entries + position) * p.inner + element % p.inner);
  } else {
    report(p.check, index);
  }
  store_pair(element, value);
}
