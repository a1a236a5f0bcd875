#include "cli/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace loadstone::cli {

double milliseconds_of(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

std::vector<double> time_runs(const Arguments& arguments, FunctionRef<void()> run) {
  constexpr size_t kFewestRuns = 3;
  std::vector<double> times;
  double total = 0;
  while (arguments.runs > 0 ? std::ssize(times) < arguments.runs
                            : total < 1000 * arguments.seconds || times.size() < kFewestRuns) {
    total += times.emplace_back(milliseconds_of(run));
  }
  std::ranges::sort(times);
  return times;
}

double percentile(const std::vector<double>& sorted, double share) {
  return sorted[static_cast<size_t>(std::ceil(share * static_cast<double>(sorted.size()))) - 1];
}

}  // namespace loadstone::cli
