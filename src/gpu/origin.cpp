#include "gpu/origin.h"

#include <atomic>

#include "base/format.h"
#include "base/platform/process.h"

namespace loadstone::gpu {
namespace {

constinit std::atomic<bool> is_exiting = false;

}  // namespace

Origin::Origin() : process_(platform::process_number()) {}
bool Origin::is_this_process() const { return process_ == platform::process_number(); }
bool Origin::may_destroy() const { return is_this_process() && !is_exiting; }

void Origin::require_this_process() const {
  if (is_this_process()) return;
  fail(ErrorCode::ProviderFail,
       "the GPU was opened before this process was forked, and cannot be used in it. Make the first session after the "
       "fork, or start the process with spawn.");
}

ExitWatch::~ExitWatch() { is_exiting = true; }

}  // namespace loadstone::gpu
