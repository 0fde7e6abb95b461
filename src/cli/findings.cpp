#include "cli/findings.hpp"

#include <map>
#include <set>

namespace wheelfix::cli {
namespace {

/// The findings of one rule, severity and cause.
using SameCause = std::vector<const Finding*>;

/// A workflow command of GitHub Actions, in which `%` and line breaks have a meaning, and in properties `:` and `,`.
std::string annotation(const std::string& title_text, Severity severity, Strings lines, const std::string& hint) {
  const auto data = [](const std::string& text) { return replace_all(without_commands(printable(text)), "%", "%25"); };
  const std::string title = replace_all(replace_all(data(title_text), ":", "%3A"), ",", "%2C");
  for (std::string& line : lines) line = data(line);
  return fmt::format("::{} title={}::{}%0Ahint: {}\n", severity == Severity::note ? "notice" : name_of(severity), title,
                     join(lines, "%0A"), data(hint));
}

std::vector<SameCause> by_cause(const Findings& findings) {
  std::vector<SameCause> groups;
  std::map<std::tuple<Rule, Severity, std::string_view>, std::size_t> places;
  for (const Finding& it : findings) {
    const auto [place, inserted] = places.try_emplace({it.rule, it.severity, it.cause_or_message()}, groups.size());
    if (inserted) groups.emplace_back();
    groups[place->second].push_back(&it);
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

void print_finding(Console& console, const Finding& finding) {
  console.print({label_of(finding),
                 {finding.file.empty() ? "" : finding.file + ": ", Colour::bold},
                 {check::demangle_names(finding.message)}});
}

/// What the rest of a group adds to its first finding.
std::string the_rest(const SameCause& group) {
  std::set<std::string> files;
  Strings libraries;
  for (const Finding* it : group) {
    if (it->file != group.front()->file) files.insert(it->file);
    if (it->library != group.front()->library) add_once(libraries, it->library);
  }
  Strings parts;
  if (!libraries.empty()) parts.push_back("for " + format_list(libraries, 8));
  if (!files.empty())
    parts.push_back(
        fmt::format("in {}: {}", pluralize(files.size(), "more file"), format_list({files.begin(), files.end()}, 2)));
  return parts.empty() ? "" : "  likewise " + join(parts, ", and ");
}

/// One cause is told once, and of a rule's warnings only the first few, unless `all` are asked for.
void print_text(Console& console, const Findings& findings, bool all) {
  constexpr std::size_t kMostWarnings = 3;
  const std::vector<SameCause> groups = by_cause(findings);
  std::size_t in_run = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Finding& first = *groups[i].front();
    const Finding* next = i + 1 < groups.size() ? groups[i + 1].front() : nullptr;
    const bool run_ends = next == nullptr || next->rule != first.rule || next->severity != first.severity;
    const bool limited = !all && first.severity != Severity::error;
    if (++in_run <= kMostWarnings || !limited) {
      for (const Finding* it : all ? groups[i] : SameCause{&first}) print_finding(console, *it);
      if (const std::string rest = the_rest(groups[i]); !all && !rest.empty()) console.print({{rest, Colour::dim}});
      for (const std::string& note : first.notes) console.print({{"  note: ", Colour::dim}, {note}});
      if (run_ends || next->hint != first.hint || (limited && in_run == kMostWarnings))
        console.print({{"  hint: ", Colour::cyan}, {first.hint}});
    } else if (run_ends) {
      console.print({{fmt::format("  and {} more; `-v` lists them", in_run - kMostWarnings), Colour::dim}});
    }
    if (run_ends) in_run = 0;
  }
}

}  // namespace

check::Options check_options(const Options& options) {
  check::Options gate{.plat = options.bundle.plat,
                      .exclude = options.bundle.exclude,
                      .gpus = gpu::parse_archs(options.gpu_archs),
                      .ignore = options.bundle.ignore,
                      .disable_isa_check = options.bundle.disable_isa_check,
                      .preloaded = options.bundle.preloaded,
                      .driver = options.driver};
  if (!options.max_size.empty()) gate.max_size = parse_size(options.max_size);
  check::validate(gate);
  return gate;
}

bool passes(const Findings& findings, bool strict) {
  const Severity failing = strict ? Severity::warning : Severity::error;
  return std::ranges::none_of(findings, [&](const Finding& it) { return it.severity >= failing; });
}

std::string count_findings(const Findings& findings) {
  std::vector<Severity> severities;
  for (const Finding& it : findings) severities.push_back(it.severity);
  return count_of(severities);
}

std::string count_causes(const Findings& findings) {
  std::vector<Severity> severities;
  for (const SameCause& it : by_cause(findings)) severities.push_back(it.front()->severity);
  return count_of(severities);
}

void Annotations::add(const std::string& subject, const Findings& findings) {
  for (const Finding& it : findings) {
    if (options_.quiet && passes({it}, options_.strict)) continue;
    findings_.push_back(it);
    subjects_.push_back(base_name(subject));
  }
}

void Annotations::print(Console& console) const {
  constexpr std::size_t kMostShown = 10;
  const auto subjects_of = [&](const SameCause& group) {
    Strings names;
    for (const Finding* it : group) add_once(names, subjects_[static_cast<std::size_t>(it - findings_.data())]);
    return names.size() == 1 ? names[0] : fmt::format("{} and {} more", names[0], names.size() - 1);
  };
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    std::vector<SameCause> groups = by_cause(findings_);
    std::erase_if(groups, [&](const SameCause& it) { return it.front()->severity != severity; });
    Strings left;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const Finding& first = *groups[i].front();
      const std::string where = fmt::format("{} in {}", name_of(first.rule), subjects_of(groups[i]));
      Strings lines{(first.file.empty() ? "" : first.file + ": ") + check::demangle_names(first.message)};
      if (groups.size() > kMostShown && i + 1 >= kMostShown) {
        left.push_back(where + ": " + lines[0]);
        continue;
      }
      if (const std::string rest = the_rest(groups[i]); !rest.empty()) lines.emplace_back(trim(rest));
      console.print_raw(annotation("wheelfix " + where, severity, lines, first.hint));
    }
    if (!left.empty()) {
      console.print_raw(annotation(fmt::format("wheelfix, {} more", left.size()), severity, left,
                                   "`--format text` gives the remedy for each"));
    }
  }
}

void print_findings(Console& console, const Options& options, const std::string& subject, Findings findings) {
  if (options.quiet) std::erase_if(findings, [&](const Finding& it) { return passes({it}, options.strict); });
  if (options.format == "github") {
    Annotations annotations(options);
    annotations.add(subject, findings);
    annotations.print(console);
  } else if (options.format == "text" && !findings.empty()) {
    console.print({{subject, Colour::bold}});
    print_text(console, findings, options.verbosity > 0);
  }
}

void annotate_failure(Console& console, const std::string& wheel, const Error& error) {
  console.print_raw(annotation("wheelfix check in " + base_name(wheel), Severity::error, {error.what()}, error.hint()));
}

Json findings_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& it : findings) {
    Json json{{"rule", name_of(it.rule)}, {"severity", name_of(it.severity)},
              {"file", it.file},          {"message", it.message},
              {"hint", it.hint},          {"subjects", it.subjects}};
    if (!it.notes.empty()) json["notes"] = it.notes;
    if (!it.symbols.empty()) json["symbols"] = it.symbols;
    list.push_back(json);
  }
  return list;
}

}  // namespace wheelfix::cli
