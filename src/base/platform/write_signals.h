// Writing to a closed pipe, or past the process's limit on file sizes, raises a signal that ends the process.
#pragma once

#include <csignal>

namespace loadstone::platform {

// While it lives, such a write by this thread only fails. The host's handlers and other threads are left alone.
class WriteSignalShield {
 public:
  WriteSignalShield();
  ~WriteSignalShield();
  WriteSignalShield(const WriteSignalShield&) = delete;
  WriteSignalShield& operator=(const WriteSignalShield&) = delete;

#ifndef _WIN32
 private:
  sigset_t blocked_before_{};
#endif
};

// The same for the whole process, for good. Only for our own command.
void ignore_write_signals();

}  // namespace loadstone::platform
