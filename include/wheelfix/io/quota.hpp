// A container may see all of a machine's cores, and be allowed the time of only a few.
#pragma once

#include <optional>
#include <string>

namespace wheelfix {

/// The cores' worth of time that this process's control groups allow, rounded up. Tests pass other paths.
std::optional<unsigned> cpu_quota(const std::string& membership = "/proc/self/cgroup",
                                  const std::string& mount = "/sys/fs/cgroup");

}  // namespace wheelfix
