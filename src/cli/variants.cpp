// The `variants` command: writes a wheel's variants, the non-variant wheel and the index file in one transaction.
#include "wheelfix/variants/variants.hpp"

#include "cli/commands.hpp"
#include "cli/outcomes.hpp"
#include "wheelfix/plan/apply_edits.hpp"

namespace wheelfix::cli {
namespace {

class VariantWriter {
 public:
  explicit VariantWriter(Session& session)
      : session_(session),
        options_(session.options),
        variant_options_{gpu::parse_archs(options_.gpu_archs), options_.edits.modify_vendor},
        directory_(options_.wheel_dir.empty() ? "wheelhouse" : options_.wheel_dir),
        settings_(write_settings(options_)),
        outputs_(options_.inputs, options_) {}

  int run() {
    return rewrite_each(session_, outputs_.inputs(), [&](const std::string& path) { return make(path); });
  }

 private:
  Outcome make(const std::string& path) {
    const OpenFilePtr file = OpenFile::open(path);
    const tree::PackedTree input = tree::read_wheel(file, session_.workers, {.trust_record = options_.trusts_record()});
    extend(session_.findings, write::validate_input(input));
    plan::require_native(input.tree, {});
    const wheel::FileName name = input.tree.package().claimed_name();
    const std::string index_path = join_path(directory_, wheel::variants_file_name(name));
    const plan::Context context = session_.context();
    const tree::Tree wheel = variants::with_device_files_loaded(input.tree, context);
    // Design the variants before creating the directory, so that a failure leaves nothing behind. Choose their labels
    // after taking the lock, so that no other run can add a label in between.
    std::vector<variants::VariantSpec> specs = variants::design_variants(wheel, variant_options_, context);
    Transaction transaction;
    if (!options_.dry_run) make_directories(directory_);
    session_.acquire_lock(directory_, transaction);
    std::string index = is_file(index_path) ? read_text(index_path) : "";
    for (variants::VariantSpec& spec : specs) {
      with_context(index_path, [&] {
        spec.variant.label = wheel::label_in(index, spec.variant);
        index = wheel::with_variant(index, spec.variant);
      });
    }

    Outcome outcome{.size_before = file->size()};
    outcome.more = {{"index", index_path}, {"variants", Json::array()}};
    for (const variants::VariantSpec& spec : specs) write_variant(wheel, spec, context, outcome, transaction);
    const std::string non_variant = join_path(directory_, name.spelled());
    outcome.more.update({{"output", non_variant}, {"written", !options_.dry_run}});
    outcome.report.insert(outcome.report.end(), {ReportLine{non_variant}, ReportLine{index_path}});
    outputs_.claim(non_variant, path);
    if (options_.dry_run) return outcome;
    if (destination_of(non_variant) != destination_of(path))
      write::write_copy(content_of(file), destination_of(non_variant), transaction, mode_for_copy(content_of(file)));
    // Write the index last, so that it never lists a variant that does not exist.
    write::write_copy(content_of(index), destination_of(index_path), transaction);
    transaction.commit();
    return outcome;
  }

  void write_variant(const tree::Tree& wheel, const variants::VariantSpec& spec, const plan::Context& context,
                     Outcome& outcome, Transaction& transaction) {
    session_.workers.progress().begin("plan");
    const plan::Plan plan = variants::plan_variant(wheel, spec, variant_options_, context);
    for (const Finding& finding : plan.findings()) add_once(session_.findings, finding);
    wheel::FileName name = wheel.package().claimed_name();
    name.variant = spec.variant.label;
    const std::string output = join_path(directory_, name.spelled());
    outputs_.claim(output, wheel.path());
    Json entry{{"label", name.variant},
               {"output", output},
               {"claims", spec.variant.claims()},
               {"size", nullptr},
               {"installed_size", plan.result().size()}};
    std::string sizes =
        fmt::format("installed size {} (was {})", format_size(plan.result().size()), format_size(wheel.size()));
    if (!options_.dry_run) {
      const write::Written written =
          write::write_wheel(plan, destination_of(output), settings_, session_.cache, session_.workers, transaction);
      for (const Finding& finding : written.findings) add_once(session_.findings, finding);
      entry["size"] = written.size;
      sizes =
          fmt::format("wheel size {} (was {}), {}", format_size(written.size), format_size(outcome.size_before), sizes);
    }
    session_.console.summary(fmt::format("variant {}: {}", name.variant, sizes));
    outcome.report.push_back({output});
    outcome.more["variants"].push_back(std::move(entry));
  }

  Session& session_;
  const Options& options_;
  variants::Options variant_options_;
  std::string directory_;
  write::Settings settings_;
  Outputs outputs_;
};

}  // namespace

int run_variants(Session& session) { return VariantWriter(session).run(); }

}  // namespace wheelfix::cli
