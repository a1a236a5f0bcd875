#include "ops/nn/block_evidence.h"

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/format.h"
#include "base/platform/cpu.h"

namespace loadstone {

void BlockEvidence::note_block(int64_t block) {
  if ((block != 8 && block != 16) || (block_ != 0 && block != block_))
    fail_graph("the model's channels are not all in blocks of 8, or all in blocks of 16. Use the original model.");
  block_ = block;
}

void BlockEvidence::note_padding(int64_t used, int64_t padded) {
  if (padded % 16 != 0) note_block(8);
  if (padded - used >= 8) note_block(16);
}

// The filters of a trained network differ in size from output to output, so the magnitudes repeat with the block.
void BlockEvidence::note_filters(const Constant& filters) {
  constexpr int64_t kPlaces = 32, kFewestRounds = 16;
  // This many weights lie within one block of outputs, whichever it is.
  const int64_t part = filters.size() > 0 ? 8 * (filters.size() / filters.shape()[0]) : 0;
  if (filters.type() != ElementType::Float32 || part < kPlaces * kFewestRounds) return;
  for (int64_t first = 0; first + part <= filters.size(); first += 2 * part) {
    std::array<double, kPlaces> sizes{};
    for (int64_t i = 0; i < part / kPlaces * kPlaces; ++i) {
      float weight = 0;
      std::memcpy(&weight, static_cast<const char*>(filters.bytes()) + (first + i) * 4, sizeof weight);
      sizes[i % kPlaces] += std::fabs(weight);
    }
    // Eight neighbours have one input and tap, whose own size is divided out.
    for (auto row = sizes.begin(); row != sizes.end(); row += 8) {
      const double total = std::accumulate(row, row + 8, 0.0);
      std::for_each(row, row + 8, [&](double& size) { size = std::isnormal(total) ? size / total : 0; });
    }
    for (int64_t i = 0; i < 8; ++i, ++samples_) {
      neighbours_ += std::fabs(sizes[i] - sizes[(i + 1) % 8]);
      eighths_ += std::fabs(sizes[i] - sizes[i + 8]);
      sixteenths_ += std::fabs(sizes[i] - sizes[i + 16]);
    }
  }
}

int64_t BlockEvidence::block() const {
  // Over this many places, chance leaves the three sums within about a sixth of each other.
  constexpr int64_t kFewestSamples = 128;
  constexpr double kClearRatio = 1.6;
  if (block_ != 0) return block_;
  if (samples_ >= kFewestSamples && neighbours_ > kClearRatio * sixteenths_) {
    if (eighths_ > kClearRatio * sixteenths_) return 16;
    if (neighbours_ > kClearRatio * eighths_) return 8;
  }
  const platform::Processor processor = platform::detect_processor();
  return processor.avx512 || processor.neon ? 16 : 8;
}

}  // namespace loadstone
