// `check`: read, resolve, judge, and print the findings.
#include "cli/commands.hpp"
#include "cli/findings.hpp"
#include "cli/session.hpp"
#include "wheelfix/check/baseline.hpp"
#include "wheelfix/release/release.hpp"
#include "wheelfix/release/together.hpp"

namespace wheelfix::cli {
namespace {

/// What the baseline leaves of some findings.
struct Tally {
  Findings new_findings;
  Findings known;
};

class Gate {
 public:
  explicit Gate(Session& session)
      : session_(session),
        options_(session.options),
        gate_(check_options(options_)),
        baseline_(options_.baseline),
        annotations_(options_) {}

  int run() {
    session_.open_other_packages();
    const Strings paths = wheels_in(session_.inputs({"wheelhouse", ".", "dist"}));
    const int status = options_.together ? check_together(paths) : for_each(paths, &Gate::judge_alone);
    annotations_.print(session_.console);
    if (options_.json()) print_json(session_.console, json_);
    return status;
  }

 private:
  int for_each(const Strings& paths, int (Gate::*step)(const std::string&)) {
    const auto failed = [&](const std::string& path, const Error& error) {
      json_["wheels"].push_back({{"wheel", path}, {"ok", false}, {"findings", Json::array()}, {"error", error.what()}});
      if (options_.format == "github") annotate_failure(session_.console, path, error);
    };
    return session_.for_each(paths, [&](const std::string& path) { return (this->*step)(path); }, failed);
  }

  int judge_alone(const std::string& path) {
    const tree::PackedTree wheel = tree::read_wheel(OpenFile::open(path), session_.workers, {.collect_mentions = true});
    const Findings of_release = releases_.add(wheel.tree.package());
    tree::require_linux(wheel.tree);
    if (!wheel.tree.has_elf()) session_.console.summary(path + " is a pure-Python wheel: it has no ELF files");
    session_.workers.progress().begin("judge");
    Findings findings =
        check::check_wheel(wheel, session_.other_packages_for(wheel.tree), gate_, session_.catalogue, session_.workers);
    extend(findings, of_release);
    return sum_up(path, tell(wheel.tree, findings), "");
  }

  int read(const std::string& path) {
    tree::PackedTree wheel = tree::read_wheel(OpenFile::open(path), session_.workers);
    tree::require_linux(wheel.tree);
    wheels_.push_back(std::move(wheel));
    return 0;
  }

  int check_together(const Strings& paths) {
    // What is left without an unreadable wheel is not the installation that was asked about.
    if (const int status = for_each(paths, &Gate::read); status != 0) return status;
    session_.workers.progress().begin("judge");
    release::JointVerdict verdict =
        release::check_together(wheels_, session_.open_other_packages(), gate_, session_.catalogue, session_.workers);
    session_.workers.progress().finish();
    Tally all;
    for (std::size_t i = 0; i < wheels_.size(); ++i) {
      extend(verdict.findings[i], releases_.add(wheels_[i].tree.package()));
      const Tally tally = tell(wheels_[i].tree, verdict.findings[i]);
      extend(all.new_findings, tally.new_findings);
      extend(all.known, tally.known);
    }
    json_["installations"] = verdict.installations;
    json_["unseen"] = verdict.unseen;
    tell_of_source_archives();
    if (!gate_.plat.empty() && gate_.plat != "auto") session_.console.summary("`--together` does not judge `--plat`");
    std::string subject = pluralize(wheels_.size(), "wheel") + " together";
    if (verdict.installations > 1) subject += fmt::format(", as {} installations,", verdict.installations);
    return sum_up(subject, all,
                  verdict.unseen.empty() ? "" : "; required, but not seen: " + format_list(verdict.unseen));
  }

  /// `pip download` takes one where a project has no wheel.
  void tell_of_source_archives() {
    Strings names;
    for (const std::string& path : options_.inputs) {
      if (is_directory(path)) extend(names, list_directory(path));
    }
    std::erase_if(names, [](const std::string& it) { return !matches_any({"*.tar.gz", "*.tar.bz2", "*.zip"}, it); });
    if (!names.empty()) session_.console.summary("source archives were not judged: " + format_list(names));
  }

  Tally tell(const tree::Tree& wheel, const Findings& findings) {
    Tally tally;
    for (const Finding& finding : check::without_ignored(findings, gate_.ignore))
      (baseline_.has(wheel.package(), finding) ? tally.known : tally.new_findings).push_back(finding);
    if (options_.format == "github") {
      annotations_.add(wheel.path(), tally.new_findings);
    } else {
      print_findings(session_.console, options_, wheel.path(), tally.new_findings);
    }
    Json json{{"wheel", wheel.path()}, {"ok", passes(tally.new_findings, options_.strict)}};
    if (options_.json()) json["findings"] = findings_json(tally.new_findings);
    if (!tally.known.empty()) json["known"] = findings_json(tally.known);
    json_["wheels"].push_back(json);
    return tally;
  }

  /// Returns the exit code.
  int sum_up(const std::string& subject, const Tally& tally, const std::string& unseen) {
    const bool ok = passes(tally.new_findings, options_.strict);
    const std::string besides =
        tally.known.empty() ? "" : fmt::format(", besides {} in the baseline", tally.known.size());
    session_.console.summary(fmt::format("{} {}: {}{}{}", subject, ok ? "passed" : "failed",
                                         count_causes(tally.new_findings), besides, unseen));
    return ok ? 0 : 1;
  }

  Session& session_;
  const Options& options_;
  check::Options gate_;
  check::Baseline baseline_;
  release::Releases releases_;
  Annotations annotations_;
  std::vector<tree::PackedTree> wheels_;  ///< that are judged together
  Json json_{{"version", kJsonVersion}, {"wheels", Json::array()}};
};

}  // namespace

int run_check(Session& session) { return Gate(session).run(); }

}  // namespace wheelfix::cli
