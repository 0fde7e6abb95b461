#include "cli/outcomes.hpp"

#include <chrono>

#include "cli/findings.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"

namespace wheelfix::cli {

Outputs::Outputs(const Strings& inputs, const Options& options) {
  for (const std::string& input : inputs) {
    if (read_.emplace(destination_of(input), input).second) inputs_.push_back(input);
  }
  Strings merged;
  for (const plan::Edits& step : edit_steps(options)) extend(merged, step.package.merge);
  for (const Strings& paths :
       {merged, options.bundle.from, options.bundle.link, options.with, options.catalogues, {options.config}}) {
    for (const std::string& path : paths) {
      if (is_file(path)) read_.emplace(destination_of(path), path);
    }
  }
}

void Outputs::claim(const std::string& output, const std::string& input) {
  const std::string path = destination_of(output);
  if (const auto other = read_.find(path); other != read_.end() && other->second != input) {
    throw refusal_error("the output for `{}` would overwrite another input, `{}`", input, other->second)
        .with_hint("pass `-w` with a directory that contains none of the inputs");
  }
  const std::string& first = claimed_.emplace(path, input).first->second;
  if (first != input)
    throw refusal_error("`{}` and `{}` would both be written to `{}`", first, input, output)
        .with_hint("run the command once for each input, with a different `-w` directory");
}

std::string Outputs::prepare(const std::string& output, const std::string& input) {
  claim(output, input);
  make_directories(directory_of(output));
  return destination_of(output);
}

namespace {

Json to_json(const std::string& input, const Outcome& outcome, const Findings& findings) {
  Json result{{"wheel", input},
              {"ok", true},
              {"output", or_null(outcome.output)},
              {"written", outcome.written.has_value()},
              {"size_before", outcome.size_before},
              {"size", outcome.written ? Json(*outcome.written) : Json()},
              {"dropped_architectures", outcome.dropped_archs},
              {"libraries", Json::array()},
              {"changes", Json::array()},
              {"warnings", findings_json(findings)}};
  if (!outcome.printed.empty()) result["printed"] = outcome.printed;
  result.update(outcome.more);
  for (const plan::Decision& decision : outcome.decisions) {
    result["libraries"].push_back({{"name", decision.library},
                                   {"class", name_of(decision.kind)},
                                   {"reason", decision.reason},
                                   {"source", or_null(decision.source)},
                                   {"place", or_null(decision.place)}});
  }
  for (const plan::Change& change : outcome.changes)
    result["changes"].push_back({{"action", name_of(change.action)}, {"member", change.name}});
  return result;
}

/// Lists the decisions and changes: on standard output in a dry run, and otherwise only with `-v`.
void list_changes(Session& session, const Outcome& outcome) {
  const bool are_result = session.options.dry_run && !session.options.json() && outcome.report.empty();
  const auto print_line = [&](const std::string& line) {
    are_result ? session.console.print(line) : session.console.detail(line);
  };
  for (const plan::Decision& decision : outcome.decisions) {
    const std::string place = decision.place.empty() ? "" : " -> " + decision.place;
    print_line(fmt::format("{:<13}{}{} ({})", name_of(decision.kind), decision.library, place, decision.reason));
  }
  for (const plan::Change& change : outcome.changes) {
    print_line(fmt::format("{:<13}{}", name_of(change.action), change.name));
    Strings transforms;
    for (const plan::Transform transform : change.transforms) transforms.emplace_back(name_of(transform));
    const std::string source = change.source.empty() ? "" : " from " + change.source;
    if (!transforms.empty()) session.console.detail(fmt::format("{:<15}{}{}", "", join(transforms, ", "), source));
  }
}

/// Returns a count such as "2 files added, 1 moved". The plan has a moved file twice: as removed, and as added under
/// its new name.
std::string count_changes(const std::vector<plan::Change>& changes) {
  using Action = plan::Change::Action;
  std::set<std::string> removed;
  for (const plan::Change& change : changes) {
    if (change.action == Action::drop) removed.insert(change.name);
  }
  std::size_t moved = 0;
  std::size_t added = 0;
  std::size_t edited = 0;
  for (const plan::Change& change : changes) {
    if (change.action == Action::add) ++(removed.erase(change.source) != 0 ? moved : added);
    if (change.action == Action::patch) ++edited;
  }
  Strings parts;
  for (const auto& [count, verb] :
       {std::pair{added, "added"}, {edited, "edited"}, {moved, "moved"}, {removed.size(), "removed"}}) {
    if (count != 0)
      parts.push_back(fmt::format("{} {}", parts.empty() ? pluralize(count, "file") : std::to_string(count), verb));
  }
  return parts.empty() ? "only the packaging changed" : join(parts, ", ");
}

std::string summary_of(const std::string& input, const Outcome& outcome, bool dry_run, double seconds) {
  const std::string changes = count_changes(outcome.changes);
  if (outcome.written) {
    return fmt::format("wrote {} ({}, was {}) in {:.1f} s: {}", outcome.output, format_size(*outcome.written),
                       format_size(outcome.size_before), seconds, changes);
  }
  if (dry_run && outcome.changes.empty() && !outcome.output.ends_with(".whl"))
    return fmt::format("would edit no files in {}", input);
  return dry_run ? fmt::format("would write {}: {}", outcome.output, changes)
                 : fmt::format("{} needs no changes", input);
}

void print_report_lines(Console& console, const std::vector<ReportLine>& lines) {
  for (const auto& [text, is_prose] : lines) is_prose ? console.print_wrapped({{text}}) : console.print(text);
}

void summarise_slimming(Console& console, const Outcome& outcome) {
  const bool already_reported = outcome.written == outcome.installed;
  if (outcome.installed < outcome.installed_before &&
      format_size(outcome.installed) != format_size(outcome.installed_before) && !already_reported) {
    console.summary(fmt::format("  installed size: {}, was {}", format_size(outcome.installed),
                                format_size(outcome.installed_before)));
  }
  if (!outcome.dropped_archs.empty())
    console.summary("  GPU architectures removed: " + join(outcome.dropped_archs, ", "));
  if (outcome.debug_files != 0)
    console.summary(fmt::format("  debug information: {}", pluralize(outcome.debug_files, "separate file")));
}

}  // namespace

void Outcome::describe(const plan::Plan& plan, std::uint64_t size) {
  changes = plan.changes();
  decisions = plan.decisions();
  dropped_archs = gpu::names_of({plan.slimming_outputs().archs.begin(), plan.slimming_outputs().archs.end()});
  debug_files = plan.slimming_outputs().debug_files.size();
  size_before = size;
  installed_before = plan.input().size();
  installed = plan.result().size();
}

write::Settings write_settings(const Options& options) {
  const std::string epoch = environment("SOURCE_DATE_EPOCH");
  const std::optional<std::uint64_t> seconds = parse_number(epoch);
  if (!epoch.empty() && !seconds)
    throw usage_error("invalid SOURCE_DATE_EPOCH `{}`", epoch)
        .with_hint("set the variable to a Unix timestamp in seconds, such as the output of `date +%s`");
  return {options.level, seconds ? std::optional(zip::Time::from_epoch(*seconds)) : std::nullopt};
}

plan::EditSteps edit_steps(const Options& options) {
  plan::EditSteps steps = options.scoped_edits;
  steps.push_back(options.edits);
  return steps;
}

int rewrite_each(Session& session, const Strings& inputs, const std::function<Outcome(const std::string&)>& rewrite) {
  const Options& options = session.options;
  Json results = Json::array();
  const auto task = [&](const std::string& input) {
    const auto start = std::chrono::steady_clock::now();
    const Outcome outcome = rewrite(input);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (options.json()) results.push_back(to_json(input, outcome, session.findings));
    session.print_warnings(input);
    list_changes(session, outcome);
    if (!options.json()) print_report_lines(session.console, outcome.report);
    if (!outcome.output.empty()) session.console.summary(summary_of(input, outcome, options.dry_run, took.count()));
    summarise_slimming(session.console, outcome);
    return 0;
  };
  const auto failed = [&](const std::string& input, const Error& error) {
    results.push_back({{"wheel", input},
                       {"ok", false},
                       {"error", error.what()},
                       {"details", error.notes()},
                       {"hint", error.hints().text()},
                       {"findings", findings_json(error.findings())}});
  };
  const int status = session.for_each(inputs, task, failed);
  if (!options.dry_run) print_warnings(session.console, options, "", session.cache.evict());
  if (options.json()) print_json(session.console, {{"version", kJsonVersion}, {"wheels", results}});
  return status;
}

}  // namespace wheelfix::cli
