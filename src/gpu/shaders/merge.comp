// One pass of a stable merge sort of positions. Each thread finds its element's place by a search of the neighbouring
// run. The runs lie one after the other, line by line, and the last pass lays its result out as the lines are.
#include "common.glsl"
#include "integers.glsl"

SPECIALIZED(0, bool, kDescends, false)

PARAMETERS(MergeParameters)
ANY_INPUT(2, x)
INDEX_INPUT(3, sorted)  // The first pass has none.

void main() {
  const int element = group_number() * kThreads + thread_number();
  if (element >= p.count) return;
  const int width = min(p.run, p.kept), runs = ceil_div(p.line_length, p.run);
  const int place = element % width, run = element / width % runs, line = element / width / runs;
  if (place >= p.line_length - run * p.run) return;
  const int start = line / p.step * p.line_length * p.step + line % p.step;
  const int own = p.run == 1 ? run : sorted(element);
  const uvec2 value = x(start + own * p.step);

  const int other_run = run ^ 1;
  int low = 0, high = other_run < runs ? min(width, p.line_length - other_run * p.run) : 0;
  while (low < high) {
    const int middle = (low + high) / 2;
    const int other = p.run == 1 ? other_run : sorted((line * runs + other_run) * width + middle);
    const uvec2 rival = x(start + other * p.step);
    // Of equal elements, those of the earlier run come first.
    const bool is_earlier = other_run < run, rival_is_second = kDescends != is_earlier;
    const bool precedes =
        sorts_before(format_of(2), rival_is_second ? value : rival, rival_is_second ? rival : value) != is_earlier;
    if (precedes) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const int rank = place + low, next_width = min(2 * p.run, p.kept);
  if (rank >= next_width) return;
  const int at = runs <= 2 ? (line / p.step * p.kept + rank) * p.step + line % p.step
                           : (line * ceil_div(runs, 2) + run / 2) * next_width + rank;
  store_pair(at, extended(own));
}
