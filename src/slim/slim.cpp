#include "wheelfix/slim/slim.hpp"

#include <array>

#include "slim/protected_files.hpp"
#include "slim/uncalled.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/plan/identity.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/references.hpp"
#include "wheelfix/size/sizes.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::slim {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"bytecode", "tests", "headers", "static"});

}  // namespace

std::string_view name_of(Kind kind) { return kNames.at(static_cast<std::size_t>(kind)); }

Kind kind_named(const std::string& name) {
  const auto* const found = std::ranges::find(kNames, lower(name));
  if (found == kNames.end()) {
    throw usage_error("invalid value `{}` for `--drop`", name)
        .with_hint("use one of " + format_list({kNames.begin(), kNames.end()}));
  }
  return static_cast<Kind>(found - kNames.begin());
}

namespace {

// The steps that remove files. Each ignores the files that the edits do not select.

using resolve::InstalledFile;
using resolve::ReferenceKind;
using Files = std::vector<InstalledFile>;

Files select_files(const std::function<bool(const InstalledFile&)>& predicate,
                   const resolve::Installation& installation, const plan::Edits& edits) {
  Files files;
  for (const resolve::Distribution& distribution : installation.distributions()) {
    for (const tree::FilePtr& file : distribution.files) {
      if (const InstalledFile installed{&distribution, file}; predicate(installed) && edits.selects(installed.name()))
        files.push_back(installed);
    }
  }
  return files;
}

Strings names_of(const Files& files) {
  std::set<std::string> names;
  for (const InstalledFile& file : files) names.insert(file.name());
  return {names.begin(), names.end()};
}

/// Returns the path that is kept or removed together with `file`. That is the whole directory for tests, which import
/// one another and read their data, and otherwise the file itself.
std::string unit_of(const InstalledFile& file) {
  const std::string path = "/" + file.path();
  const std::size_t start = std::min(path.find("/test/"), path.find("/tests/"));
  return start == std::string::npos ? path : path.substr(0, path.find('/', start + 1));
}

/// Returns `files` without those that have a reference which `counts` accepts. Repeats, since a file that is kept may
/// refer to others.
Files without_referenced(Files files, const std::function<bool(const resolve::FileReference&)>& counts,
                         const tree::Tree& tree, const plan::Context& context) {
  while (!files.empty()) {
    const resolve::Installation rest(tree.with({}, names_of(files)));
    std::set<std::string> referenced;
    for (const resolve::FileReference& reference :
         resolve::find_references(files, rest, context.catalogue, context.workers)) {
      if (counts(reference)) referenced.insert(reference.file);
    }
    std::set<std::string> units;
    for (const InstalledFile& file : files) {
      if (referenced.contains(file.name())) units.insert(unit_of(file));
    }
    if (std::erase_if(files, [&](const InstalledFile& file) { return units.contains(unit_of(file)); }) == 0) break;
  }
  return files;
}

bool is_of_kind(const InstalledFile& file, Kind kind, const gpu::Catalogue& catalogue) {
  static const Strings kHeaders{"*.h", "*.hh", "*.hpp", "*.hxx", "*.cuh", "*/include/*.inl", "*/include/*.inc"};
  if (kind == Kind::bytecode) return python::is_bytecode(file.name());
  // The interpreter's own headers and tests belong to no distribution, and are kept.
  if (file.distribution->package == nullptr || !tree::metadata_directory_of(file.name()).empty()) return false;
  const std::string path = file.path();
  if (kind == Kind::tests) return python::is_test(path);
  const auto is_kept_by = [&](const gpu::Compiler& compiler) { return matches_any(compiler.keeps, path); };
  const bool is_match = kind == Kind::headers ? matches_any(kHeaders, path)
                                              : path.ends_with(".a") || matches_any(catalogue.link_only(), path);
  return is_match && std::ranges::none_of(catalogue.compilers(), is_kept_by);
}

Findings describe_losses(Kind kind, const resolve::Installation& installation, const gpu::Catalogue& catalogue) {
  const auto loss = [](const std::string& message) { return note(Rule::dropped, message); };
  if (kind == Kind::bytecode) {
    return {loss("after `--drop bytecode`, Python must compile each module on its first import")
                .with_note("if the directory is read-only, Python compiles the modules on every run")};
  }
  if (kind == Kind::tests) return {loss("after `--drop tests`, the packages' own tests cannot be run")};
  if (kind == Kind::static_libraries)
    return {loss("after `--drop static`, code cannot be linked statically against these packages")};
  Findings findings{loss("after `--drop headers`, code cannot be compiled against these packages, even at run time")};
  for (const gpu::Compiler& compiler : catalogue.compilers()) {
    const auto is_compiler = [&](const resolve::Distribution& distribution) {
      return matches_any(compiler.distributions, distribution.name);
    };
    if (!compiler.loses.empty() && std::ranges::any_of(installation.distributions(), is_compiler))
      findings.push_back(loss("`--drop headers` breaks " + compiler.loses));
  }
  return findings;
}

/// Removes the files that the catalogue lists as unused, unless a file refers to them or the profile shows them loaded.
plan::Revision remove_unused(const tree::Tree& tree, const std::optional<record::Profile>& profile,
                             const plan::Edits& edits, const plan::Context& context) {
  const resolve::Installation installation(tree);
  const auto is_unused = [&](const InstalledFile& file) {
    const std::string path = file.path();
    return matches_any(context.catalogue.unused(), path) && !(profile && profile->libraries.contains(path));
  };
  const Files files = select_files(is_unused, installation, edits);
  return {.dropped =
              names_of(without_referenced(files, [](const resolve::FileReference&) { return true; }, tree, context))};
}

/// Removes the files of one kind, except those that an import needs. The findings say what stops working.
plan::Revision drop_kind(const tree::Tree& tree, Kind kind, const plan::Edits& edits, const plan::Context& context) {
  const resolve::Installation installation(tree);
  Files files = select_files([&](const InstalledFile& file) { return is_of_kind(file, kind, context.catalogue); },
                             installation, edits);
  // `django.test` is part of Django, and `numpy.testing` imports from NumPy's tests.
  const auto is_required = [](const resolve::FileReference& reference) {
    return reference.how <= ReferenceKind::opened;
  };
  if (kind == Kind::tests) files = without_referenced(files, is_required, tree, context);
  // A package may parse its own header at run time, as wgpu does for cffi.
  const auto is_read = [](const resolve::FileReference& reference) {
    return reference.how == ReferenceKind::read || reference.how == ReferenceKind::python_string;
  };
  if (kind == Kind::headers || kind == Kind::static_libraries)
    files = without_referenced(files, is_read, tree, context);
  if (files.empty()) return {};
  return {.dropped = names_of(files), .findings = describe_losses(kind, installation, context.catalogue)};
}

/// Runs the steps, and records how much each saves.
class Steps {
 public:
  Steps(const tree::Tree& input, const plan::Context& context)
      : slimmed{plan::Plan(input)},
        context_(context),
        counted_(input.is_on_disk() ? size::without_duplicate_hard_links(input, context.system_libraries.system().root)
                                    : input) {
    slimmed.size_before = counted_.size();
  }

  [[nodiscard]] const tree::Tree& tree() const { return slimmed.plan.result(); }

  void run(const std::string& step, const plan::Revision& revision) { run(step, plan::Plan(tree()).revised(revision)); }

  void run(const std::string& step, plan::Edits edits) {
    const auto [edited, matched] = plan::apply_edits(tree(), {edits}, context_);
    // Stubbing may have left no GPU code to prune.
    edits.missing_ok = edits.missing_ok || matched[0].archs.empty();
    plan::Revision review;
    plan::require_gpu_code(edits, matched[0], review.findings);
    run(step, edited.revised(review));
  }

  Slimmed slimmed;

 private:
  void run(const std::string& step, const plan::Plan& next) {
    StepSaving& saving = slimmed.savings.emplace_back(StepSaving{step});
    const auto size_in = [](const tree::Tree& tree, const std::string& name) {
      const tree::FilePtr file = tree.find(name);
      return static_cast<std::int64_t>(file ? file->size() : 0);
    };
    for (const plan::Change& change : next.changes()) {
      saving.files.push_back(change.name);
      if (counted_.find(change.name))
        saving.bytes += size_in(next.input(), change.name) - size_in(next.result(), change.name);
    }
    slimmed.plan = slimmed.plan.followed_by(next);
  }

  const plan::Context& context_;
  tree::Tree counted_;  ///< the input, with one name for each hard-linked file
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
  plan::Edits edits = options.edits;
  if (input.kind() == tree::Kind::file) {
    throw usage_error("cannot slim a single ELF file")
        .with_hint({"pass an environment or a wheel", "to strip one file, run `wheelfix --strip FILE`"});
  }
  if (!input.is_wheel() && edits.changes_package())
    throw usage_error("cannot edit the version of a directory").with_hint("use `--local-version` only on a wheel");
  if (input.kind() == tree::Kind::directory) plan::require_whole_site(input, edits, context);
  Steps steps(input, context);
  plan::Revision review;
  require_kept_files_exist(input, edits, review.findings);

  ProtectedFiles protected_files = find_protected_files(input, context);
  extend(review.findings, protected_files.findings);
  edits.protected_files = std::make_shared<std::set<std::string>>(std::move(protected_files.names));

  // The profile is compared with the files as they were installed, so it comes first.
  if (options.profile) {
    Uncalled uncalled = stub_uncalled(steps.tree(), *options.profile, edits, context);
    steps.run("uncalled", uncalled.stubs);
    steps.slimmed.kept = std::move(uncalled.kept);
    steps.slimmed.other_uncalled = std::move(uncalled.others);
  }
  // The user names the files for these two steps, so they apply to protected files too.
  if (!edits.stub.empty()) steps.run("stub", options.edits.only_stubs());
  if (!edits.remove_files.empty()) steps.run("remove-file", options.edits.only_removals());
  steps.run("unused", remove_unused(steps.tree(), options.profile, edits, context));
  const auto dropped = std::make_shared<std::set<std::string>>();
  for (const Kind kind : options.drop) {
    const plan::Revision revision = drop_kind(steps.tree(), kind, edits, context);
    dropped->insert(revision.dropped.begin(), revision.dropped.end());
    steps.run(std::string(name_of(kind)), revision);
  }

  // A debug file copies the headers of its original, so stripping comes last.
  if (edits.changes_device_code()) steps.run("device-code", edits.only_device_code());
  if (steps.tree().has_elf() || (options.drop.empty() && edits.remove_files.empty())) {
    plan::Edits stripping = edits.only_stripping();
    stripping.is_default_strip = !edits.changes_device_code();
    steps.run("strip", stripping);
  }

  Slimmed slimmed = std::move(steps.slimmed);
  plan::Edits requested = options.edits;
  requested.dropped_files = dropped;
  const plan::Plan finished = plan::finish_plan(slimmed.plan.revised(review), {requested}, context);
  slimmed.plan = plan::finish_identity(plan::Plan(input), finished, {requested}, context);
  return slimmed;
}

}  // namespace wheelfix::slim
