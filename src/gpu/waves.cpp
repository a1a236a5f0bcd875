#include "gpu/waves.h"

namespace loadstone::gpu {
namespace {

bool overlap(std::span<const Span> some, std::span<const Span> others) {
  return std::ranges::any_of(some, [&](const Span& a) {
    return std::ranges::any_of(others, [&](const Span& b) {
      return a.buffer == b.buffer && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
    });
  });
}

}  // namespace

std::vector<bool> find_wave_starts(std::span<const Launch> launches, FunctionRef<Span(const Memory&)> locate) {
  // It bounds the search, and the edges of a graph.
  constexpr size_t kMostWrites = 32;
  std::vector<bool> starts;
  std::vector<Span> earlier_reads, earlier_writes, spans;
  for (const Launch& launch : launches) {
    spans.clear();
    for (const Memory& memory : std::span(launch.bindings).subspan(1)) spans.push_back(locate(memory));
    const std::span<const Span> writes = std::span(spans).first(launch.writes);
    const std::span<const Span> reads = std::span(spans).subspan(launch.writes);
    starts.push_back(earlier_writes.size() >= kMostWrites || overlap(spans, earlier_writes) ||
                     overlap(writes, earlier_reads));
    if (starts.back()) {
      earlier_reads.clear();
      earlier_writes.clear();
    }
    earlier_reads.insert(earlier_reads.end(), reads.begin(), reads.end());
    earlier_writes.insert(earlier_writes.end(), writes.begin(), writes.end());
  }
  return starts;
}

}  // namespace loadstone::gpu
