// The `variants` command: writes a wheel's variants, the non-variant wheel and the index file in one transaction.
#include "wheelfix/variants/variants.hpp"

#include "cli/commands.hpp"
#include "cli/outcomes.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/plan/apply_edits.hpp"

namespace wheelfix::cli {
namespace {

/// The variants of one version of a distribution that a directory already has.
struct ExistingVariants {
  ExistingVariants(const std::string& directory, const wheel::FileName& wheel) {
    for (const std::string& file : list_directory(directory)) {
      const std::optional<wheel::FileName> name = wheel::FileName::parse(file);
      if (!name || name->variant.empty() || wheel::variants_file_name(*name) != wheel::variants_file_name(wheel))
        continue;
      const bool has_same_tags = name->tags() == wheel.tags();
      if (has_same_tags && name->build == wheel.build) {
        of_wheel.emplace(file, name->variant);
        continue;
      }
      other_labels.insert(name->variant);
      if (has_same_tags) of_other_builds.push_back(file);
    }
  }

  std::map<std::string, std::string> of_wheel;  ///< maps the file name of each of the wheel's own variants to its label
  std::set<std::string> other_labels;           ///< the labels that the release's other wheels use
  Strings of_other_builds;                      ///< the file names that have the wheel's tags, but another build tag
};

/// Returns true if `copy` shows that the variants next to it were made from the same build as `wheel`. If the two are
/// one file, it may have been rebuilt in place.
bool is_earlier_copy(const std::string& copy, const OpenFilePtr& wheel) {
  if (!is_file(copy) || destination_of(copy) == destination_of(wheel->path())) return false;
  const Content content = content_at(copy);
  return content.size() == wheel->size() && hash_of(content) == hash_of(content_of(wheel));
}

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
    const std::string non_variant = join_path(directory_, name.spelled());
    ExistingVariants existing(directory_, name);
    std::map<std::string, std::string> stale = std::move(existing.of_wheel);
    if (!stale.empty() && is_earlier_copy(non_variant, file)) stale.clear();
    with_context(index_path, [&] {
      for (const auto& [stale_file, label] : stale) {
        if (!index.empty() && !existing.other_labels.contains(label)) index = wheel::without_variant(index, label);
      }
      for (variants::VariantSpec& spec : specs) {
        spec.variant.label = wheel::label_in(index, spec.variant);
        index = wheel::with_variant(index, spec.variant);
        stale.erase(file_name_of(name, spec));
      }
    });

    Outcome outcome{.size_before = file->size()};
    outcome.more = {
        {"index", index_path}, {"variants", Json::array()}, {"removed", remove_stale(stale, path, transaction)}};
    warn_other_builds(existing.of_other_builds);
    for (const variants::VariantSpec& spec : specs) write_variant(wheel, spec, context, outcome, transaction);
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

  static std::string file_name_of(wheel::FileName name, const variants::VariantSpec& spec) {
    name.variant = spec.variant.label;
    return name.spelled();
  }

  /// Stages the removal of an earlier build's variants, which installers would prefer to the new non-variant wheel.
  /// Returns their paths.
  Strings remove_stale(const std::map<std::string, std::string>& stale, const std::string& input,
                       Transaction& transaction) {
    Strings paths;
    Strings labels;
    for (const auto& [file, label] : stale) {
      paths.push_back(join_path(directory_, file));
      labels.push_back(label);
      outputs_.claim(paths.back(), input);
      transaction.remove(join_path(real_path(directory_), file));
    }
    if (stale.empty()) return paths;
    session_.findings.push_back(
        warning(
            Rule::variant,
            options_.dry_run
                ? fmt::format("would remove the variants of an earlier build: {}", format_list(labels, labels.size()))
                : fmt::format("removed the variants of an earlier build: {}", format_list(labels, labels.size())),
            "if those variants were published, remove them from the index too")
            .with_note("installers would select them instead of the new build")
            .about(labels));
    return paths;
  }

  void warn_other_builds(const Strings& files) {
    if (files.empty()) return;
    session_.findings.push_back(
        warning(Rule::variant,
                fmt::format("`{}` also has variants with another build tag: {}", directory_, format_list(files, 2)),
                "remove the variants of the older build")
            .with_note("installers may select those instead of this build")
            .about(files));
  }

  void write_variant(const tree::Tree& wheel, const variants::VariantSpec& spec, const plan::Context& context,
                     Outcome& outcome, Transaction& transaction) {
    session_.workers.progress().begin("plan");
    const plan::Plan plan = variants::plan_variant(wheel, spec, variant_options_, context);
    for (const Finding& finding : plan.findings()) add_once(session_.findings, finding);
    const std::string output = join_path(directory_, file_name_of(wheel.package().claimed_name(), spec));
    outputs_.claim(output, wheel.path());
    Json entry{{"label", spec.variant.label},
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
    session_.console.summary(fmt::format("variant {}: {}", spec.variant.label, sizes));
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
