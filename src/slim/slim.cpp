#include "wheelfix/slim/slim.hpp"

#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/slim/spare_files.hpp"
#include "wheelfix/slim/uncalled.hpp"

namespace wheelfix::slim {
namespace {

/// Takes the steps, and keeps account of what each saves.
class Steps {
 public:
  Steps(const tree::Tree& input, const plan::Context& context) : slimmed{plan::Plan(input)}, context_(context) {}

  [[nodiscard]] const tree::Tree& tree() const { return slimmed.plan.result(); }

  void take(const std::string& step, const plan::Revision& revision) {
    take(step, plan::Plan(tree()).revised(revision));
  }

  void take(const std::string& step, plan::Edits edits) {
    const auto [edited, met] = plan::apply_edits(tree(), {edits}, context_);
    // The stubs may have left no GPU code that is ours to prune.
    edits.missing_ok = edits.missing_ok || met[0].archs.empty();
    plan::Revision review;
    plan::require_served(edits, met[0], review.findings);
    take(step, edited.revised(review));
  }

  Slimmed slimmed;

 private:
  void take(const std::string& step, const plan::Plan& next) {
    Saving& saving = slimmed.savings.emplace_back(Saving{step});
    saving.bytes = static_cast<std::int64_t>(next.input().size() - next.result().size());
    for (const plan::Change& change : next.changes()) saving.files.push_back(change.name);
    slimmed.plan = slimmed.plan.followed_by(next);
  }

  const plan::Context& context_;
};

void require_kept_files_exist(const tree::Tree& tree, const plan::Edits& edits, Findings& findings) {
  Strings names;
  for (const tree::FilePtr& file : tree.files()) names.push_back(file->name());
  for (const std::string& glob : edits.keep) {
    if (std::ranges::none_of(names, [&](const std::string& name) { return matches_path(glob, name); }))
      plan::require_match(edits, "--keep", glob, names, findings);
  }
}

}  // namespace

Slimmed plan_slim(const tree::Tree& input, const Options& options, const plan::Context& context) {
  const plan::Edits& edits = options.edits;
  if (input.kind() == tree::Kind::file)
    throw misused("this is an ELF file, and `slim` takes an environment or a wheel");
  if (!input.is_wheel() && !edits.local_version.empty())
    throw misused("this is a directory, and only a wheel has a version to edit");
  if (input.kind() == tree::Kind::directory) plan::require_whole_site(input, edits, context);
  Steps steps(input, context);
  plan::Revision review;
  require_kept_files_exist(input, edits, review.findings);

  // The profile is held against the files as they were installed, so it comes first.
  if (options.profile) {
    Uncalled uncalled = stub_uncalled(steps.tree(), *options.profile, edits, context);
    steps.take("uncalled", uncalled.stubs);
    steps.slimmed.kept = std::move(uncalled.kept);
  }
  if (!edits.stub.empty()) steps.take("stub", edits.only_stubs());
  if (!edits.remove_files.empty()) steps.take("remove-file", edits.only_removals());
  steps.take("unused", remove_unused(steps.tree(), options, context));
  for (const Kind kind : options.drop)
    steps.take(std::string(name_of(kind)), drop_kind(steps.tree(), kind, edits, context));

  // A debug file has the headers of the file that it is split off, so stripping comes last.
  if (edits.changes_device_code()) steps.take("device-code", edits.only_device_code());
  steps.take("strip", edits.only_stripping());

  Slimmed slimmed = std::move(steps.slimmed);
  slimmed.plan = plan::finished(slimmed.plan.revised(review), {edits}, context);
  return slimmed;
}

}  // namespace wheelfix::slim
