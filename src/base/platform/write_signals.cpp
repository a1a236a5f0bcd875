#include "base/platform/write_signals.h"

#ifndef _WIN32
#include <pthread.h>

#include <cerrno>
#endif

namespace loadstone::platform {

#ifdef _WIN32
WriteSignalShield::WriteSignalShield() = default;
WriteSignalShield::~WriteSignalShield() = default;

void ignore_write_signals() {}
#else
namespace {

constexpr int kWriteSignals[] = {SIGPIPE, SIGXFSZ};

}  // namespace

WriteSignalShield::WriteSignalShield() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : kWriteSignals) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, &blocked_before_);
}

// A signal that the host had blocked itself is the host's to collect.
WriteSignalShield::~WriteSignalShield() {
  const int error = errno;
  sigset_t pending;
  sigpending(&pending);
  for (int number : kWriteSignals) {
    if (sigismember(&pending, number) != 1 || sigismember(&blocked_before_, number) == 1) continue;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
#ifdef __APPLE__
    sigwait(&only, &number);
#else
    const timespec at_once{};
    sigtimedwait(&only, nullptr, &at_once);
#endif
  }
  pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
  errno = error;
}

void ignore_write_signals() {
  for (const int number : kWriteSignals) std::signal(number, SIG_IGN);
}
#endif

}  // namespace loadstone::platform
