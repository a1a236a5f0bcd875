#pragma once

#include <cstdint>

namespace loadstone::platform {

// Sets whether this thread treats denormal numbers as zero, and restores the earlier mode when destroyed. Meanwhile
// results round to nearest and no operation traps, whatever the host program had set.
class DenormalMode {
 public:
  explicit DenormalMode(bool flush);
  ~DenormalMode();
  DenormalMode(const DenormalMode&) = delete;
  DenormalMode& operator=(const DenormalMode&) = delete;

  static bool flushing();

 private:
  uint64_t earlier_bits_;
};

}  // namespace loadstone::platform
