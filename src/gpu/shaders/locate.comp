// Turns tuples of indices into the numbers of the entries that they pick. An index that is out of range is reported,
// and stands for 0.
#include "common.glsl"
#include "status.glsl"

PARAMETERS(LocateParameters)
INDEX_INPUT(3, indices)

void main() {
  const int tuple = group_number() * kThreads + thread_number();
  if (tuple >= p.count) return;
  int entry = 0;
  for (int axis = p.rank - 1, rest = tuple; axis >= 0; rest /= p.axes[axis--].x)
    entry += rest % p.axes[axis].x * p.axes[axis].y;
  for (int i = 0; i < p.tuple_length; ++i) {
    const int index = indices(tuple * p.tuple_length + i);
    const int position = index < 0 ? index + p.components[i].x : index;
    if (is_within(position, p.components[i].x)) {
      entry += position * p.components[i].y;
    } else {
      report(p.first_check + i, index);
    }
  }
  output_words[tuple] = uint(entry);
}
