// The processors that this process may use.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace loadstone::platform {

// The physical cores, given the process's affinity and its container's quota. At least 1.
int usable_cores();

// For the new worker with this number, from 1 on. It takes the process's affinity and priority in place of its
// creator's, as far as the system lets it.
void settle_worker(int number);

// Linux's rules, with its files below `root`. The first counts the cores that these processors belong to.
int count_cores(const std::string& root, std::span<const int> processors);
// What the quotas of the process's cgroups and their ancestors allow, of either version. Empty without a limit.
std::optional<int> processors_in_cgroups(const std::string& root);

// The processors that a cgroup's "QUOTA PERIOD" allows, rounded up. Empty when there is no limit.
std::optional<int> processors_in_quota(std::string_view quota_and_period);

}  // namespace loadstone::platform
