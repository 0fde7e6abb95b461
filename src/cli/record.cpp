// The `record` command: runs a command, and adds the libraries that it called to a profile.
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

/// Merges `run` into the profile at `path`. Holds a lock, because several runs may be recording at once.
record::Profile add_to_file(Session& session, const std::string& path, const record::Profile& run) {
  Transaction transaction;
  transaction.lock(directory_for(path), [&] {
    session.console.detail("waiting for another wheelfix process to finish writing the profile");
  });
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
  // The command may run for hours, so check first that the profile is valid and can be written.
  existing_profile(path);
  if (options.dry_run) {
    session.console.summary(fmt::format("would run `{}` and write {}", options.program[0], shown));
    return 0;
  }
  make_directories(directory_for(path));
  const Output write_test(path);

  const record::Observation run = record::observe(options.program);
  if (run.status != 0) {
    session.console.error(
        refusal_error("the command failed with exit code {}, so nothing was added to `{}`", run.status, shown)
            .with_hint("fix the command so that it exits with 0, then record it again"));
    return run.status;
  }
  const record::Profile found = record::profile_of(run, session.catalogue);
  if (found.libraries.empty()) {
    throw refusal_error("the command loaded only system libraries, so nothing was added to `{}`", shown)
        .with_note("processes in a container or on another machine are not recorded")
        .with_hint("record a command that uses the packages to be slimmed, as in `wheelfix record -- python app.py`");
  }
  Findings findings;
  if (!run.was_traced) {
    findings.push_back(warning(Rule::stub, "ptrace is not permitted, so the profile may be incomplete",
                               "record where ptrace is allowed, such as in a container run with `--cap-add SYS_PTRACE`")
                           .with_note("without ptrace, a child process started by a raw system call is not detected"));
  }
  if (!found.missing_driver.empty()) {
    findings.push_back(warning(
        Rule::driver,
        fmt::format(
            "GPU driver `{}` not found, so `slim` will stub libraries with this profile only if given `--driver none`",
            found.missing_driver),
        "delete the profile and record again on a system that has the GPU"));
  }
  print_warnings(session.console, options, "", findings);
  const record::Profile profile = add_to_file(session, path, found);
  const auto called =
      std::ranges::count_if(profile.libraries, [](const auto& entry) { return entry.second.is_called; });
  session.console.summary(fmt::format("wrote {}: {} loaded, {} of them called", shown,
                                      pluralize(profile.libraries.size(), "library", "libraries"), called));
  return 0;
}

}  // namespace wheelfix::cli
