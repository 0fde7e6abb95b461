#include "doctor/imports.hpp"

#include <csignal>
#include <ranges>

#include "wheelfix/python/names.hpp"

namespace wheelfix::doctor {
namespace {

using End = ImportResult::End;

std::string name_of_signal(int number) {
  static const std::map<int, std::string> kNames{{SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
                                                 {SIGILL, "SIGILL"},   {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"},
                                                 {SIGSYS, "SIGSYS"},   {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}};
  return kNames.contains(number) ? kNames.at(number) : fmt::format("signal {}", number);
}

/// Shortens a line of Python's, which can be any length.
std::string excerpt(const std::string& line) {
  constexpr std::size_t kLongest = 1000;
  return line.size() <= kLongest ? line : line.substr(0, kLongest) + "...";
}

/// Returns the last line that the process wrote itself, as opposed to faulthandler's report of a signal.
std::string last_line_of(const ImportResult& result) {
  Strings lines = result.traceback.lines;
  if (result.end == End::signal || result.end == End::timeout) {
    const auto report = std::ranges::find_if(
        lines, [](const std::string& line) { return matches_any({"Fatal Python error: [ABFIS]*"}, line); });
    lines.erase(report, lines.end());
  }
  return lines.empty() ? "" : excerpt(lines.back());
}

std::string message_for(const ImportResult& result, std::chrono::seconds time_limit) {
  const std::string& module = result.module;
  switch (result.end) {
    case End::signal:
      return result.was_imported
                 ? fmt::format("Python crashed at exit after `import {}`: {}", module, name_of_signal(result.code))
                 : fmt::format("`import {}` crashed: {}", module, name_of_signal(result.code));
    case End::timeout:
      return result.was_imported
                 ? fmt::format("Python did not exit within {} s after `import {}`", time_limit.count(), module)
                 : fmt::format("`import {}` timed out after {} s", module, time_limit.count());
    case End::exit:
      return fmt::format("`import {}` failed: Python exited with status {}", module, result.code);
    case End::not_started:
      return fmt::format("`import {}` failed: cannot run Python: {}", module, last_line_of(result));
    default:
      return fmt::format("`import {}` failed: {}", module, last_line_of(result));
  }
}

/// Adds the notes that come from Python: what it said apart from its last line, and where it was.
void add_pythons_notes(Finding& finding, const ImportResult& result, const InstalledModules& modules) {
  const Traceback& traceback = result.traceback;
  const std::string last = last_line_of(result);
  if (result.end == End::exception && !traceback.exceptions.empty()) {
    if (excerpt(traceback.exceptions.back()) != last && !traceback.exceptions.back().ends_with(':'))
      finding.with_note(fmt::format("the exception starts with: {}", excerpt(traceback.exceptions.back())));
    if (traceback.exceptions.size() > 1 && excerpt(traceback.exceptions.front()) != last)
      finding.with_note(fmt::format("the original exception was: {}", excerpt(traceback.exceptions.front())));
  } else if (result.end != End::not_started && !last.empty()) {
    finding.with_note(fmt::format("the last line of its error output was: {}", last));
  }
  // The standard library's frames say little: most are `importlib`'s or `ctypes`'. For an exception, so do those of the
  // function that raised it.
  for (const Frame& frame : std::views::reverse(traceback.frames)) {
    const std::vector<resolve::InstalledFile> owners = modules.owners_of_file(frame.file);
    if (owners.empty() || (result.end == End::exception && !frame.is_module_level)) continue;
    const bool is_in_site = tree::is_named_as_site(owners[0].distribution->site);
    finding.with_note(
        fmt::format("Python stopped at line {} of `{}`", frame.line, is_in_site ? owners[0].name() : frame.file));
    break;
  }
}

StaticFinding no_match(const std::string& name, const InstalledModules& modules) {
  const Strings suggestions = modules.suggestions_for(name);
  Finding finding{Rule::python_import, Severity::error, "",
                  fmt::format("`--import {}` does not match any module", name)};
  finding.hints = suggestions.empty() ? "pass the name that an `import` statement uses, or install the package"
                                      : fmt::format("did you mean `--import {}`?", shell_word(suggestions[0]));
  return {finding.about({name}).of_kind("no-match"), ""};
}

/// Returns true if Python did not find the module that it was asked for, and nothing says that it should have.
bool matches_nothing(const ImportResult& result, const Explanation& explanation, const InstalledModules& modules) {
  const std::string missing = missing_module_of(result.traceback);
  return !missing.empty() && result.traceback.frames.empty() && modules.installers_of(missing).empty() &&
         (explanation.involved.empty() || explanation.notes.empty());
}

/// What the imports that worked have shown.
class Overruling {
 public:
  Overruling(const CauseContext& context, bool checks_gpus) : context_(context), checks_gpus_(checks_gpus) {}

  void add_success(const ImportResult& result) { loaded_.insert(result.loaded.begin(), result.loaded.end()); }
  void add_failure(const Strings& involved) { failing_.insert(involved.begin(), involved.end()); }

  void apply(std::vector<StaticFinding>& findings) const {
    std::set<std::string> imported;
    for (const std::string& name : loaded_) {
      if (name.starts_with('/')) {
        for (const resolve::InstalledFile& file : context_.modules.owners_of_file(name))
          imported.insert(file.distribution->name);
      }
      // A namespace package, which several distributions share, says nothing of any of them.
      const Strings owners = context_.modules.installers_of(name);
      if (owners.size() == 1 && !context_.fixes.installation.modules().find(name).empty()) imported.insert(owners[0]);
    }
    if (!loaded_.empty()) imported.insert("");  // Python itself
    for (StaticFinding& entry : findings) {
      Finding& finding = entry.finding;
      if (finding.severity == Severity::note || !predicts_import_failure(finding, context_.fixes.installation))
        continue;
      if (has_loaded(entry)) {
        finding.with_note("this is only a note because the file did load").severity = Severity::note;
      } else if (finding.severity == Severity::error && imported.contains(entry.distribution) &&
                 !failing_.contains(entry.distribution) && !matters_after_import(entry)) {
        finding.with_note("this is only a warning because the import worked anyway").severity = Severity::warning;
      }
    }
  }

 private:
  /// Returns the path, relative to its site, of the file that the finding says cannot load.
  [[nodiscard]] std::string path_of(const StaticFinding& entry) const {
    const resolve::Installation& installation = context_.fixes.installation;
    if (entry.root) return installation.distribution_of(*entry.root).path_of(entry.root->name);
    return entry.distribution.empty() ? base_name(entry.finding.file) : entry.finding.file;
  }

  [[nodiscard]] bool has_loaded(const StaticFinding& entry) const {
    const Finding& finding = entry.finding;
    // These warnings are about other orders of imports, later calls, or files that are not there to load.
    if (finding.severity != Severity::error && finding.rule != Rule::stub) return false;
    if (!entry.root && !contains(std::array{Rule::stub, Rule::numpy_abi, Rule::interpreter}, finding.rule))
      return false;
    // A module whose initialisation failed stays mapped.
    if (!entry.root || entry.root->is_extension_module()) {
      if (loaded_.contains(python::module_name_of(path_of(entry)))) return true;
      if (!entry.root || finding.rule == Rule::stub) return false;
    }
    return loaded_.contains(context_.fixes.system.root.real_path(entry.root->location));
  }

  /// Returns true if importing the package was never expected to load the file, and so proves nothing: the file is a
  /// GPU backend, or most submodules need it, as with Pillow's `_imaging`.
  [[nodiscard]] bool matters_after_import(const StaticFinding& entry) const {
    if (entry.distribution.empty()) return false;
    const resolve::Installation& installation = context_.fixes.installation;
    const resolve::Distribution& owner = *installation.distributions_named(entry.distribution).back();
    const std::string path = path_of(entry);
    if (installation.modules().on_import(owner, context_.fixes.catalogue).loads(path)) return false;
    const std::string module = python::module_name_of(path);
    return (checks_gpus_ && entry.root) || (!module.empty() && installation.modules().is_needed_by_most(module, owner));
  }

  const CauseContext& context_;
  bool checks_gpus_;
  std::set<std::string> loaded_;
  std::set<std::string> failing_;
};

StaticFinding failure_finding(const ImportResult& result, const Explanation& explanation, const Request& request,
                              const tree::Interpreter& python, const CauseContext& context) {
  // A thread that keeps Python alive is no fault of the import.
  const bool only_lingers = result.was_imported && result.end == End::timeout;
  const std::optional<resolve::InstalledFile> file =
      context.fixes.installation.modules().imported_for(result.module, python.abi());
  Finding finding{Rule::python_import, only_lingers ? Severity::warning : Severity::error, file ? file->name() : "",
                  message_for(result, request.import_timeout)};
  finding.about({result.module});
  add_pythons_notes(finding, result, context.modules);
  if (!only_lingers) {
    extend(finding.notes, explanation.notes);
    finding.hints = explanation.hints;
  }
  if (result.end == End::timeout && !only_lingers)
    finding.hints.add("if the import is only slow, pass a larger `--import-timeout`");
  if (finding.hints.empty()) {
    finding.hints = fmt::format("to see all that Python prints, run `{}`",
                                shell_words({python.launcher, "-X", "faulthandler", "-c", "import " + result.module}));
  }
  const Strings owners = context.modules.owners_of_module(result.module);
  if (file) return {finding, file->distribution->name};
  return {finding, owners.empty() ? "" : owners[0]};
}

}  // namespace

ImportOutcome check_imports(const Request& request, const tree::Interpreter& python, const CauseContext& context,
                            const std::function<bool(const std::string&)>& is_selected, Workers& workers) {
  ImportOutcome outcome;
  Strings names;
  for (const std::string& glob : request.imports) {
    // Python may know a module that no file shows, so it is asked for any plain name.
    const Strings matched = is_glob(glob) ? context.modules.matching(glob, is_selected) : Strings{glob};
    if (matched.empty()) outcome.findings.push_back(no_match(glob, context.modules));
    for (const std::string& name : matched) add_once(names, name);
  }

  workers.progress().begin("import");
  Overruling overruling(context, !request.options.gpus.empty());
  for (const ImportResult& result :
       run_imports(python.launcher, names, context.fixes.system, request.import_timeout, workers)) {
    ++outcome.counts.tried;
    if (result.was_imported) overruling.add_success(result);
    if (result.end == End::normal) continue;
    const Explanation explanation = explain_failure(result, context);
    const bool is_unknown = matches_nothing(result, explanation, context.modules);
    outcome.findings.push_back(is_unknown ? no_match(result.module, context.modules)
                                          : failure_finding(result, explanation, request, python, context));
    if (is_unknown) outcome.findings.back().finding.with_note(fmt::format("Python said: {}", last_line_of(result)));
    if (outcome.findings.back().finding.severity != Severity::error) continue;
    ++outcome.counts.failed;
    overruling.add_failure(explanation.involved);
  }
  std::vector<StaticFinding> findings = context.findings;
  overruling.apply(findings);
  extend(outcome.findings, findings);
  return outcome;
}

}  // namespace wheelfix::doctor
