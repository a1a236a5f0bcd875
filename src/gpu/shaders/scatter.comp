// Writes updates of [positions][inner] into a copy of the data, which is [entries][inner]. The result is that of
// applying them in order, whichever thread comes first.
//
// Without a fold, one pass marks each entry with its last update, and the next writes those. With one, the updates are
// sorted by their entries, and the first of each entry folds them all.
#include "common.glsl"
#include "integers.glsl"

SPECIALIZED(0, int, kPass, kMarkWinners)
SPECIALIZED(1, int, kFold, kAdd)

PARAMETERS(LineParameters)
INDEX_INPUT(2, entry_of)
INDEX_INPUT(3, order)  // By entry, the last update counted from 1. For a fold, the updates as they were sorted.
ANY_INPUT(4, updates)
ANY_INPUT(5, data)

void fold_updates(int first, int offset) {
  const int entry = entry_of(order(first));
  if (first > 0 && entry_of(order(first - 1)) == entry) return;
  uvec2 total = data(entry * p.inner + offset);
  Wide run = widen(float_in(total)), earlier_runs = widen(0);
  for (int i = first; i < p.positions && entry_of(order(i)) == entry; ++i) {
    const uvec2 update = updates(order(i) * p.inner + offset);
    const float number = float_in(update);
    if (!is_float(format_of(4))) {
      total = combine_integers(kFold, total, update);
    } else if (kFold == kMax || kFold == kMin) {
      total = pair_of(kFold == kMax ? maximum(float_in(total), number) : minimum(float_in(total), number));
    } else if (kFold == kMul) {
      total = pair_of(narrow(run = times(run, widen(number))));
    } else {
      run = plus(run, widen(number));
      const Wide sum = i - first < kLongestRun ? run : plus(earlier_runs, run);
      total = pair_of(narrow(sum));
      if ((i - first + 1) % kLongestRun != 0) continue;
      earlier_runs = sum;
      run = widen(0);
    }
  }
  store_pair(entry * p.inner + offset, total);
}

void main() {
  const int element = group_number() * kThreads + thread_number();
  if (element >= p.count) return;
  const int position = element / p.inner, offset = element % p.inner;
  if (kPass == kMarkWinners) {
    atomicMax(output_words[entry_of(element)], uint(element + 1));
  } else if (kPass == kFoldUpdates) {
    fold_updates(position, offset);
  } else if (order(entry_of(position)) == position + 1) {
    store_pair(entry_of(position) * p.inner + offset, updates(element));
  }
}
