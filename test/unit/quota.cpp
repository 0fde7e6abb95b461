// The CPU quota of control groups, from files laid out as the kernel's are.
#include "wheelfix/io/workers.hpp"

#include <unistd.h>
#include <filesystem>
#include <fstream>
#include <map>

#include "support/checks.hpp"

namespace wheelfix::test {
namespace {

std::optional<unsigned> quota_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::temp_directory_path() / fmt::format("wheelfix-quota-{}", getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << "\n";
  }
  const std::optional<unsigned> quota = cpu_quota(root / "self", root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST_CASE("the tightest control group decides how many workers there are") {
  CHECK(quota_with({{"self", "0::/"}, {"cpu.max", "250000 100000"}}) == 3U);
  CHECK(quota_with({{"self", "0::/a/b"}, {"a/cpu.max", "200000 100000"}, {"a/b/cpu.max", "max 100000"}}) == 2U);
  CHECK(quota_with({{"self", "4:memory:/x\n3:cpu,cpuacct:/docker/x"},
                    {"cpu/cpu.cfs_quota_us", "50000"},
                    {"cpu/cpu.cfs_period_us", "100000"}}) == 1U);
  CHECK_FALSE(quota_with({{"self", "3:cpu:/"}, {"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}));
  CHECK_FALSE(quota_with({}));
}

}  // namespace
}  // namespace wheelfix::test
