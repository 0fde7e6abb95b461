// The steps of `bundle`, in order. Each reads the plan so far and returns a value, and the comment before it states
// what is true once it has run. Nothing is written or copied here: a plan only describes the output.
#include "wheelfix/bundle/bundle.hpp"

#include <set>

#include "bundle/external_wheels.hpp"
#include "bundle/placement.hpp"
#include "bundle/python_loader.hpp"
#include "bundle/relink.hpp"
#include "bundle/requirements.hpp"
#include "bundle/warnings.hpp"
#include "wheelfix/bundle/retag.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/plan/identity.hpp"
#include "wheelfix/plan/licences.hpp"
#include "wheelfix/plan/safety_check.hpp"
#include "wheelfix/plan/tags.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/preloader.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

// Preparation, before any library is searched for.

struct DroppedCopies {
  plan::Revision revision;
  Strings include;  ///< the `--include` names, plus the dropped libraries that are opened with dlopen
};

bool has_elf_in(const tree::Tree& wheel, std::string_view data_key) {
  return std::ranges::any_of(wheel.elf_files(),
                             [&](const auto& file) { return wheel::data_key(file->name()) == data_key; });
}

void move_purelib_to_root(const tree::Tree& wheel, plan::Revision& revision) {
  for (const tree::FilePtr& file : wheel.files()) {
    if (wheel::data_key(file->name()) != "purelib") continue;
    revision.dropped.push_back(file->name());
    if (file->is_directory()) continue;
    const std::string name = wheel::shown(wheel.location_of(file->name()));
    if (wheel.find(name)) {
      throw refusal_error("`{}` and `{}` would be installed at the same path", file->name(), name)
          .with_hint("remove one of them with `--remove-file`");
    }
    revision.put.push_back({file->renamed(name), {plan::Transform::move}, file->name()});
  }
}

/// Returns the directory for the bundled libraries. Throws if the options put it outside site-packages.
std::string bundle_directory(const wheel::Package& package, const Options& options) {
  const std::string path = options.lib_dir.empty() ? package.proper_name().name + options.lib_suffix : options.lib_dir;
  if (wheel::is_unsafe(path) || printable(path) != path || !wheel::data_key(path + "/").empty() ||
      has(path, ".dist-info")) {
    throw usage_error("invalid library directory `{}`", path)
        .with_note("the directory must be inside the wheel, and not under `.data` or `.dist-info`")
        .with_hint("pass `--lib-dir` with a path relative to site-packages, such as `torch/lib`");
  }
  return join_path(wheel::kSitePackages, path);
}

/// Throws if no ELF file is built for `platform`. Otherwise warns about any that are built for another platform.
Findings require_files_for(const policy::Platform& platform, const tree::Tree& wheel, Failure failure) {
  const std::vector<tree::FilePtr> files = wheel.elf_files();
  if (files.empty()) throw refusal_error("the wheel has no readable ELF files").with_hint("rebuild the wheel");
  Strings other_platform;
  for (const tree::FilePtr& file : files) {
    if (!resolve::is_for_platform(*file, platform)) other_platform.push_back(file->name());
  }
  if (other_platform.empty()) return {};
  if (other_platform.size() < files.size()) {
    return {warning(Rule::tag, "skipped files that are built for another platform: " + format_list(other_platform),
                    "if the wheel does not use them, remove them with `--remove-file`")
                .about(other_platform)};
  }
  const policy::Platform found = resolve::platform_of(*files.back());
  throw Error(failure, fmt::format("the wheel has no ELF files for {} with {}", platform.arch, name_of(platform.libc)))
      .with_note(fmt::format("`{}` is built for {} with {}", files.back()->name(), found.arch, name_of(found.libc)))
      .with_hint("pass `--plat` with a tag that matches the wheel's files");
}

/// Makes the wheel's root platlib, and moves the purelib files that must be installed with it there. Some systems
/// install purelib and platlib in different directories, and no RPATH can point from one to the other.
plan::Revision gather_in_platlib(const tree::Tree& wheel, const Options& options) {
  plan::Revision revision;
  wheel::Headers headers = wheel.package().wheel;
  const bool root_is_purelib = lower(headers.get("Root-Is-Purelib")) == "true";
  // With all native code in purelib, the libraries can go there too, and WHEEL can stay as it is.
  if (root_is_purelib && options.no_update_tags && !has_elf_in(wheel, "platlib")) return revision;
  if (root_is_purelib) {
    headers.set("Root-Is-Purelib", {"false"});
    revision.put_text(wheel, wheel.package().member("WHEEL"), headers.text());
  }
  if (root_is_purelib || has_elf_in(wheel, "purelib")) move_purelib_to_root(wheel, revision);
  return revision;
}

/// Drops the wheel's own copies of the libraries that another wheel will provide.
DroppedCopies drop_linked_copies(const tree::Tree& wheel, const ExternalWheels& external_wheels,
                                 const tree::Preloader& preloader, const Options& options,
                                 const gpu::Catalogue& catalogue) {
  std::set<std::string> needed;
  for (const tree::FilePtr& file : wheel.elf_files())
    needed.insert(file->elf_info()->linkage.needed.begin(), file->elf_info()->linkage.needed.end());
  std::set<std::string> preloaded;
  for (const Strings& paths : preloader.libraries) preloaded.insert(base_name(paths.front()));

  DroppedCopies copies{{}, options.include};
  for (const tree::FilePtr& file : wheel.elf_files()) {
    const std::string name = base_name(file->name());
    const bool is_library = needed.contains(name) || preloaded.contains(name) || catalogue.vendor(name) != nullptr;
    if (!is_library || !external_wheels.find(name, true)) continue;
    copies.revision.dropped.push_back(file->name());
    if (!needed.contains(name)) add_once(copies.include, gpu::unhashed(name));
  }
  return copies;
}

/// Returns how each dependency was resolved, sorted by kind, for `--dry-run` and the JSON output.
std::vector<plan::Decision> decisions_of(const Closure& closure, const Placement& placement) {
  std::vector<plan::Decision> decisions;
  std::set<std::pair<std::string, std::string>> reported;
  const auto report = [&](const Reference& reference) {
    plan::Decision decision{reference.name, reference.kind, reference.reason.text(), "", ""};
    if (const std::optional<ComponentId> target = reference.target) {
      decision.place = wheel::shown(placement[*target].location);
      if (closure[*target].is_bundled()) decision.source = closure[*target].library->name;
    }
    if (reported.emplace(decision.library, decision.place).second) decisions.push_back(decision);
  };
  for (const Component& component : closure.components) {
    for (const Reference& reference : component.references) {
      // A linked library's other dependencies are the responsibility of its own wheel.
      if (!component.is_linked() || reference.kind == resolve::DependencyKind::linked) report(reference);
    }
  }
  std::ranges::for_each(closure.included, report);
  std::ranges::stable_sort(decisions, {}, &plan::Decision::kind);
  return decisions;
}

// Checking the result. The rules are those of `wheelfix check`; this only decides which findings make `bundle` fail.

using resolve::DependencyKind;

/// True if, in the input wheel, the finding's undefined symbols were defined in every load of its file. Definitions in
/// the build host's platform libraries do not count, because the platform tag covers those.
bool was_defined(const Finding& finding, const resolve::Graph& before, const resolve::ExternalLibraries& external) {
  const std::string stem = LibraryName(gpu::unhashed(base_name(finding.file))).stem;
  bool was_loaded = false;
  for (const resolve::Load& load : before.loads()) {
    const auto is_file = [&](const resolve::Node& node) {
      return LibraryName(gpu::unhashed(node.library->file_name())).stem == stem;
    };
    const auto is_defined = [&](const std::string& symbol) {
      return std::ranges::any_of(load.nodes, [&](const resolve::Node& node) {
        return node.library->elf_info().exports.provides(symbol) && !external.after_wheel(node.library->file_name());
      });
    };
    if (std::ranges::none_of(load.nodes, is_file)) continue;
    if (!std::ranges::all_of(finding.symbols, is_defined)) return false;
    was_loaded = true;
  }
  return was_loaded;
}

/// True if the finding makes `bundle` fail. An error that depends on how the file is used, such as a plugin's undefined
/// symbol, does so only if the input did not have it.
bool stops_bundle(const Finding& finding, const Lazy<std::shared_ptr<resolve::Graph>>& before,
                  const resolve::ExternalLibraries& external) {
  const bool cannot_load =
      contains(std::array{Rule::unresolved, Rule::symbol, Rule::elf, Rule::companion}, finding.rule);
  if (!cannot_load || finding.severity != Severity::error) return false;
  return !finding.depends_on_use || (!finding.symbols.empty() && was_defined(finding, *before.get(), external));
}

/// Returns the hints for a load failure. For a missing library, `check` suggests `bundle`, so that hint is dropped.
Hints hints_for(const Finding& finding, const gpu::Catalogue& catalogue) {
  const bool not_found = finding.rule == Rule::unresolved || finding.rule == Rule::companion;
  if (not_found && catalogue.vendor(finding.file) != nullptr) {
    return {"if the vendor's licence allows it, pass `--modify-vendor` so that the file can be given an RPATH",
            "pass `--preload` to load the library when the package is imported"};
  }
  Hints hints = not_found ? Hints() : finding.hints;
  if (finding.rule == Rule::symbol && !finding.library.empty())
    hints = "if the library is older than the one that the wheel was built against, select the right one with `--from`";
  const std::string ignore = shell_word(fmt::format("{}:{}", name_of(finding.rule), finding.file));
  hints.add(fmt::format("pass `--ignore {}` to bundle the wheel anyway", ignore));
  return hints;
}

Error load_failure(const Finding& finding, const plan::Plan& plan, const gpu::Catalogue& catalogue) {
  const std::string problem = check::demangle_names(finding.message);
  Error error = catalogue.vendor(finding.file) != nullptr
                    ? refusal_error("vendor file `{}` would fail once installed: {}", finding.file, problem)
                    : refusal_error("`{}` would fail once installed: {}", finding.file, problem);
  for (const std::string& reason : finding.notes) error = error.with_note(reason);
  for (const plan::Change& change : plan.changes()) {
    if (!change.source.empty() && (change.name == finding.file || change.name == finding.library))
      error = error.with_note(fmt::format("`{}` comes from `{}`", change.name, change.source));
  }
  return error.with_hint(hints_for(finding, catalogue)).with_findings({finding});
}

/// Throws if a file that the plan adds would be installed at the path of another file or of a directory.
void require_installable(const plan::Plan& plan) {
  for (const auto& [name, other] : tree::find_clashes(plan.result())) {
    if (plan.input().find(name) && plan.input().find(other)) continue;
    throw refusal_error("cannot install `{}`: its path conflicts with `{}`", name, other)
        .with_hint("choose another directory with `--lib-dir`");
  }
}

/// Returns a copy of `external` that also excludes the libraries that users are expected to provide.
resolve::ExternalLibraries with_unbundled_excluded(resolve::ExternalLibraries external, const Closure& closure) {
  for (const Component& component : closure.components) {
    for (const Reference& reference : component.references) {
      if (reference.kind == DependencyKind::user_provided ||
          (reference.kind == DependencyKind::excluded && !component.is_linked()))
        add_once(external.excluded, reference.name);
    }
  }
  return external;
}

/// Throws if a top-level binary would load another library with the same name as the one that was found for it.
void require_chosen_copies(const resolve::Graph& graph, const Closure& closure, const Placement& placement) {
  std::map<std::string, const resolve::Load*> loads;
  for (const resolve::Load& load : graph.loads()) loads[load.root->location] = &load;
  for (ComponentId root = 0; root < closure.size(); ++root) {
    const auto load = loads.find(placement[root].location);
    if (load == loads.end()) continue;
    for (const ComponentId chosen : closure[root].chosen) {
      const auto is_chosen = [&](const resolve::Node& node) {
        return node.library->location == placement[chosen].location;
      };
      if (std::ranges::any_of(load->second->nodes, is_chosen)) continue;
      throw refusal_error("`{}` would load the wrong copy of `{}` once installed", closure[root].library->name,
                          closure[chosen].name)
          .with_note(fmt::format("the intended copy is `{}`", closure[chosen].library->name))
          .with_hint({"give the two libraries different names", "remove one of them with `--remove-file`"});
    }
  }
}

/// Runs the load rules of `check`. Throws if a file would not load, and returns the other findings as warnings.
Findings require_loadable(const plan::Plan& plan, const resolve::Installation& installed, const resolve::Graph& graph,
                          const resolve::ExternalLibraries& external, const Options& options,
                          const plan::Context& context) {
  const check::Options check_options{.ignore = options.ignore, .preloaded = options.preloaded};
  const Findings findings = check::check_loading(
      {installed, graph, check::clean_system(), check_options, context.catalogue, context.workers});
  std::optional<resolve::Installation> input;
  const Lazy<std::shared_ptr<resolve::Graph>> before([&] {
    return std::make_shared<resolve::Graph>(
        resolve::load_by_best_guess(input.emplace(plan.input()), external, context.system_libraries, context.from));
  });
  for (const Finding& finding : findings) {
    if (stops_bundle(finding, before, external)) throw load_failure(finding, plan, context.catalogue);
  }
  return check::as_warnings(findings);
}

plan::Plan plan_libraries(const tree::Tree& input, const plan::EditSteps& edits, const Options& options,
                          const plan::Context& context) {
  // What a stub must define depends on all the other files, so `--stub` and `--optional` are applied last.
  plan::EditSteps steps = edits;
  plan::EditSteps stubs;
  for (plan::Edits& step : steps) {
    if (!step.stub.empty() || !step.optional.empty()) stubs.push_back(step.only_stubs());
    step.stub.clear();
    step.optional.clear();
    std::erase(step.package.tags.platforms, plan::kAutoTag);  // `bundle` finds the best tag anyway
  }
  const std::string directory = bundle_directory(input.package(), options);
  const tree::Preloader earlier_preloader = tree::read_preloader(input);

  // 1. The wheel's own files have the user's edits, and the platform is decided.
  const plan::AppliedEdits edited = apply_edits(input, steps, context);
  plan::Plan plan = edited.plan;
  plan = plan.revised({.findings = require_unscoped_edits_match(steps, edited.matched)});
  plan::require_native(plan.result(), {});
  const policy::Platform platform = resolve::platform_of(plan.result(), options.plat);
  plan = plan.revised({.findings = require_files_for(platform, plan.result(), options.incompatible_tag_failure)});

  const std::optional<policy::Policy> target = policy::policy_for(options.plat);
  const resolve::ExternalLibraries external{context.catalogue, platform, options.exclude,
                                            target ? target : resolve::ExternalLibraries::widest_policy(platform),
                                            options.preloaded};

  // 2. All native code is installed under one root, and the wheel has no copy of what `--link` provides.
  //    The changes so far have broken nothing that bundling will not fix.
  plan = plan.revised(gather_in_platlib(plan.result(), options));
  const ExternalWheels external_wheels(plan.result(), platform, options, context);
  const DroppedCopies copies =
      drop_linked_copies(plan.result(), external_wheels, earlier_preloader, options, context.catalogue);
  plan = plan::with_safety_check(plan.revised(copies.revision), steps, plan::Purpose::bundle, platform, context);

  // 3. Every library that the wheel depends on has been found and classified.
  const resolve::Installation own_files(plan.result());
  BundledEdits bundled_edits(steps, wheel::shown(directory), context);
  Classifier classifier(own_files, external, external_wheels, bundled_edits, options, context);
  Closure found = find_closure(own_files, external, copies.include, classifier, options);
  found = with_opened_names(std::move(found), own_files, external, options);
  const Closure closure = with_kept_paths(std::move(found), steps, bundled_edits);
  const std::vector<resolve::LibraryPtr> linked = linked_libraries(closure);
  const std::vector<ExternalWheels::DlopenCandidate> dlopen_candidates =
      std::ranges::any_of(closure.components, may_dlopen)
          ? external_wheels.dlopen_candidates(linked, plan.result().package())
          : std::vector<ExternalWheels::DlopenCandidate>{};
  plan = plan.revised({.findings = closure.findings});

  // 4. Every file has its final path and name, and the bundled ones are stripped and pruned.
  const MovedPrograms moved = move_programs(plan.result(), closure, external_wheels, options);
  plan = plan.revised(moved.revision);
  const std::vector<plan::PlannedFile> libraries =
      bundled_edits.with_common_edits(files_to_bundle(closure, bundled_edits));
  const Placement placement =
      place(closure, libraries, moved, plan.result(), external_wheels, options, context.workers);

  // 5. The bundled files are in the wheel, and each file's DT_NEEDED and RPATH entries resolve to them.
  plan = plan.revised(relink(closure, placement,
                             {directory, platform.libc, steps, options.may_patch, dlopen_candidates}, context.workers));
  plan = plan.revised(add_forwarders(closure, placement));
  const plan::Revision data = find_data_files(closure, placement, context.catalogue, options);
  plan = plan.revised({.put = bundled_edits.wanted_data(libraries, data.put), .findings = data.findings});
  plan = plan.revised({.findings = bundled_edits.require_matches(edited.matched),
                       .slimming_outputs = bundled_edits.slimming_outputs()});

  // 6. The Python side is up to date: requirements, the modules that load libraries, licences and the SBOM.
  plan = plan.revised({.findings = find_warnings(closure, external, options, dlopen_candidates)});
  plan = plan.revised({.findings = find_known_issues(plan.result(), closure, external, options)});
  plan = plan.revised(pin_requirements(plan.result(), options.pin, external_wheels));
  plan = plan.revised(require_linked(plan.result(), closure, external_wheels, external, options));
  if (options.preload || !earlier_preloader.modules.empty())
    plan =
        plan.revised(add_preloader(plan.result(), closure, placement, earlier_preloader, directory, external, options));
  plan = plan.revised(add_link_module(plan.result(), closure, placement, dlopen_candidates, external, options));
  plan = plan.revised(revise_licences(plan.result(), bundled_libraries(closure, placement), context.catalogue));

  // 7. The result has passed the load rules of `check` on a system with only the policy's libraries, and has its stubs.
  require_installable(plan);
  const resolve::Installation installed =
      resolve::install(plan.result(), external_wheels.trees_for(linked), platform.arch, context.catalogue,
                       external_wheels.catalogue_providers_for(linked));
  const resolve::Graph graph =
      resolve::load_on_clean_system(installed, with_unbundled_excluded(external, closure), context.workers);
  require_chosen_copies(graph, closure, placement);
  plan = plan.revised({.findings = require_loadable(plan, installed, graph, external, options, context)});
  const plan::Plan stubbed = apply_edits(plan.result(), stubs, context).plan;
  plan = plan.followed_by(plan::with_safety_check(stubbed, stubs, plan::Purpose::edit, platform, context));

  // 8. The platform tags, and a variant's properties, are consistent with the result.
  plan = plan.revised(retag(plan.result(), graph, target, options));
  plan = plan.revised({.findings = plan::check_variant_claims(plan, options.force, context)});
  plan = plan.revised({.decisions = decisions_of(closure, placement)});
  return with_checked_tags(plan, steps, context);
}

}  // namespace

plan::Plan plan_bundle(const tree::Tree& input, const plan::EditSteps& edits, const Options& options,
                       const plan::Context& context) {
  const plan::Plan renamed = plan_name(input, edits);
  return finish_identity(renamed, plan_libraries(renamed.result(), edits, options, context), edits, context);
}

}  // namespace wheelfix::bundle
