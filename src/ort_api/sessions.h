#pragma once

#include <memory>

#include "loadstone/job_queue.h"
#include "loadstone/profile.h"
#include "loadstone/session.h"
#include "ort_api/options.h"

namespace loadstone::ort_api {

// A profile that is written when its last user is gone, unless it was before.
using SharedProfile = std::shared_ptr<ProfileRecorder>;

// OrtSession.
struct SessionHandle {
  Session session;
  SharedProfile profile;  // May be null.
  JobQueue asynchronous_runs;
};

}  // namespace loadstone::ort_api
