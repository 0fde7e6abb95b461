// `record`: run a command, and add what it called to a profile.
#include "cli/commands.hpp"
#include "cli/findings.hpp"
#include "cli/session.hpp"
#include "wheelfix/record/interpret.hpp"
#include "wheelfix/write/write.hpp"

namespace wheelfix::cli {
namespace {

record::Profile existing_profile(const std::string& path) {
  return is_file(path) ? record::read_profile(path) : record::Profile{};
}

/// Several runs may be recording at once.
record::Profile add_to_file(Session& session, const std::string& path, const record::Profile& run) {
  Transaction transaction;
  transaction.lock(directory_for(path), [&] { session.console.detail("waiting for another run"); });
  record::Profile profile = existing_profile(path);
  profile.add(run);
  write::write_copy(content_of(to_text(profile)), path, transaction);
  transaction.commit();
  return profile;
}

}  // namespace

int run_record(Session& session) {
  const Options& options = session.options;
  const std::string shown = options.profile.empty() ? "wheelfix-profile.json" : options.profile;
  const std::string path = destination_of(shown);
  // A run may take hours, so what would stop it from being noted is found first.
  existing_profile(path);
  if (options.dry_run) {
    session.console.summary(fmt::format("would run `{}`, and write {}", options.program[0], shown));
    return 0;
  }
  make_directories(directory_for(path));
  const Output write_test(path);

  const record::Observation run = record::observe(options.program);
  if (run.status != 0) {
    session.console.error(refusal_error("the command exited with {}, so nothing was added to `{}`", run.status, shown));
    return run.status;
  }
  const record::Profile found = record::profile_of(run, session.catalogue);
  if (found.libraries.empty()) {
    throw refusal_error("the command loaded no library but the system's, so nothing was added to `{}`", shown)
        .with_hint("record the program that uses the environment, as it runs on this machine");
  }
  Findings findings;
  if (!run.was_traced) {
    findings.push_back(warning(Rule::stub,
                               "ptrace is not allowed here, so a child process that is started by a raw system call "
                               "may be missing from the profile"));
  }
  if (!found.missing_driver.empty()) {
    findings.push_back(
        warning(Rule::driver,
                fmt::format("GPU driver `{}` not found, so `slim` will accept this profile only with `--driver none`",
                            found.missing_driver),
                "delete the profile, and record on a machine with the GPU"));
  }
  print_warnings(session.console, options, "", findings);
  const record::Profile profile = add_to_file(session, path, found);
  const auto called =
      std::ranges::count_if(profile.libraries, [](const auto& entry) { return entry.second.is_called; });
  session.console.summary(fmt::format("wrote {}: {} loaded, and {} called", shown,
                                      pluralize(profile.libraries.size(), "library", "libraries"), called));
  return 0;
}

}  // namespace wheelfix::cli
