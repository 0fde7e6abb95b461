// `edit` and `bundle`: read, plan, write.
#include <chrono>
#include <set>

#include "wheelfix/cli/json.hpp"
#include "wheelfix/cli/session.hpp"
#include "wheelfix/plan/bundle.hpp"
#include "wheelfix/plan/edit.hpp"
#include "wheelfix/plan/write.hpp"

namespace wheelfix::cli {
namespace {

struct Outcome {
  std::string output;
  std::vector<plan::Change> changes{};
  std::vector<plan::Decision> decisions{};
  std::optional<std::uint64_t> written{};  ///< the output's size
};

plan::WriteSettings write_settings(const Options& options) {
  const std::string epoch = environment("SOURCE_DATE_EPOCH");
  const std::optional<std::uint64_t> seconds = parse_number(epoch);
  if (!epoch.empty() && !seconds) throw misused("SOURCE_DATE_EPOCH is `{}`, which is not a number of seconds", epoch);
  return {options.level, seconds ? std::optional(zip::Time::from_epoch(*seconds)) : std::nullopt};
}

Strings printed(const std::string& what, const elf::Linkage& linkage) {
  if (what == "needed") return linkage.needed;
  if (what == "rpath") return {linkage.search_path()};
  if (what == "execstack")
    return {fmt::format("execstack: {}", std::string_view("?-X").at(static_cast<std::size_t>(linkage.stack)))};
  const std::optional<std::string>& value = what == "soname" ? linkage.soname : linkage.interpreter;
  return value ? Strings{*value} : Strings{};
}

class Rewriter {
 public:
  explicit Rewriter(Session& session)
      : session_(session),
        options_(session.options),
        settings_(write_settings(options_)),
        edits_(options_.scoped_edits) {
    edits_.push_back(options_.edits);
  }

  int run(const Strings& inputs, Outcome (Rewriter::*rewrite)(const FilePtr&)) {
    const auto task = [&](const std::string& path) {
      const auto start = std::chrono::steady_clock::now();
      printed_ = Json::object();
      const Outcome outcome = (this->*rewrite)(File::open(path));
      report(path, outcome, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      return 0;
    };
    const int status = session_.for_each(inputs, task, [&](const std::string& path, const Error& error) {
      results_.push_back({{"wheel", path},
                          {"ok", false},
                          {"error", error.what()},
                          {"details", error.details()},
                          {"hint", error.hint()}});
    });
    Notes notes = options_.dry_run ? Notes{} : session_.cache.tidy();
    session_.console.notes("", notes);
    if (options_.json()) print_json(session_.console, {{"version", kJsonVersion}, {"wheels", results_}});
    return status;
  }

  Outcome edit(const FilePtr& file) {
    Outcome outcome{options_.wheel_dir.empty() ? options_.output : options_.wheel_dir + "/" + base_name(file->path())};
    const bool in_place = outcome.output.empty();
    if (in_place) outcome.output = file->path();
    if (is_elf(*file)) return edit_elf(*file, in_place, std::move(outcome));

    resolve::Contents contents = resolve::read_wheel(file, session_.workers);
    for (const resolve::Member& member : contents.members) {
      if (member.facts && options_.edits.selects(member.name())) print(member, member.name() + ": ");
    }
    if (only_prints()) return {};
    const Strings names = start_plan(contents);
    for (const plan::Edits& edits : edits_) plan::edit_wheel(contents, edits, plan::Purpose::edit, session_.context());
    outcome.changes = plan::settle(contents, names);
    const auto retimed = [&](const resolve::Member& it) {
      return settings_.time.value_or(it.item.time) != it.item.time;
    };
    const bool sound = contents.flaws.empty() && contents.record_faults.empty() && !settings_.level &&
                       std::ranges::none_of(contents.members, retimed);
    if (!(in_place && sound && outcome.changes.empty()))
      write(std::move(contents), in_place ? std::optional(file->mode()) : std::nullopt, outcome);
    return outcome;
  }

  Outcome bundle(const FilePtr& file) {
    if (is_elf(*file)) throw misused("this is an ELF file, and `bundle` takes wheels");
    resolve::Contents contents = resolve::read_wheel(file, session_.workers, resolve::Mentions::collect);
    const Strings names = start_plan(contents);
    Outcome outcome;
    if (contents.has_elf() || !options_.allow_pure || !contents.package.foreign_kind().empty()) {
      outcome.decisions = plan::plan_bundle(contents, edits_, options_.bundle, session_.context());
    }
    outcome.output = fmt::format("{}/{}", options_.wheel_dir.empty() ? "wheelhouse" : options_.wheel_dir,
                                 plan::file_name_for(contents.package));
    outcome.changes = plan::settle(contents, names);
    write(std::move(contents), std::nullopt, outcome);
    return outcome;
  }

 private:
  [[nodiscard]] bool only_prints() const {
    return !options_.prints.empty() && !options_.edits.changes_elf() && !options_.edits.changes_wheel();
  }

  void print(const resolve::Member& member, const std::string& prefix) {
    for (const std::string& what : options_.prints) {
      const Strings values = printed(what, member.facts->linkage);
      printed_[member.name()][what] = values;
      for (const std::string& value : options_.json() ? Strings{} : values) session_.console.print(prefix + value);
    }
  }

  Outcome edit_elf(const File& file, bool in_place, Outcome outcome) {
    const resolve::LibraryPtr library = open_elf(file.path());
    if (contains(options_.prints, "interpreter") && !library->linkage().interpreter)
      throw refused("it has no interpreter");
    print(library->member, "");
    if (only_prints()) return {};
    const resolve::Member edited = plan::edit_file(*library, edits_, session_.context());
    const Content& content = edited.item.content;
    if (!content.is_original()) outcome.changes.push_back({"patch", file.path()});
    if (options_.dry_run || (in_place && outcome.changes.empty())) return outcome;
    plan::write_file(edited, claim(outcome.output), file.mode());
    outcome.written = content.size();
    return outcome;
  }

  /// Returns the names of the members as they were read.
  Strings start_plan(const resolve::Contents& contents) {
    session_.workers.progress().begin("plan");
    plan::review_input(contents, session_.notes);
    Strings names;
    for (const resolve::Member& member : contents.members) names.push_back(member.name());
    return names;
  }

  /// The path to write, which is behind any symbolic link. No result may overwrite another of the same run.
  std::string claim(const std::string& output) {
    make_directories(directory_of(output));
    std::string path = real_path(output);
    if (!options_.wheel_dir.empty() || options_.command == Command::bundle) {
      if (!claimed_.insert(output).second)
        throw refused("another input was written to `{}` already", output).with_hint("give each its own `-w`");
    }
    return path;
  }

  void write(resolve::Contents contents, std::optional<std::uint32_t> mode, Outcome& outcome) {
    if (options_.dry_run) return;
    const std::string path = claim(outcome.output);
    outcome.written =
        plan::write_wheel(std::move(contents), path, mode, settings_, session_.cache, session_.workers, session_.notes);
  }

  void report(const std::string& input, const Outcome& outcome, double seconds) {
    Console& console = session_.console;
    Json result{{"wheel", input},
                {"ok", true},
                {"output", or_null(outcome.output)},
                {"written", outcome.written.has_value()},
                {"libraries", Json::array()},
                {"changes", Json::array()},
                {"warnings", Json::array()}};
    if (!printed_.empty()) result["printed"] = printed_;
    for (const Note& note : session_.notes)
      result["warnings"].push_back({{"message", note.warning}, {"hint", note.hint}});
    console.notes(input, session_.notes);
    const auto tell = [&](const std::string& line) {
      options_.dry_run && !options_.json() ? console.print(line) : console.detail(line);
    };
    for (const auto& [library, kind, reason, source, place] : outcome.decisions) {
      result["libraries"].push_back({{"name", library},
                                     {"class", name_of(kind)},
                                     {"reason", reason},
                                     {"source", or_null(source)},
                                     {"place", or_null(place)}});
      tell(fmt::format("{:<13}{}{} ({})", name_of(kind), library, place.empty() ? "" : " -> " + place, reason));
    }
    std::map<std::string, std::size_t> counts;
    for (const auto& [action, member] : outcome.changes) {
      result["changes"].push_back({{"action", action}, {"member", member}});
      tell(fmt::format("{:<13}{}", action, member));
      ++counts[action];
    }
    results_.push_back(result);
    if (outcome.output.empty()) return;
    const std::string changes =
        fmt::format("{} added, {} patched, {} dropped", counts["add"], counts["patch"], counts["drop"]);
    if (outcome.written && options_.command == Command::bundle && !options_.json()) console.print(outcome.output);
    if (outcome.written)
      return console.summary(fmt::format("wrote {} ({}) in {:.1f} s: {}", outcome.output, format_size(*outcome.written),
                                         seconds, changes));
    console.summary(options_.dry_run ? fmt::format("would write {}: {}", outcome.output, changes)
                                     : input + " needs no change");
  }

  Session& session_;
  const Options& options_;
  plan::WriteSettings settings_;
  std::vector<plan::Edits> edits_;
  std::set<std::string> claimed_;
  Json printed_;
  Json results_ = Json::array();
};

}  // namespace

int run_edit(Session& session) { return Rewriter(session).run(session.options.inputs, &Rewriter::edit); }

int run_bundle(Session& session) { return Rewriter(session).run(session.inputs({".", "dist"}), &Rewriter::bundle); }

}  // namespace wheelfix::cli
