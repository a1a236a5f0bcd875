#pragma once

#include <functional>
#include <memory>

#include "loadstone/export.h"

namespace loadstone {

// Runs jobs in the background, such as asynchronous runs of a session. Threads start as they are needed, up to one
// for each core and at least two, so that one job can wait for another.
class LOADSTONE_API JobQueue {
 public:
  JobQueue();
  // Waits for every job. A job may itself destroy the queue.
  ~JobQueue();
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;

  // The job must not throw. This does if no thread can be started, and the job then never runs.
  void post(std::function<void()> job);

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace loadstone
