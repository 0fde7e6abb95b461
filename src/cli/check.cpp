// The `check` command: reads each wheel, runs the rules and prints the findings.
#include "cli/commands.hpp"
#include "cli/findings.hpp"
#include "cli/session.hpp"
#include "wheelfix/check/baseline.hpp"
#include "wheelfix/release/release.hpp"
#include "wheelfix/release/together.hpp"

namespace wheelfix::cli {
namespace {

/// Findings, separated into those that are new and those that the baseline already has.
struct BaselineSplit {
  Findings new_findings;
  Findings known;
};

class CheckCommand {
 public:
  explicit CheckCommand(Session& session)
      : session_(session),
        options_(session.options),
        check_options_(make_check_options(options_)),
        baseline_(options_.baseline),
        annotations_(options_) {}

  int run() {
    session_.open_other_packages();
    const Strings paths = wheels_in(session_.inputs({"wheelhouse", ".", "dist"}));
    const int status = options_.together ? check_together(paths) : for_each(paths, &CheckCommand::check_one);
    annotations_.print(session_.console);
    if (options_.json()) print_json(session_.console, json_);
    return status;
  }

 private:
  int for_each(const Strings& paths, int (CheckCommand::*step)(const std::string&)) {
    const auto failed = [&](const std::string& path, const Error& error) {
      json_["wheels"].push_back(
          {{"wheel", path}, {"ok", false}, {"findings", Json::array()}, {"error", error.full_text()}});
      if (options_.format == "github") annotate_failure(session_.console, path, error);
    };
    return session_.for_each(paths, [&](const std::string& path) { return (this->*step)(path); }, failed);
  }

  int check_one(const std::string& path) {
    const tree::PackedTree wheel = tree::read_wheel(OpenFile::open(path), session_.workers, {.collect_mentions = true});
    const Findings release_findings = releases_.add(wheel.tree.package());
    tree::require_linux(wheel.tree);
    if (!wheel.tree.has_elf()) session_.console.summary(path + " is a pure-Python wheel: it has no ELF files");
    session_.workers.progress().begin("check");
    Findings findings = check::check_wheel(wheel, session_.other_packages_for(wheel.tree), check_options_,
                                           session_.catalogue, session_.workers);
    extend(findings, release_findings);
    return print_summary(path, report(wheel.tree, findings));
  }

  int read(const std::string& path) {
    tree::PackedTree wheel = tree::read_wheel(OpenFile::open(path), session_.workers);
    tree::require_linux(wheel.tree);
    wheels_.push_back(std::move(wheel));
    return 0;
  }

  int check_together(const Strings& paths) {
    // Stop if any wheel is unreadable: the others alone are not the installation that the user asked to check.
    if (const int status = for_each(paths, &CheckCommand::read); status != 0) return status;
    session_.workers.progress().begin("check");
    release::JointVerdict verdict = release::check_together(wheels_, session_.open_other_packages(), check_options_,
                                                            session_.catalogue, session_.workers);
    session_.workers.progress().finish();
    BaselineSplit all;
    for (std::size_t i = 0; i < wheels_.size(); ++i) {
      extend(verdict.findings[i], releases_.add(wheels_[i].tree.package()));
      const BaselineSplit split_findings = report(wheels_[i].tree, verdict.findings[i]);
      extend(all.new_findings, split_findings.new_findings);
      extend(all.known, split_findings.known);
    }
    json_["installations"] = verdict.installations;
    json_["unseen"] = verdict.not_provided;
    report_source_archives();
    if (!check_options_.plat.empty() && check_options_.plat != "auto")
      session_.console.summary("`--plat` is not checked with `--together`");
    const std::string count = pluralize(wheels_.size(), "wheel");
    const int status = print_summary(
        verdict.installations > 1 ? fmt::format("{} checked as {} separate installations", count, verdict.installations)
                                  : fmt::format("{} checked together", count),
        all);
    if (!verdict.not_provided.empty())
      session_.console.summary(fmt::format("  these required packages were not provided, so they were not checked: {}",
                                           format_list(verdict.not_provided)));
    return status;
  }

  /// Lists the sdists in the input directories. `pip download` fetches an sdist if a project has no wheel.
  void report_source_archives() {
    Strings names;
    for (const std::string& path : options_.inputs) {
      if (is_directory(path)) extend(names, list_directory(path));
    }
    std::erase_if(names,
                  [](const std::string& name) { return !matches_any({"*.tar.gz", "*.tar.bz2", "*.zip"}, name); });
    if (!names.empty()) session_.console.summary("source archives were not checked: " + format_list(names));
  }

  BaselineSplit report(const tree::Tree& wheel, const Findings& findings) {
    BaselineSplit split_findings;
    for (const Finding& finding : check::without_ignored(findings, check_options_.ignore))
      (baseline_.has(wheel.package(), finding) ? split_findings.known : split_findings.new_findings).push_back(finding);
    if (options_.format == "github") {
      annotations_.add(wheel.path(), split_findings.new_findings);
    } else {
      print_findings(session_.console, options_, wheel.path(), split_findings.new_findings);
    }
    Json json{{"wheel", wheel.path()}, {"ok", passes(split_findings.new_findings, options_.strict)}};
    if (options_.json()) json["findings"] = findings_json(split_findings.new_findings);
    if (!split_findings.known.empty()) json["known"] = findings_json(split_findings.known);
    json_["wheels"].push_back(json);
    return split_findings;
  }

  /// Prints whether `subject` passed, and returns the exit code.
  int print_summary(const std::string& subject, const BaselineSplit& findings) {
    const bool ok = passes(findings.new_findings, options_.strict);
    std::string counts = count_causes(findings.new_findings);
    if (!findings.known.empty())
      counts += fmt::format(" (ignoring {} in the baseline)", pluralize(findings.known.size(), "finding"));
    if (!ok && passes(findings.new_findings, false)) counts += " (`--strict` treats warnings as errors)";
    session_.console.summary(ok ? fmt::format("{} passed: {}", subject, counts)
                                : fmt::format("{} failed: {}", subject, counts));
    return ok ? 0 : 1;
  }

  Session& session_;
  const Options& options_;
  check::Options check_options_;
  check::Baseline baseline_;
  release::Releases releases_;
  Annotations annotations_;
  std::vector<tree::PackedTree> wheels_;  ///< the inputs of `--together`
  Json json_{{"version", kJsonVersion}, {"wheels", Json::array()}};
};

}  // namespace

int run_check(Session& session) { return CheckCommand(session).run(); }

}  // namespace wheelfix::cli
