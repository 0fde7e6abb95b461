#include <malloc.h>
#include <sys/resource.h>

#include "cli/commands.hpp"
#include "cli/patchelf.hpp"
#include "cli/session.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/output.hpp"

namespace wheelfix::cli {
namespace {

/// Raises the open file limit. Every wheel named by an option stays open, and a directory may contain hundreds.
void allow_many_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// Stops glibc from returning each freed I/O chunk to the kernel and faulting it in again, thousands of times per run.
void keep_chunks_in_heap() {
#ifdef M_TRIM_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 2 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 8 * kMiB);
#endif
}

int run(const Options& options, Console& console) {
  Console::set_verbosity(options.quiet, options.verbosity);
  if (options.program.empty()) allow_many_open_files();  // `record`'s child process would inherit the limit
  Session session(options, console);
  const int status = options.command->run(session);
  Console::flush();
  return status;
}

int run_as_wheelfix(const Strings& arguments, Console& console) {
  const std::optional<Options> options = parse_arguments(arguments);
  return options ? run(*options, console) : 0;
}

/// auditwheel exits with 2 for a missing file or a tag that the wheel cannot comply with, and with 1 for other
/// failures.
int run_as_auditwheel(const Strings& arguments, Console& console) {
  if (!arguments.empty() && (arguments[0] == "-V" || arguments[0] == "--version")) {
    console.print(
        fmt::format("auditwheel 6.8.2 installed at {} (wheelfix)", directory_of(real_path("/proc/self/exe"))));
    return 0;
  }
  std::optional<Options> options = parse_arguments(arguments);
  if (!options) return 0;
  if (options->inputs.empty()) throw usage_error("no wheel was given");
  for (const std::string& path : options->inputs) {
    if (!is_file(path) && options->command->name != "lddtree")
      throw usage_error("cannot access {}. No such file", path);
  }
  options->bundle.incompatible_tag_failure = Failure::usage;
  return run(*options, console);
}

int run_and_report(int (&program)(const Strings&, Console&), const Strings& arguments) {
  Console console;
  Error failure = input_error("out of memory");
  try {
    return program(arguments, console);
  } catch (const Error& error) {
    failure = error;
  } catch (const std::bad_alloc&) {
    failure = failure.with_hint("pass a lower `--jobs` value to use less memory");
  } catch (const std::exception& error) {
    failure = input_error("{}", error.what());
  }
  console.error(failure);
  return static_cast<int>(failure.failure());
}

int start(const std::string& name, const Strings& arguments) {
  keep_chunks_in_heap();
  clean_up_on_signals();
  if (name == "patchelf") return run_as_patchelf(arguments);
  if (name != "auditwheel") return run_and_report(run_as_wheelfix, arguments);
  const int status = run_and_report(run_as_auditwheel, arguments);
  return status == static_cast<int>(Failure::damaged) ? 1 : status;
}

}  // namespace
}  // namespace wheelfix::cli

int main(int argc, char** argv) { return wheelfix::cli::start(wheelfix::base_name(argv[0]), {argv + 1, argv + argc}); }
