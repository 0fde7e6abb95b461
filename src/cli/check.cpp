// `check`: read, resolve, judge, and print the findings.
#include "wheelfix/check/check.hpp"
#include "wheelfix/cli/commands.hpp"
#include "wheelfix/cli/json.hpp"
#include "wheelfix/cli/session.hpp"

namespace wheelfix::cli {
namespace {

using check::Finding;
using check::Severity;

/// A workflow command of GitHub Actions, in which `%` and line breaks have a meaning, and in properties `:` and `,`.
std::string annotation(const std::string& wheel, const Finding& finding) {
  const auto data = [](const std::string& text) { return replace_all(without_commands(printable(text)), "%", "%25"); };
  const std::string title = replace_all(
      replace_all(data(fmt::format("wheelfix {} in {}", finding.rule, base_name(wheel))), ":", "%3A"), ",", "%2C");
  return fmt::format("::{} title={}::{}%0Ahint: {}\n", name_of(finding.severity), title,
                     data((finding.file.empty() ? "" : finding.file + ": ") + finding.message), data(finding.hint));
}

/// Of a run of warnings from one rule, only the first few are shown unless `all` are asked for.
void print_text(Console& console, const std::string& wheel, const check::Findings& findings, bool all) {
  constexpr std::ptrdiff_t kMostWarnings = 5;
  if (!findings.empty()) console.print({{wheel, Colour::bold}});
  for (auto run = findings.begin(); run != findings.end();) {
    const auto end = std::find_if(
        run, findings.end(), [&](const Finding& it) { return it.rule != run->rule || it.severity != run->severity; });
    const auto shown = all || run->severity == Severity::error ? end : run + std::min(end - run, kMostWarnings);
    for (auto it = run; it != shown; ++it) {
      console.print({{fmt::format("{}[{}]: ", name_of(it->severity), it->rule),
                      it->severity == Severity::error ? Colour::red : Colour::yellow},
                     {it->file.empty() ? "" : it->file + ": ", Colour::bold},
                     {it->message}});
      if (std::next(it) == shown || std::next(it)->hint != it->hint)
        console.print({{"  hint: ", Colour::cyan}, {it->hint}});
    }
    if (shown != end) console.print({{fmt::format("  and {} more; `-v` lists them", end - shown), Colour::dim}});
    run = end;
  }
}

Json to_json(const check::Findings& findings) {
  Json list = Json::array();
  for (const Finding& it : findings) {
    list.push_back({{"rule", it.rule},
                    {"severity", name_of(it.severity)},
                    {"file", it.file},
                    {"message", it.message},
                    {"hint", it.hint}});
  }
  return list;
}

check::Findings judge(Session& session, const std::string& path, const check::Options& gate,
                      const std::vector<tree::Tree>& neighbours) {
  const tree::PackedTree wheel = tree::read_wheel(OpenFile::open(path), session.workers);
  tree::require_linux(wheel.tree);
  if (!wheel.tree.has_elf()) session.console.summary(path + " is a pure-Python wheel: it has no ELF files");
  session.workers.progress().begin("judge");
  return check::judge_wheel(wheel, neighbours, gate, session.catalogue, session.workers);
}

}  // namespace

int run_check(Session& session) {
  const Options& options = session.options;
  Console& console = session.console;
  const check::Options gate{options.bundle.plat,
                            options.bundle.exclude,
                            gpu::parse_archs(options.gpu_archs),
                            options.max_size.empty() ? std::nullopt : std::optional(parse_size(options.max_size)),
                            options.bundle.ignore,
                            options.bundle.disable_isa_check};
  check::validate(gate);
  const std::vector<tree::Tree> neighbours = session.neighbours();
  Json wheels = Json::array();
  const auto task = [&](const std::string& path) {
    check::Findings findings = judge(session, path, gate, neighbours);
    const auto errors = static_cast<std::size_t>(std::ranges::count(findings, Severity::error, &Finding::severity));
    const bool ok = errors == 0 && (!options.strict || findings.empty());
    const std::string verdict = fmt::format("{} {}: {}, {}", path, ok ? "passed" : "failed", counted(errors, "error"),
                                            counted(findings.size() - errors, "warning"));
    wheels.push_back({{"wheel", path}, {"ok", ok}, {"findings", to_json(findings)}});
    if (options.quiet && !options.strict) findings.resize(errors);
    if (options.format == "text") print_text(console, path, findings, options.verbosity > 0 || options.strict);
    for (const Finding& finding : options.format == "github" ? findings : check::Findings{})
      console.print_raw(annotation(path, finding));
    console.summary(verdict);
    return ok ? 0 : 1;
  };
  const int status = session.for_each(
      session.inputs({"wheelhouse", ".", "dist"}), task, [&](const std::string& path, const Error& error) {
        wheels.push_back({{"wheel", path}, {"ok", false}, {"findings", Json::array()}, {"error", error.what()}});
        if (options.format == "github")
          console.print_raw(annotation(path, {"check", Severity::error, "", error.what(), error.hint()}));
      });
  if (options.json()) print_json(console, {{"version", kJsonVersion}, {"wheels", wheels}});
  return status;
}

}  // namespace wheelfix::cli
