#include <malloc.h>
#include <sys/resource.h>

#include "wheelfix/cli/commands.hpp"
#include "wheelfix/cli/session.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/output.hpp"

namespace wheelfix::cli {
namespace {

/// Each wheel that an option names stays open, and a directory may hold hundreds.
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
  Console::set_verbosity(options->quiet, options->verbosity);
  keep_chunks_in_heap();
  allow_many_open_files();
  clean_up_on_signals();
  Session session(*options, console);
  const int status = options->command->run(session);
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
