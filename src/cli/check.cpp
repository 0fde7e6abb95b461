// `check`: read, resolve, judge, and print the findings.
#include "wheelfix/check/baseline.hpp"
#include "wheelfix/cli/commands.hpp"
#include "wheelfix/cli/findings.hpp"
#include "wheelfix/cli/session.hpp"

namespace wheelfix::cli {
namespace {

/// Returns the wheel's entry in the JSON.
Json judge(Session& session, const std::string& path, const check::Options& gate, const check::Baseline& baseline) {
  const tree::PackedTree wheel = tree::read_wheel(OpenFile::open(path), session.workers, {.collect_mentions = true});
  tree::require_linux(wheel.tree);
  if (!wheel.tree.has_elf()) session.console.summary(path + " is a pure-Python wheel: it has no ELF files");
  session.workers.progress().begin("judge");
  Findings fresh;
  Findings known;
  for (const Finding& it :
       check::judge_wheel(wheel, session.neighbours_of(wheel.tree), gate, session.catalogue, session.workers))
    (baseline.has(wheel.tree.package(), it) ? known : fresh).push_back(it);

  const bool ok = passes(fresh, session.options.strict);
  print_findings(session.console, session.options, path, fresh);
  const std::string besides = known.empty() ? "" : fmt::format(", besides {} in the baseline", known.size());
  session.console.summary(fmt::format("{} {}: {}{}", path, ok ? "passed" : "failed", count_findings(fresh), besides));
  Json json{{"wheel", path}, {"ok", ok}};
  if (session.options.json()) json["findings"] = to_json(fresh);
  if (!known.empty()) json["known"] = to_json(known);
  return json;
}

}  // namespace

int run_check(Session& session) {
  const Options& options = session.options;
  const check::Options gate = gate_options(options);
  const check::Baseline baseline(options.baseline);
  session.open_neighbours();
  Json wheels = Json::array();
  const auto task = [&](const std::string& path) {
    wheels.push_back(judge(session, path, gate, baseline));
    return wheels.back()["ok"].get<bool>() ? 0 : 1;
  };
  const auto failed = [&](const std::string& path, const Error& error) {
    wheels.push_back({{"wheel", path}, {"ok", false}, {"findings", Json::array()}, {"error", error.what()}});
    if (options.format == "github") annotate_failure(session.console, path, error);
  };
  const int status = session.for_each(session.inputs({"wheelhouse", ".", "dist"}), task, failed);
  if (options.json()) print_json(session.console, {{"version", kJsonVersion}, {"wheels", wheels}});
  return status;
}

}  // namespace wheelfix::cli
