#include "cli/findings.hpp"

#include <map>
#include <set>

namespace wheelfix::cli {
namespace {

/// Findings that have the same rule, severity and cause.
using FindingGroup = std::vector<const Finding*>;

/// Formats a GitHub Actions workflow command. `%` and line breaks must be escaped, and in the title also `:` and `,`.
std::string annotation(const std::string& title_text, Severity severity, Strings lines, const Hints& hints) {
  const auto data = [](const std::string& text) {
    return replace_all(escape_ci_commands(printable(text)), "%", "%25");
  };
  const std::string title = replace_all(replace_all(data(title_text), ":", "%3A"), ",", "%2C");
  for (const std::string& action : hints.actions) lines.push_back("hint: " + action);
  for (std::string& line : lines) line = data(line);
  return fmt::format("::{} title={}::{}\n", severity == Severity::note ? "notice" : name_of(severity), title,
                     join(lines, "%0A"));
}

std::vector<FindingGroup> group_by_cause(const Findings& findings) {
  std::vector<FindingGroup> groups;
  std::map<std::tuple<Rule, Severity, std::string_view>, std::size_t> group_indexes;
  for (const Finding& finding : findings) {
    const auto [entry, inserted] =
        group_indexes.try_emplace({finding.rule, finding.severity, finding.cause_or_message()}, groups.size());
    if (inserted) groups.emplace_back();
    groups[entry->second].push_back(&finding);
  }
  return groups;
}

std::string count_of(const std::vector<Severity>& severities) {
  const auto count = [&](Severity severity) {
    return pluralize(static_cast<std::size_t>(std::ranges::count(severities, severity)), name_of(severity));
  };
  const std::string notes = contains(severities, Severity::note) ? ", " + count(Severity::note) : "";
  return count(Severity::error) + ", " + count(Severity::warning) + notes;
}

Line first_line_of(const Finding& finding) {
  const bool names_file = finding.file.empty() || has(finding.message, "`" + finding.file + "`");
  return {label_of(finding),
          {names_file ? "" : for_display(finding.file) + ": ", Colour::bold},
          {for_display(finding.message)}};
}

/// Returns a line that lists the group's other libraries and files, or "" if it has only those of its first finding.
std::string describe_other_findings(const FindingGroup& group) {
  std::set<std::string> files;
  Strings libraries;
  for (const Finding* finding : group) {
    if (finding->file != group.front()->file) files.insert(finding->file);
    if (finding->library != group.front()->library) add_once(libraries, finding->library);
  }
  const std::string library_list = format_list(libraries, 8);
  if (files.empty()) return libraries.empty() ? "" : for_display(fmt::format("  also for {}", library_list));
  const std::string count = pluralize(files.size(), "more file");
  const std::string file_list = format_list({files.begin(), files.end()}, 2);
  return for_display(libraries.empty() ? fmt::format("  also in {}: {}", count, file_list)
                                       : fmt::format("  also for {}, and in {}: {}", library_list, count, file_list));
}

/// Unless `show_all` is set, each cause is shown once, and only the first few warnings or notes of a rule are shown.
std::vector<Line> format_findings(Findings findings, bool show_all) {
  constexpr std::size_t kMostWarnings = 3;
  if (!show_all) std::erase_if(findings, [](const Finding& finding) { return finding.is_verbose; });
  const std::vector<FindingGroup> groups = group_by_cause(findings);
  std::vector<Line> lines;
  std::size_t in_run = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Finding& first = *groups[i].front();
    const Finding* next = i + 1 < groups.size() ? groups[i + 1].front() : nullptr;
    const bool run_ends = next == nullptr || next->rule != first.rule || next->severity != first.severity;
    const bool is_limited = !show_all && first.severity != Severity::error && first.rule != Rule::dropped;
    if (++in_run <= kMostWarnings || !is_limited) {
      for (const Finding* finding : show_all ? groups[i] : FindingGroup{&first})
        lines.push_back(first_line_of(*finding));
      if (const std::string rest = describe_other_findings(groups[i]); !show_all && !rest.empty())
        lines.push_back({{rest, Colour::dim}});
      // Consecutive findings that have the same explanation share it.
      const bool is_last = run_ends || (is_limited && in_run == kMostWarnings);
      if (is_last || next->hints != first.hints || next->notes != first.notes) {
        extend(lines, note_lines(first.notes));
        extend(lines, hint_lines(first.hints));
      }
    } else if (run_ends) {
      lines.push_back({{fmt::format("  and {} more; pass `-v` to list them", in_run - kMostWarnings), Colour::dim}});
    }
    if (run_ends) in_run = 0;
  }
  return lines;
}

}  // namespace

check::Options make_check_options(const Options& options) {
  check::Options check_options{.plat = options.bundle.plat,
                               .exclude = options.bundle.exclude,
                               .gpus = gpu::parse_archs(options.gpu_archs),
                               .ignore = options.bundle.ignore,
                               .disable_isa_check = options.bundle.disable_isa_check,
                               .preloaded = options.bundle.preloaded,
                               .driver = options.driver,
                               .contents = options.contents};
  if (!options.max_size.empty()) check_options.max_size = parse_size(options.max_size);
  check::validate(check_options);
  return check_options;
}

bool passes(const Findings& findings, bool strict) {
  const Severity failing = strict ? Severity::warning : Severity::error;
  return std::ranges::none_of(findings, [&](const Finding& finding) { return finding.severity >= failing; });
}

std::string count_findings(const Findings& findings) {
  std::vector<Severity> severities;
  for (const Finding& finding : findings) severities.push_back(finding.severity);
  return count_of(severities);
}

std::string count_causes(const Findings& findings) {
  std::vector<Severity> severities;
  for (const FindingGroup& cause : group_by_cause(findings)) severities.push_back(cause.front()->severity);
  return count_of(severities);
}

void Annotations::add(const std::string& subject, const Findings& findings) {
  for (const Finding& finding : findings) {
    if (options_.quiet && passes({finding}, options_.strict)) continue;
    findings_.push_back(finding);
    subjects_.push_back(base_name(subject));
  }
}

void Annotations::print(Console& console) const {
  constexpr std::size_t kMostShown = 10;
  const auto subjects_of = [&](const FindingGroup& group) {
    Strings names;
    for (const Finding* finding : group)
      add_once(names, subjects_[static_cast<std::size_t>(finding - findings_.data())]);
    return names.size() == 1 ? names[0] : fmt::format("{} and {} more", names[0], names.size() - 1);
  };
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    std::vector<FindingGroup> groups = group_by_cause(findings_);
    std::erase_if(groups, [&](const FindingGroup& cause) { return cause.front()->severity != severity; });
    Strings overflow;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const Finding& first = *groups[i].front();
      const std::string where = fmt::format("{} in {}", name_of(first.rule), subjects_of(groups[i]));
      Strings lines{(first.file.empty() ? "" : first.file + ": ") + check::demangle_names(first.message)};
      if (groups.size() > kMostShown && i + 1 >= kMostShown) {
        overflow.push_back(where + ": " + lines[0]);
        continue;
      }
      if (const std::string rest = describe_other_findings(groups[i]); !rest.empty()) lines.emplace_back(trim(rest));
      for (const std::string& reason : first.notes) lines.push_back("note: " + for_display(reason));
      console.print_raw(annotation("wheelfix " + where, severity, lines, first.hints));
    }
    if (!overflow.empty()) {
      console.print_raw(annotation(fmt::format("wheelfix, {} more", overflow.size()), severity, overflow,
                                   "run with `--format text` to see the hints for these findings"));
    }
  }
}

void print_findings(Console& console, const Options& options, const std::string& subject, Findings findings) {
  if (options.quiet) std::erase_if(findings, [&](const Finding& finding) { return passes({finding}, options.strict); });
  if (options.format == "github") {
    Annotations annotations(options);
    annotations.add(subject, findings);
    annotations.print(console);
  } else if (options.format == "text" && !findings.empty()) {
    console.print({{subject, Colour::bold}});
    for (const Line& line : format_findings(findings, options.verbosity > 0)) console.print_wrapped(line);
  }
}

void print_warnings(Console& console, const Options& options, const std::string& heading, Findings findings) {
  // The steps of an edit report in their own order. The most severe go last, next to the result.
  std::ranges::stable_sort(findings, {},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.rule); });
  const std::vector<Line> lines = format_findings(std::move(findings), options.verbosity > 0);
  if (!lines.empty() && !heading.empty()) console.warn({{heading, Colour::bold}});
  for (const Line& line : lines) console.warn(line);
}

void annotate_failure(Console& console, const std::string& wheel, const Error& error) {
  Strings lines{error.what()};
  for (const std::string& reason : error.notes()) lines.push_back("note: " + for_display(reason));
  console.print_raw(annotation("wheelfix check in " + base_name(wheel), Severity::error, lines, error.hints()));
}

Json findings_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    Json json{{"rule", name_of(finding.rule)}, {"severity", name_of(finding.severity)}, {"file", finding.file},
              {"message", finding.message},    {"hint", finding.hints.text()},          {"subjects", finding.subjects}};
    if (!finding.notes.empty()) json["notes"] = finding.notes;
    if (!finding.symbols.empty()) json["symbols"] = finding.symbols;
    list.push_back(json);
  }
  return list;
}

}  // namespace wheelfix::cli
