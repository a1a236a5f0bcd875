#pragma once

#include <memory>

#include "loadstone/job_queue.h"
#include "loadstone/profile.h"
#include "loadstone/session.h"
#include "ort_api/options.h"
#include "ort_api/saved_model.h"

namespace loadstone::ort_api {

// A profile that is written when its last user is gone, unless it was before.
using SharedProfile = std::shared_ptr<ProfileRecorder>;

// OrtSession.
struct SessionHandle {
  Session session;
  SharedProfile profile;  // May be null.
  JobQueue asynchronous_runs;

  // In nanoseconds since 1970, or 0 without a profile.
  int64_t profile_start() const;
  // Writes it, and returns its path. Empty if there is none to write.
  std::string end_profile() const;
};

// Null options mean the defaults.
std::unique_ptr<SessionHandle> create_session(const Environment& environment, const ModelSource& source,
                                              const Options* given);

}  // namespace loadstone::ort_api
