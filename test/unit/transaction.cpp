#include "wheelfix/io/transaction.hpp"

#include <unistd.h>
#include <filesystem>

#include "support/checks.hpp"

namespace wheelfix::test {
namespace {

Output holding(const std::string& path, std::string_view text) {
  Output output(path);
  output.write(as_bytes(text));
  return output;
}

TEST_CASE("a commit that cannot be completed changes nothing") {
  const std::string directory = std::filesystem::temp_directory_path() / fmt::format("wheelfix-commit-{}", getpid());
  make_directories(directory);
  commit_alone(holding(directory + "/replaced", "old"));
  commit_alone(holding(directory + "/removed", "old"));
  {
    Transaction transaction;
    transaction.put(holding(directory + "/replaced", "new"));
    transaction.put(holding(directory + "/added", "new"));
    transaction.remove(directory + "/removed");
    transaction.remove(directory + "/absent/file");
    CHECK(read_text(directory + "/replaced") == "old");
    CHECK_REFUSED(transaction.commit(), "/absent/file");
  }
  CHECK(list_directory(directory) == Strings{"removed", "replaced"});
  CHECK(read_text(directory + "/replaced") == "old");
  std::filesystem::remove_all(directory);
}

TEST_CASE("a file that gains a hard link has not changed, and one that is written to has") {
  const std::string directory = std::filesystem::temp_directory_path() / fmt::format("wheelfix-links-{}", getpid());
  make_directories(directory);
  commit_alone(holding(directory + "/cached", "old"));
  const OpenFilePtr file = OpenFile::open(directory + "/cached");
  struct stat earlier = file->status();
  earlier.st_ctim.tv_sec -= 1;  // the clock may not tick before the link is made
  CHECK_REFUSED(file->require_same_as(earlier), "changed");
  std::filesystem::create_hard_link(directory + "/cached", directory + "/installed");
  CHECK_NOTHROW(file->require_same_as(earlier));
  std::filesystem::resize_file(directory + "/installed", 1);
  CHECK_REFUSED(file->require_same_as(earlier), "changed");
  std::filesystem::remove_all(directory);
}

}  // namespace
}  // namespace wheelfix::test
