// The `bundle` command: reads each wheel, plans the changes and writes the result.
#include "wheelfix/bundle/bundle.hpp"

#include "cli/commands.hpp"
#include "cli/outcomes.hpp"
#include "wheelfix/bundle/retag.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::cli {
namespace {

plan::Plan make_plan(Session& session, const tree::Tree& wheel) {
  const Options& options = session.options;
  const plan::EditSteps steps = edit_steps(options);
  const plan::Context context = session.context();
  bundle::Options bundle_options = options.bundle;
  bundle_options.force = options.edits.force;
  bundle_options.missing_ok = options.edits.missing_ok;
  for (const plan::Edits& step : steps) extend(bundle_options.optional, step.optional);
  if (wheel.has_elf() || !options.allow_pure || !wheel.package().foreign_kind().empty())
    return bundle::plan_bundle(wheel, steps, bundle_options, context);
  // The same command is run on all of a project's wheels, so skip the edits that do not apply to a pure-Python wheel.
  plan::EditSteps pure_steps;
  for (const plan::Edits& step : steps) pure_steps.push_back(step.for_pure_wheel());
  if (plan::apply_edits(wheel, pure_steps, context).plan.result().has_elf())  // the edits add native code
    return bundle::plan_bundle(wheel, steps, bundle_options, context);
  const plan::Plan edited = plan::plan_edit(wheel, pure_steps, context);
  return edited.revised(bundle::retag_pure(edited.result()));
}

Outcome bundle_wheel(Session& session, const std::string& path, const write::Settings& settings, Outputs& outputs) {
  const Options& options = session.options;
  const std::string directory = options.wheel_dir.empty() ? "wheelhouse" : options.wheel_dir;
  Transaction transaction;
  const bool may_replace_input = real_path(directory) == directory_of(real_path(path));
  if (may_replace_input) session.acquire_lock(path, transaction);
  const OpenFilePtr file = OpenFile::open(path);
  if (tree::is_elf(*file))
    throw usage_error("`bundle` requires a wheel, but `{}` is an ELF file", path)
        .with_hint("pass the wheel that contains this file");
  const tree::PackedTree input =
      tree::read_wheel(file, session.workers, {.collect_mentions = true, .trust_record = options.trusts_record()});
  extend(session.findings, write::validate_input(input));

  session.workers.progress().begin("plan");
  const plan::Plan plan = make_plan(session, input.tree);
  extend(session.findings, plan.findings());

  // The output's file name contains the tags, so it is not known until the plan is made.
  Outcome outcome{directory + "/" + write::file_name_for(plan.result().package())};
  outcome.describe(plan, file->size());
  outputs.claim(outcome.output, path);
  if (options.dry_run) return outcome;
  write::write_debug_files(plan, session.workers, transaction);
  const std::string target = outputs.prepare(outcome.output, path);
  const write::Written written =
      write::write_wheel(plan, target, settings, session.cache, session.workers, transaction);
  transaction.commit();
  extend(session.findings, written.findings);
  outcome.written = written.size;
  if (written.size > wheel::kPypiDefaultLimit) {
    session.findings.push_back(warning(
        Rule::size,
        fmt::format("the bundled wheel is {}, over PyPI's default limit of {}", format_size(written.size),
                    format_size(wheel::kPypiDefaultLimit)),
        {fmt::format("to see which options would reduce the size, run `wheelfix show {}`", shell_word(outcome.output)),
         "ask PyPI to raise the project's file size limit"}));
  }
  if (!options.json()) session.console.print(outcome.output);
  // Scripts search auditwheel's log for these words.
  if (options.as_repair) session.console.summary("Fixed-up wheel written to " + real_path(outcome.output));
  return outcome;
}

}  // namespace

int run_bundle(Session& session) {
  check::validate({.ignore = session.options.bundle.ignore});
  const write::Settings settings = write_settings(session.options);
  Outputs outputs(session.inputs({".", "dist"}), session.options);
  return rewrite_each(session, outputs.inputs(),
                      [&](const std::string& path) { return bundle_wheel(session, path, settings, outputs); });
}

}  // namespace wheelfix::cli
