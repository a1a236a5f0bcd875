#include "base/platform/cores.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "base/thread_pool.h"

namespace loadstone::platform {
namespace {

// A made-up machine's /proc and /sys.
class Cores : public testing::Test {
 protected:
  ~Cores() override { std::filesystem::remove_all(root); }

  void put(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  }

  void put_quota(const std::string& group, int quota) const {
    put("/sys/fs/cgroup/" + group + "/cpu.cfs_quota_us", std::to_string(quota) + "\n");
    put("/sys/fs/cgroup/" + group + "/cpu.cfs_period_us", "100000\n");
  }

  const std::string root = testing::TempDir() + "cores" + std::to_string(getpid());
};

TEST_F(Cores, SiblingsCountOnce) {
  for (int i = 0; i < 4; ++i)
    put("/sys/devices/system/cpu/cpu" + std::to_string(i) + "/topology/thread_siblings_list",
        i % 2 == 0 ? "0,2\n" : "1,3\n");
  EXPECT_EQ(count_cores(root, std::array{0, 1, 2, 3}), 2);
  EXPECT_EQ(count_cores(root, std::array{0, 2}), 1);
  EXPECT_EQ(count_cores(root, std::array{0, 8, 9}), 3);
}

TEST_F(Cores, TheLeastQuotaOfAnyAncestorHolds) {
  EXPECT_FALSE(processors_in_cgroups(root));
  put("/proc/self/cgroup", "0::/pods/one/app\n");
  put("/sys/fs/cgroup/pods/one/app/cpu.max", "max 100000\n");
  put("/sys/fs/cgroup/pods/one/cpu.max", "600000 100000\n");
  put("/sys/fs/cgroup/pods/cpu.max", "900000 100000\n");
  EXPECT_EQ(processors_in_cgroups(root), 6);

  put("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/pods/one/app\n0::/\n");
  put_quota("cpu,cpuacct/pods/one/app", -1);
  put_quota("cpu,cpuacct/pods/one", 250000);
  put_quota("cpuset/other", 100000);
  EXPECT_EQ(processors_in_cgroups(root), 3);
}

TEST_F(Cores, AContainerSeesOnlyTheTopOfItsPath) {
  put("/proc/self/cgroup", "4:cpu,cpuacct:/docker/abc\n");
  put_quota("cpu", 200000);
  EXPECT_EQ(processors_in_cgroups(root), 2);
}

TEST(Workers, DoNotInheritTheirFirstCallersPinning) {
  cpu_set_t all;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  if (CPU_COUNT(&all) < 2) GTEST_SKIP() << "there is only one processor";
  std::array<int, 2> allowed{};
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    ThreadPool pool(2);
    std::latch both(2);
    Threads(&pool).for_each(2, [&](int64_t, int thread) {
      cpu_set_t own;
      sched_getaffinity(0, sizeof own, &own);
      allowed[thread] = CPU_COUNT(&own);
      both.arrive_and_wait();
    });
  }).join();
  EXPECT_EQ(allowed, (std::array{1, CPU_COUNT(&all)}));
}

}  // namespace
}  // namespace loadstone::platform
