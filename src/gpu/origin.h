#pragma once

#include <cstdint>

namespace loadstone::gpu {

// The process that made some of a driver's objects. They may be neither used nor destroyed in a forked child, which
// lacks the driver's threads, or once the process is exiting, when the driver may be gone.
class Origin {
 public:
  Origin();
  bool is_this_process() const;
  bool may_destroy() const;
  // Throws in a forked child.
  void require_this_process() const;

 private:
  int64_t process_;
};

// Tells every Origin of the exit. Make it a static once a driver is loaded, so that it is destroyed before what the
// driver and the program's earlier globals hold.
struct ExitWatch {
  ~ExitWatch();
};

}  // namespace loadstone::gpu
