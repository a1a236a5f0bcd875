#include "base/platform/cores.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <set>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "base/platform/files.h"

#if defined(_WIN32)
#include <windows.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace loadstone::platform {
namespace {

#if defined(_WIN32)

// The group and the processors of each core.
std::vector<GROUP_AFFINITY> allowed_cores() {
  DWORD size = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &size);
  std::vector<std::byte> records(size);
  const auto record_at = [&](size_t at) {
    return reinterpret_cast<SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX*>(records.data() + at);
  };
  if (!GetLogicalProcessorInformationEx(RelationProcessorCore, record_at(0), &size)) return {};
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GROUP_AFFINITY own{};
  const bool is_confined = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed != all &&
                           GetThreadGroupAffinity(GetCurrentThread(), &own);
  std::vector<GROUP_AFFINITY> cores;
  for (size_t at = 0; at < size; at += record_at(at)->Size) {
    GROUP_AFFINITY core = record_at(at)->Processor.GroupMask[0];
    if (is_confined) core.Mask &= core.Group == own.Group ? allowed : 0;
    if (core.Mask != 0) cores.push_back(core);
  }
  return cores;
}

#elif defined(__linux__)

// That of the main thread, since any other may be pinned for reasons of its own.
class ProcessAffinity {
 public:
  ProcessAffinity() : is_known_(sched_getaffinity(getpid(), sizeof sets_, sets_) == 0) {}

  std::vector<int> processors() const {
    std::vector<int> found;
    for (int i = 0; is_known_ && i < kMostProcessors; ++i) {
      if (CPU_ISSET_S(i, sizeof sets_, sets_)) found.push_back(i);
    }
    return found;
  }

  void give_to_this_thread() const {
    if (is_known_) sched_setaffinity(0, sizeof sets_, sets_);
  }

 private:
  static constexpr int kMostProcessors = 8192;

  cpu_set_t sets_[kMostProcessors / (8 * sizeof(cpu_set_t))] = {};
  bool is_known_;
};

#endif

}  // namespace

int usable_cores() {
  int cores = 0;
#if defined(_WIN32)
  cores = static_cast<int>(allowed_cores().size());
#elif defined(__APPLE__)
  size_t size = sizeof cores;
  sysctlbyname("hw.physicalcpu", &cores, &size, nullptr, 0);
#elif defined(__linux__)
  cores = count_cores("", ProcessAffinity().processors());
#endif
  if (cores <= 0) cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cores = std::min(cores, processors_in_cgroups("").value_or(cores));
#endif
  return std::max(cores, 1);
}

void settle_worker([[maybe_unused]] int number) {
#if defined(_WIN32)
  // A thread starts at the normal priority. Before Windows 11, it stays in one group of at most 64 processors.
  if (GetActiveProcessorGroupCount() < 2) return;
  const std::vector<GROUP_AFFINITY> cores = allowed_cores();
  if (cores.empty() || cores.front().Group == cores.back().Group) return;
  GROUP_AFFINITY group = cores[static_cast<size_t>(number) % cores.size()];
  for (const GROUP_AFFINITY& core : cores) group.Mask |= core.Group == group.Group ? core.Mask : 0;
  SetThreadGroupAffinity(GetCurrentThread(), &group, nullptr);
#elif defined(__linux__)
  ProcessAffinity().give_to_this_thread();
  // Without the privilege to raise a priority, a worker keeps that of a caller who has lowered its own. These are
  // system calls, since musl leaves out the functions.
  sched_param parameters{};
  const long policy = syscall(SYS_sched_getscheduler, getpid());
  if (policy >= 0 && syscall(SYS_sched_getparam, getpid(), &parameters) == 0)
    syscall(SYS_sched_setscheduler, 0, policy, &parameters);
  errno = 0;
  const int niceness = getpriority(PRIO_PROCESS, static_cast<id_t>(getpid()));
  if (errno == 0) setpriority(PRIO_PROCESS, 0, niceness);
#endif
}

int count_cores(const std::string& root, std::span<const int> processors) {
  std::set<std::string> cores;
  for (const int processor : processors) {
    const std::string number = std::to_string(processor);
    const std::string siblings =
        read_system_file((root + "/sys/devices/system/cpu/cpu" + number + "/topology/thread_siblings_list").c_str());
    cores.insert(siblings.empty() ? number : siblings);
  }
  return static_cast<int>(cores.size());
}

std::optional<int> processors_in_cgroups(const std::string& root) {
  const auto read = [&](const std::string& path) { return read_system_file((root + path).c_str()); };
  std::optional<int> least;
  // Each line is "NUMBER:CONTROLLERS:PATH", and that of version 2 has no controllers. In a container, the path may be
  // the host's, and only the top of it exists.
  const std::string lines = read("/proc/self/cgroup") + "\n0::\n0:cpu:\n";
  for (size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1) {
    const size_t first = lines.find(':', start);
    const size_t second = lines.find(':', first + 1);
    if (second >= end) continue;
    const std::string controllers = lines.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (std::string group = lines.substr(second + 1, end - second - 1);; group.resize(group.rfind('/'))) {
      const std::string folder = "/sys/fs/cgroup/" + controllers + group;
      const std::optional<int> limit = processors_in_quota(
          controllers.empty() ? read(folder + "/cpu.max")
                              : read(folder + "/cpu.cfs_quota_us") + read(folder + "/cpu.cfs_period_us"));
      if (limit) least = std::min(*limit, least.value_or(*limit));
      if (group.find('/') == std::string::npos) break;
    }
  }
  return least;
}

std::optional<int> processors_in_quota(std::string_view quota_and_period) {
  const char* end = quota_and_period.data() + quota_and_period.size();
  int64_t quota = 0;
  int64_t period = 0;
  const char* separator = std::from_chars(quota_and_period.data(), end, quota).ptr;
  if (quota <= 0 || separator == end) return std::nullopt;
  std::from_chars(separator + 1, end, period);
  if (period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), 1 << 20));
}

}  // namespace loadstone::platform
