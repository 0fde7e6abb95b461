// The `edit` and `slim` commands.
#include "cli/commands.hpp"
#include "cli/outcomes.hpp"
#include "cli/patchelf.hpp"
#include "wheelfix/elf/strip.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/slim/slim.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/write/directory.hpp"

namespace wheelfix::cli {
namespace {

// Both commands read each input, plan the changes and write them, with one transaction per input.

struct Editing {
  plan::EditSteps steps;
  /// Returns the plan for one input. It may also add command-specific results to the outcome.
  std::function<plan::Plan(const tree::Tree&, Outcome&)> plan;
  tree::Bytecode bytecode = tree::Bytecode::skip;
};

class Editor {
 public:
  Editor(Session& session, const Editing& editing)
      : session_(session),
        options_(session.options),
        editing_(editing),
        root_(session.system_libraries.system().root),
        settings_(write_settings(options_)),
        outputs_(options_.inputs, options_) {}

  int run() {
    for (const std::string& input : outputs_.inputs()) outputs_.claim(output_for(input), input);
    return rewrite_each(session_, outputs_.inputs(), [&](const std::string& input) {
      Transaction transaction;
      if (!only_prints()) session_.acquire_lock(in_place() ? root_.on_disk(input) : output_for(input), transaction);
      Outcome outcome = edit(input, transaction);
      transaction.commit();
      return outcome;
    });
  }

 private:
  Outcome edit(const std::string& input, Transaction& transaction) {
    if (root_.is_directory(input)) return edit_directory(input, transaction);
    if (!root_.is_real_root())
      throw input_error("directory `{}` not found under `--root`", input)
          .with_hint("pass the path as it appears inside the image, such as `/opt/venv`");
    const OpenFilePtr file = OpenFile::open(input);
    return tree::is_elf(*file) ? edit_bare_file(file, transaction) : edit_wheel(file, transaction);
  }

  [[nodiscard]] bool in_place() const { return options_.output.empty() && options_.wheel_dir.empty(); }

  [[nodiscard]] std::string output_for(const std::string& input, const std::string& name) const {
    if (!options_.output.empty()) return options_.output;
    return in_place() ? with_base_name(input, name) : options_.wheel_dir + "/" + name;
  }

  /// Returns the output's path as far as it is known before the input is read.
  [[nodiscard]] std::string output_for(const std::string& input) const {
    return output_for(input, plan::output_file_name(base_name(input), editing_.steps));
  }

  [[nodiscard]] bool only_prints() const {
    return !options_.prints.empty() && !options_.edits.changes_elf() && !options_.edits.changes_wheel() && in_place();
  }

  void print(const tree::File& file, const std::string& prefix, Outcome& outcome) const {
    for (const std::string& what : options_.prints) {
      const Strings values = printed_value(what, *file.elf_info());
      outcome.printed[file.name()][what] = values;
      if (options_.json()) continue;
      for (const std::string& value : values) session_.console.print(prefix + value);
    }
  }

  void print_all(const tree::Tree& input, Outcome& outcome) const {
    for (const tree::FilePtr& file : input.elf_files()) {
      if (options_.edits.selects(file->name())) print(*file, file->name() + ": ", outcome);
    }
  }

  plan::Plan make_plan(const tree::Tree& input, std::uint64_t size, Outcome& outcome, Transaction& transaction) {
    session_.workers.progress().begin("plan");
    plan::Plan plan = editing_.plan(input, outcome);
    extend(session_.findings, plan.findings());
    outcome.output =
        output_for(input.path(), base_name(input.is_wheel() ? plan.result().package().path : input.path()));
    outputs_.claim(outcome.output, input.path());
    outcome.describe(plan, size);
    if (!options_.dry_run) write::write_debug_files(plan, session_.workers, transaction);
    return plan;
  }

  void record(const write::Written& written, Outcome& outcome) {
    extend(session_.findings, written.findings);
    outcome.written = written.size;
  }

  Outcome edit_wheel(const OpenFilePtr& file, Transaction& transaction) {
    Outcome outcome;
    const bool removes_needed =
        std::ranges::any_of(editing_.steps, [](const plan::Edits& step) { return !step.remove_needed.empty(); });
    const auto needs_elf_info = [&](const wheel::Package& package) {
      return !options_.prints.empty() || plan::needs_elf_info(package, editing_.steps);
    };
    const tree::PackedTree input = tree::read_wheel(
        file, session_.workers,
        {.trust_record = options_.trusts_record(), .hash_largest = removes_needed, .needs_elf_info = needs_elf_info});
    print_all(input.tree, outcome);
    if (only_prints()) return outcome;
    extend(session_.findings, write::validate_input(input));
    const plan::Plan plan = make_plan(input.tree, file->size(), outcome, transaction);
    const bool renames = in_place() && outcome.output != file->path();
    if (renames && is_file(outcome.output) && !options_.edits.force) {
      throw refusal_error("cannot rename the wheel to `{}`: that file already exists", outcome.output)
          .with_hint({"remove the existing file", "pass `--force` to replace the existing file"});
    }
    const bool is_needed = !in_place() || renames || write::changes_anything(plan, input.packing, settings_);
    if (options_.dry_run || !is_needed) return outcome;
    const std::string path = outputs_.prepare(outcome.output, file->path());
    write::Settings settings = settings_;
    if (renames) settings.renamed = file->path();
    record(write::write_wheel(plan, path, settings, session_.cache, session_.workers, transaction), outcome);
    if (renames && path != destination_of(file->path())) transaction.remove(file->path());
    return outcome;
  }

  Outcome edit_directory(const std::string& path, Transaction& transaction) {
    Outcome outcome;
    transaction.recover_subdirectories();
    const tree::Tree input = tree::read_directory(root_.is_real_root() ? path : root_.absolute(path), root_,
                                                  session_.workers, session_.findings, editing_.bytecode);
    print_all(input, outcome);
    if (only_prints()) return outcome;
    const plan::Plan plan = make_plan(input, input.size(), outcome, transaction);
    if (options_.dry_run) return outcome;
    const write::WrittenDirectory written = write::write_directory(plan, root_, session_.workers, transaction);
    if (!outcome.changes.empty() || written.records != 0) record({plan.result().size(), written.findings}, outcome);
    return outcome;
  }

  Outcome edit_bare_file(const OpenFilePtr& file, Transaction& transaction) {
    Outcome outcome;
    const tree::Tree input = tree::read_bare_file(file);
    const tree::File& bare = *input.files().front();
    if (contains(options_.prints, "interpreter") && !bare.elf_info()->linkage.interpreter)
      throw refusal_error("`{}` has no ELF interpreter", file->path())
          .with_note("shared libraries and static executables usually have no PT_INTERP segment");
    // Fail for a static file, because scripts go on to set an RPATH on every file for which printing succeeds.
    const bool prints_linkage = contains(options_.prints, "rpath") || contains(options_.prints, "needed");
    if (prints_linkage && !bare.elf_info()->dynamic && !elf::is_debug_file(bare.content(), *bare.elf_info()))
      throw refusal_error("`{}` is not dynamically linked", file->path())
          .with_note("a statically linked file has no RPATH or DT_NEEDED entries");
    print(bare, "", outcome);
    if (only_prints()) return outcome;
    const plan::Plan plan = make_plan(input, file->size(), outcome, transaction);
    if (options_.dry_run || (in_place() && outcome.changes.empty())) return outcome;
    outputs_.prepare(outcome.output, file->path());
    record(write::write_bare_file(*plan.result().files().front(), outcome.output, session_.workers, transaction),
           outcome);
    return outcome;
  }

  Session& session_;
  const Options& options_;
  const Editing& editing_;
  const Sysroot& root_;
  write::Settings settings_;
  Outputs outputs_;
};

}  // namespace

int run_edit(Session& session) {
  const plan::EditSteps steps = edit_steps(session.options);
  const auto plan = [&](const tree::Tree& input, Outcome&) { return plan::plan_edit(input, steps, session.context()); };
  return Editor(session, {steps, plan}).run();
}

// `slim` is `edit` with a different planner, which also reports how much each step saves.

namespace {

std::string signed_size(std::int64_t bytes) { return (bytes < 0 ? "-" : "") + format_size(std::abs(bytes)); }

/// Explains a step's name in the table of savings.
std::string_view describe_step(const std::string& step) {
  if (step == "uncalled") return "libraries never called in the profile, replaced with stubs";
  if (step == "unused") return "files known to be unused, removed";
  if (step == "device-code") return "GPU code removed or recompressed";
  if (step == "tests" || step == "headers" || step == "static" || step == "bytecode") return "removed by `--drop`";
  return step == "strip" ? "symbol tables and debug information removed" : "";
}

std::string savings_row(std::string_view saved, std::string_view step, std::string_view files, std::string_view text) {
  std::string row = fmt::format("{:>10}  {:<12}{:>6}  {}", saved, step, files, text);
  row.erase(row.find_last_not_of(' ') + 1);
  return row;
}

std::vector<ReportLine> savings_as_text(const slim::Slimmed& slimmed) {
  const tree::Tree& input = slimmed.plan.input();
  std::vector<ReportLine> lines{{savings_row("Saved", "Step", "Files", "")}};
  std::int64_t saved = 0;
  for (const auto& [step, bytes, files] : slimmed.savings) {
    saved += bytes;
    if (files.empty() && step == "unused") continue;
    lines.push_back({savings_row(signed_size(bytes), step, std::to_string(files.size()), describe_step(step))});
    if (step != "uncalled") continue;
    for (const std::string& name : files)
      lines.push_back(
          {savings_row("", "", "", fmt::format("{:>10}  {}", format_size(input.find(name)->size()), base_name(name)))});
  }
  const std::uint64_t before = slimmed.size_before;
  const double share = static_cast<double>(saved) / static_cast<double>(std::max<std::uint64_t>(before, 1));
  lines.push_back(
      {savings_row(signed_size(saved), "total", "", fmt::format("{:.0f}% of {}", share * 100, format_size(before)))});
  if (!slimmed.other_uncalled.empty())
    lines.push_back(
        {.text = "These libraries were also never called, but `--profile` stubs only GPU libraries. To stub one, pass:",
         .is_prose = true});
  for (const std::string& name : slimmed.other_uncalled)
    lines.push_back(
        {fmt::format("{:>10}  --stub {}", format_size(input.find(name)->size()), shell_word(base_name(name)))});
  return lines;
}

Json savings_as_json(const slim::Slimmed& slimmed) {
  Json steps = Json::array();
  for (const auto& [step, bytes, files] : slimmed.savings)
    steps.push_back({{"step", step}, {"bytes", bytes}, {"files", files}});
  Json others = Json::array();
  for (const std::string& name : slimmed.other_uncalled)
    others.push_back({{"file", name}, {"bytes", slimmed.plan.input().find(name)->size()}});
  return {{"savings", steps}, {"kept", slimmed.kept}, {"other_uncalled", others}};
}

}  // namespace

int run_slim(Session& session) {
  const Options& options = session.options;
  slim::Options slim_options{options.edits, options.drop};
  slim_options.edits.strip = true;
  if (!options.profile.empty()) slim_options.profile = record::read_profile(options.profile);
  const auto plan = [&](const tree::Tree& input, Outcome& outcome) {
    const slim::Slimmed slimmed = slim::plan_slim(input, slim_options, session.context());
    for (const auto& [name, why] : slimmed.kept)
      session.console.detail(fmt::format("kept `{}` although it was never called: {}", name, why));
    outcome.report = savings_as_text(slimmed);
    outcome.more = savings_as_json(slimmed);
    return slimmed.plan;
  };
  const bool drops_bytecode = options.drop.contains(slim::Kind::bytecode);
  return Editor(session, {{slim_options.edits}, plan, drops_bytecode ? tree::Bytecode::list : tree::Bytecode::skip})
      .run();
}

}  // namespace wheelfix::cli
