#include "wheelfix/cli/findings.hpp"

#include <map>
#include <set>

namespace wheelfix::cli {
namespace {

/// The findings of one rule, severity and cause.
using Group = std::vector<const Finding*>;

/// A workflow command of GitHub Actions, in which `%` and line breaks have a meaning, and in properties `:` and `,`.
std::string annotation(const std::string& title_text, Severity severity, const std::string& message,
                       const std::string& hint) {
  const auto data = [](const std::string& text) { return replace_all(without_commands(printable(text)), "%", "%25"); };
  const std::string title = replace_all(replace_all(data(title_text), ":", "%3A"), ",", "%2C");
  return fmt::format("::{} title={}::{}%0Ahint: {}\n", severity == Severity::note ? "notice" : name_of(severity), title,
                     data(message), data(hint));
}

std::vector<Group> by_cause(const Findings& findings) {
  std::vector<Group> groups;
  std::map<std::tuple<Rule, Severity, std::string_view>, std::size_t> places;
  for (const Finding& it : findings) {
    const auto [place, fresh] = places.try_emplace({it.rule, it.severity, it.cause_or_message()}, groups.size());
    if (fresh) groups.emplace_back();
    groups[place->second].push_back(&it);
  }
  return groups;
}

void print_finding(Console& console, const Finding& finding) {
  console.print({label_of(finding),
                 {finding.file.empty() ? "" : finding.file + ": ", Colour::bold},
                 {check::for_people(finding.message)}});
}

/// What the rest of a group adds to its first finding.
std::string the_rest(const Group& group) {
  std::set<std::string> files;
  Strings libraries;
  for (const Finding* it : group) {
    if (it->file != group.front()->file) files.insert(it->file);
    if (it->library != group.front()->library) add_once(libraries, it->library);
  }
  Strings parts;
  if (!libraries.empty()) parts.push_back("for " + listed(libraries, 8));
  if (!files.empty())
    parts.push_back(
        fmt::format("in {}: {}", counted(files.size(), "more file"), listed({files.begin(), files.end()}, 2)));
  return parts.empty() ? "" : "  likewise " + join(parts, ", and ");
}

/// One cause is told once, and of a rule's warnings only the first few, unless `all` are asked for.
void print_text(Console& console, const Findings& findings, bool all) {
  constexpr std::size_t kMostWarnings = 3;
  const std::vector<Group> groups = by_cause(findings);
  std::size_t in_run = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Finding& first = *groups[i].front();
    const Finding* next = i + 1 < groups.size() ? groups[i + 1].front() : nullptr;
    const bool run_ends = next == nullptr || next->rule != first.rule || next->severity != first.severity;
    const bool limited = !all && first.severity != Severity::error;
    if (++in_run <= kMostWarnings || !limited) {
      for (const Finding* it : all ? groups[i] : Group{&first}) print_finding(console, *it);
      if (const std::string rest = the_rest(groups[i]); !all && !rest.empty()) console.print({{rest, Colour::dim}});
      if (run_ends || next->hint != first.hint || (limited && in_run == kMostWarnings))
        console.print({{"  hint: ", Colour::cyan}, {first.hint}});
    } else if (run_ends) {
      console.print({{fmt::format("  and {} more; `-v` lists them", in_run - kMostWarnings), Colour::dim}});
    }
    if (run_ends) in_run = 0;
  }
}

}  // namespace

check::Options gate_options(const Options& options) {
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
  const auto count = [&](Severity severity) {
    return counted(static_cast<std::size_t>(std::ranges::count(findings, severity, &Finding::severity)),
                   name_of(severity));
  };
  const bool has_notes = std::ranges::count(findings, Severity::note, &Finding::severity) != 0;
  return count(Severity::error) + ", " + count(Severity::warning) + (has_notes ? ", " + count(Severity::note) : "");
}

void print_findings(Console& console, const Options& options, const std::string& subject, Findings findings) {
  if (options.quiet) std::erase_if(findings, [&](const Finding& it) { return passes({it}, options.strict); });
  if (options.format == "github") {
    for (const Finding& it : findings) {
      const std::string title = fmt::format("wheelfix {} in {}", name_of(it.rule), base_name(subject));
      const std::string message = (it.file.empty() ? "" : it.file + ": ") + check::for_people(it.message);
      console.print_raw(annotation(title, it.severity, message, it.hint));
    }
  } else if (options.format == "text" && !findings.empty()) {
    console.print({{subject, Colour::bold}});
    print_text(console, findings, options.verbosity > 0);
  }
}

void annotate_failure(Console& console, const std::string& wheel, const Error& error) {
  console.print_raw(annotation("wheelfix check in " + base_name(wheel), Severity::error, error.what(), error.hint()));
}

Json to_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& it : findings) {
    Json json{{"rule", name_of(it.rule)}, {"severity", name_of(it.severity)},
              {"file", it.file},          {"message", it.message},
              {"hint", it.hint},          {"subjects", it.subjects}};
    if (!it.symbols.empty()) json["symbols"] = it.symbols;
    list.push_back(json);
  }
  return list;
}

}  // namespace wheelfix::cli
