#include "wheelfix/io/quota.hpp"

#include <fstream>

#include "wheelfix/io/text.hpp"

namespace wheelfix {
namespace {

/// The kernel's files have no size, so they are read as streams.
Strings words_in(const std::string& path) {
  Strings found;
  std::ifstream file(path);
  for (std::string word; file >> word;) found.push_back(word);
  return found;
}

/// Version 2 has "QUOTA PERIOD" in one file, and version 1 has a file for each. No limit reads "max" or "-1".
std::optional<unsigned> quota_of(const std::string& group) {
  Strings numbers = words_in(group + "/cpu.max");
  for (const char* name : {"/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) extend(numbers, words_in(group + name));
  if (numbers.size() != 2) return std::nullopt;
  const std::uint64_t quota = parse_number(numbers[0]).value_or(0);
  const std::uint64_t period = parse_number(numbers[1]).value_or(0);
  if (quota == 0 || period == 0) return std::nullopt;
  return static_cast<unsigned>(std::min<std::uint64_t>((quota + period - 1) / period, 1024));
}

}  // namespace

std::optional<unsigned> cpu_quota(const std::string& membership, const std::string& mount) {
  std::optional<unsigned> least;
  for (const std::string& line : words_in(membership)) {
    const Strings fields = split(line, ":");  // a number, the controllers, the group
    if (fields.size() != 3 || (!fields[1].empty() && !contains(split(fields[1], ","), "cpu"))) continue;
    // Each group above limits it too. In a container, its own group is often the top of what is mounted.
    std::string group = fields[1].empty() ? mount : mount + "/cpu";
    for (const std::string& part : split(fields[2], "/")) {
      group += "/" + part;
      if (const std::optional<unsigned> quota = quota_of(group)) least = std::min(*quota, least.value_or(*quota));
    }
  }
  return least;
}

}  // namespace wheelfix
