#include "loadstone/job_queue.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/format.h"
#include "base/platform/cores.h"
#include "base/platform/process.h"

namespace loadstone {

struct JobQueue::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
  std::vector<std::thread> threads;
  size_t idle_threads = 0;
  bool closing = false;

  void serve() {
    std::unique_lock lock(mutex);
    while (true) {
      ++idle_threads;
      changed.wait(lock, [&] { return closing || !jobs.empty(); });
      --idle_threads;
      if (jobs.empty()) return;
      run_next(lock);
    }
  }

  void run_next(std::unique_lock<std::mutex>& lock) {
    std::function<void()> job = std::move(jobs.front());
    jobs.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
};

JobQueue::JobQueue() : state_(std::make_shared<State>()) {}

JobQueue::~JobQueue() {
  std::unique_lock lock(state_->mutex);
  const auto own = std::ranges::find(state_->threads, std::this_thread::get_id(), &std::thread::get_id);
  if (own != state_->threads.end()) {
    own->detach();
    while (!state_->jobs.empty()) state_->run_next(lock);
  }
  state_->closing = true;
  state_->changed.notify_all();
  lock.unlock();
  for (std::thread& thread : state_->threads) {
    if (thread.joinable()) thread.join();
  }
}

void JobQueue::post(std::function<void()> job) {
  const std::scoped_lock lock(state_->mutex);
  const bool all_busy = state_->jobs.size() >= state_->idle_threads;
  const int64_t started = std::ssize(state_->threads);
  if (all_busy && !state_->closing && (started < 2 || started < platform::usable_cores())) {
    try {
      state_->threads.emplace_back([state = state_] { state->serve(); });
    } catch (const std::system_error& error) {
      if (started == 0) fail(ErrorCode::Fail, "no thread could be started: {}.", error.what());
    }
  }
  state_->jobs.push_back(std::move(job));
  state_->changed.notify_one();
}

}  // namespace loadstone
