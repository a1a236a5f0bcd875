#include "runtime/memory_plan.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "base/arithmetic.h"

namespace loadstone {

// Each buffer, in order of birth, takes the smallest gap that fits. That costs the number of live buffers, and it
// tends to reuse memory that is still in cache.
size_t plan_memory(std::span<BufferLifetime> buffers, size_t alignment, size_t boundary) {
  constexpr size_t kMost = std::numeric_limits<size_t>::max() / 2;
  // Far more than real models have. So many count as one from then on, which keeps the time linear.
  constexpr size_t kMostLive = 1024;
  struct Placed {
    size_t start;
    size_t end;
    int last_step;
  };
  std::ranges::sort(buffers, [](const BufferLifetime& a, const BufferLifetime& b) {
    return a.first_step != b.first_step ? a.first_step < b.first_step : a.last_step > b.last_step;
  });

  std::vector<Placed> live;  // By address.
  size_t total = 0;
  for (BufferLifetime& buffer : buffers) {
    std::erase_if(live, [&](const Placed& placed) { return placed.last_step < buffer.first_step; });
    if (live.size() == kMostLive) {
      const int last_step = std::ranges::max(live, {}, &Placed::last_step).last_step;
      live = {{live.front().start, live.back().end, last_step}};
    }
    const size_t bytes = round_up(std::min(buffer.bytes, kMost), alignment);
    const auto start_before = [&](size_t i) {
      const size_t start = i > 0 ? live[i - 1].end : 0;
      return boundary != 0 && start % boundary + bytes > boundary ? round_up(start, boundary) : start;
    };
    size_t before = live.size();
    size_t smallest_gap = std::numeric_limits<size_t>::max();
    for (size_t i = 0; i < live.size(); ++i) {
      const size_t start = start_before(i);
      const size_t gap = live[i].start - start;
      if (start > live[i].start || gap < bytes || gap >= smallest_gap) continue;
      smallest_gap = gap;
      before = i;
    }
    buffer.offset = start_before(before);
    if (buffer.offset > kMost || bytes > kMost - buffer.offset)
      fail(ErrorCode::Fail, "out of memory: the run needs more than can be addressed.");
    live.insert(live.begin() + static_cast<ptrdiff_t>(before),
                {buffer.offset, buffer.offset + bytes, buffer.last_step});
    total = std::max(total, buffer.offset + bytes);
  }
  return total;
}

}  // namespace loadstone
