#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <latch>
#include <thread>
#include <vector>

#include "base/platform/cores.h"
#include "base/platform/float_mode.h"
#include "base/platform/process.h"
#include "loadstone/error.h"

namespace loadstone {
namespace {

bool all_ones(const std::vector<int>& counts) {
  return std::ranges::all_of(counts, [](int count) { return count == 1; });
}

TEST(ThreadPool, RunsEachTaskOnce) {
  ThreadPool pool(4);
  for (int count = 0; count < 300; ++count) {
    std::vector<int> runs(static_cast<size_t>(count));
    Threads(&pool).for_each(count, [&](int64_t task, int thread) { runs[task] += thread >= 0 && thread < 4 ? 1 : 2; });
    ASSERT_TRUE(all_ones(runs)) << count;
  }
}

TEST(ThreadPool, RangesCoverEachItemOnce) {
  ThreadPool pool(3);
  for (const int64_t cost : {0, 1, 1000, 1000000}) {
    for (const int count : {0, 1, 2, 7, 1000}) {
      std::vector<int> runs(static_cast<size_t>(count));
      Threads(&pool).for_ranges(count, cost, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) ++runs[i];
      });
      ASSERT_TRUE(all_ones(runs)) << count << " items of cost " << cost;
    }
  }
}

// Each task waits for all the others, so every thread must take one.
TEST(ThreadPool, SleepingWorkersWakeAndTakeTheCallersDenormalMode) {
  ThreadPool pool(3);
  for (const bool flush : {true, false}) {
    const platform::DenormalMode mode(flush);
    std::latch together(3);
    Threads(&pool).for_each(3, [&](int64_t, int) {
      together.arrive_and_wait();
      const volatile float tiny = 1e-30F;
      EXPECT_EQ(tiny * 1e-10F == 0, flush);
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EXPECT_FALSE(platform::DenormalMode::flushing());
}

TEST(ThreadPool, HandsAWorkersErrorToTheCallerAndCarriesOn) {
  ThreadPool pool(2);
  std::latch together(2);
  const auto fail_on_worker = [&](int64_t, int thread) {
    together.arrive_and_wait();
    if (thread != 0) throw Error(ErrorCode::Fail, "from a worker");
  };
  EXPECT_THROW(Threads(&pool).for_each(2, fail_on_worker), Error);
  std::vector<int> runs(50);
  Threads(&pool).for_each(50, [&](int64_t task, int) { ++runs[task]; });
  EXPECT_TRUE(all_ones(runs));
}

TEST(ThreadPool, NestedAndConcurrentCallersRunAlone) {
  ThreadPool pool(3);
  std::atomic<int> total = 0;
  const auto call = [&] {
    for (int i = 0; i < 200; ++i) {
      Threads(&pool).for_each(4, [&](int64_t, int) { Threads(&pool).for_each(5, [&](int64_t, int) { ++total; }); });
    }
  };
  std::thread other(call);
  call();
  other.join();
  EXPECT_EQ(total, 2 * 200 * 4 * 5);
}

TEST(ThreadPool, CancellingStopsALoop) {
  ThreadPool pool(2);
  std::atomic<bool> cancelled = false;
  std::atomic<int> started = 0;
  const auto cancel = [&](int64_t, int) {
    ++started;
    cancelled = true;
  };
  EXPECT_THROW(Threads(&pool, &cancelled).for_each(1000, cancel), Error);
  EXPECT_LE(started, 2);
}

TEST(ThreadPool, SizeIsCheckedAndQuotasRoundUp) {
  EXPECT_THROW(ThreadPool(-1), Error);
  EXPECT_EQ(ThreadPool(0).size(), platform::usable_cores());
  EXPECT_EQ(platform::processors_in_quota("150000 100000\n"), 2);
  EXPECT_EQ(platform::processors_in_quota("400000\n100000\n"), 4);
  for (const char* unlimited : {"max 100000\n", "-1\n100000\n", "", "5"})
    EXPECT_FALSE(platform::processors_in_quota(unlimited));
}

TEST(Threads, CostlyRangesCanBeCancelledMidwayOnOneThread) {
  std::atomic<bool> cancel = false;
  int64_t done = 0;
  const auto work = [&](int64_t first, int64_t last) {
    done += last - first;
    cancel = true;
  };
  EXPECT_THROW(Threads(nullptr, &cancel).for_ranges(1000, 1 << 24, work), Error);
  EXPECT_EQ(done, 4);
}

}  // namespace
}  // namespace loadstone
