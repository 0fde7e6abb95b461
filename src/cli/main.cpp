#include <malloc.h>
#include <sys/resource.h>

#include <array>

#include "wheelfix/cli/session.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/output.hpp"

namespace wheelfix::cli {
namespace {

/// Every source stays open until the wheel is written, and ROCm has thousands of data files.
void allow_many_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// Chunks come and go by the thousand. Left to itself, glibc returns each to the kernel and faults it in again.
void keep_chunks_in_heap() {
#ifdef M_TRIM_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 2 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 8 * kMiB);
#endif
}

int run(const Strings& arguments, Console& console) {
  const std::optional<Options> options = parse_arguments(arguments);
  if (!options) return 0;
  console.set_verbosity(options->quiet, options->verbose);
  keep_chunks_in_heap();
  allow_many_open_files();
  clean_up_on_signals();
  Session session(*options, console);
  constexpr std::array kCommands{run_edit, run_bundle, run_check, run_show, run_tree, run_lddtree};
  const int status = kCommands.at(static_cast<std::size_t>(options->command))(session);
  Console::flush();
  return status;
}

}  // namespace
}  // namespace wheelfix::cli

int main(int argc, char** argv) {
  wheelfix::cli::Console console;
  wheelfix::Error failure = wheelfix::damaged("out of memory");
  try {
    return wheelfix::cli::run({argv + 1, argv + argc}, console);
  } catch (const wheelfix::Error& error) {
    failure = error;
  } catch (const std::bad_alloc&) {
    failure = failure.with_hint("fewer `--jobs` need less");
  } catch (const std::exception& error) {
    failure = wheelfix::damaged("{}", error.what());
  }
  console.error(failure);
  return static_cast<int>(failure.failure());
}
