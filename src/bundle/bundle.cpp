// The steps of `bundle`, in order. Each reads the plan so far and returns a value; the comment before it says what
// holds once it has run. Nothing is written here, and no file is copied: a plan only describes bytes.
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
#include "wheelfix/plan/licences.hpp"
#include "wheelfix/plan/safety_check.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/preloader.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

// What `bundle` settles before it looks for any library.

struct DroppedCopies {
  plan::Revision revision;
  Strings include;  ///< what `--include` names, and the dropped libraries that are opened by name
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
    if (wheel.find(name)) throw refusal_error("`{}` and `{}` would be installed in one place", file->name(), name);
    revision.put.push_back({file->renamed(name), {plan::Transform::move}, file->name()});
  }
}

/// The location of the bundled libraries. Throws if the options put it outside site-packages.
std::string bundle_directory(const wheel::Package& package, const Options& options) {
  const std::string path = options.lib_dir.empty() ? package.proper_name().name + options.lib_suffix : options.lib_dir;
  if (wheel::is_unsafe(path) || printable(path) != path || !wheel::data_key(path + "/").empty() ||
      has(path, ".dist-info")) {
    throw usage_error("`{}` is not a directory inside the wheel", path)
        .with_hint("give `--lib-dir` relative to site-packages, such as `torch/lib`");
  }
  return join_path(wheel::kSitePackages, path);
}

/// Refuses if no ELF file is for the platform, and tells of those that are for another.
Findings require_files_for(const policy::Platform& platform, const tree::Tree& wheel, Failure failure) {
  const std::vector<tree::FilePtr> files = wheel.elf_files();
  if (files.empty()) throw refusal_error("it has no ELF file that can be read");
  Strings other_platform;
  for (const tree::FilePtr& file : files) {
    if (!resolve::belongs(*file, platform)) other_platform.push_back(file->name());
  }
  if (other_platform.empty()) return {};
  if (other_platform.size() < files.size())
    return {warning(Rule::tag, "left alone, as they are for another platform: " + format_list(other_platform))
                .about(other_platform)};
  const policy::Platform found = resolve::platform_of(*files.back());
  throw Error(failure, fmt::format("none of its files is for {} with {}: `{}` is for {} with {}", platform.arch,
                                   name_of(platform.libc), files.back()->name(), found.arch, name_of(found.libc)))
      .with_hint("give the right tag with `--plat`");
}

/// Some systems keep purelib apart from platlib, and then no search path leads from one to the other. So the wheel's
/// root becomes platlib, and whatever must stay with it moves there.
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

/// Drops the wheel's own copies of the libraries that another wheel is to supply.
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

// What became of each dependency, for the dry run and the JSON.

/// Sorted by kind.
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
      // What else a linked library needs is its own wheel's concern.
      if (!component.is_linked() || reference.kind == resolve::DependencyKind::linked) report(reference);
    }
  }
  std::ranges::for_each(closure.included, report);
  std::ranges::stable_sort(decisions, {}, &plan::Decision::kind);
  return decisions;
}

// The judgement of a bundle's result. The rules are the gate's; this only decides what a finding means for `bundle`.

using resolve::DependencyKind;

/// Whether a symbol that a file is missing was defined wherever that file loaded, before the edits. What only
/// this machine's copy of a platform library defines is a matter for the platform tag.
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

/// A fault that depends on how the file is used, such as a plugin's undefined symbol, stops `bundle` only if the input
/// did not have it.
bool stops_bundle(const Finding& finding, const Lazy<std::shared_ptr<resolve::Graph>>& before,
                  const resolve::ExternalLibraries& external) {
  const bool cannot_load =
      contains(std::array{Rule::unresolved, Rule::symbol, Rule::elf, Rule::companion}, finding.rule);
  if (!cannot_load || finding.severity != Severity::error) return false;
  return !finding.depends_on_use || (!finding.symbols.empty() && was_defined(finding, *before.get(), external));
}

/// The gate's hints mostly say to bundle, which is what is being done.
Hints hints_for(const Finding& finding, const gpu::Catalogue& catalogue) {
  const bool not_found = finding.rule == Rule::unresolved || finding.rule == Rule::companion;
  if (not_found && catalogue.vendor(finding.file) != nullptr)
    return "a vendor file cannot be given a path: pass `--modify-vendor` if its licence allows that, or `--preload`";
  const std::string ignore = shell_word(fmt::format("{}:{}", name_of(finding.rule), finding.file));
  const std::string otherwise = fmt::format("`--ignore {}` bundles it all the same", ignore);
  if (finding.rule == Rule::symbol && !finding.library.empty())
    return "the library may be older than the one that was built against: name the right one with `--from`; " +
           otherwise;
  Hints hints = not_found ? Hints() : finding.hints;
  hints.add(otherwise);
  return hints;
}

Error load_failure(const Finding& finding, const plan::Plan& plan, const gpu::Catalogue& catalogue) {
  const bool vendor = catalogue.vendor(finding.file) != nullptr;
  Error error = refusal_error("once installed, {}`{}` would fail: {}", vendor ? "the vendor file " : "", finding.file,
                              check::demangle_names(finding.message));
  for (const plan::Change& change : plan.changes()) {
    if (!change.source.empty() && (change.name == finding.file || change.name == finding.library))
      error = error.with_note(fmt::format("`{}` comes from `{}`", change.name, change.source));
  }
  return error.with_hint(hints_for(finding, catalogue)).with_findings({finding});
}

/// Refuses if a file that the plan adds would be installed where another file, or a directory of others, is.
void require_installable(const plan::Plan& plan) {
  for (const auto& [name, other] : tree::find_clashes(plan.result())) {
    if (plan.input().find(name) && plan.input().find(other)) continue;
    throw refusal_error("`{}` could not be installed, since `{}` takes its place", name, other)
        .with_hint("choose another `--lib-dir`");
  }
}

/// `outside`, with the libraries that the closure leaves to the user's machine as excluded ones.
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

/// Refuses if a root would load a namesake of the library that was found for it.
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
      throw refusal_error("once installed, `{}` would load another `{}` than `{}`", closure[root].library->name,
                          closure[chosen].name, closure[chosen].library->name)
          .with_hint("give the two libraries different names, or leave one out with `--remove-file`");
    }
  }
}

/// Runs the gate's load rules. Refuses if a file would not load, and returns the other findings as warnings.
Findings require_loadable(const plan::Plan& plan, const resolve::Installation& installed, const resolve::Graph& graph,
                          const resolve::ExternalLibraries& external, const Options& options,
                          const plan::Context& context) {
  const check::Options check_options{.ignore = options.ignore, .preloaded = options.preloaded};
  const Findings findings = check::check_loading(
      {installed, graph, check::clean_system(), check_options, context.catalogue, context.workers});
  std::optional<resolve::Installation> input;
  const Lazy<std::shared_ptr<resolve::Graph>> before([&] {
    return std::make_shared<resolve::Graph>(
        resolve::load_by_best_guess(input.emplace(plan.input()), external, context.host, context.from));
  });
  for (const Finding& finding : findings) {
    if (stops_bundle(finding, before, external)) throw load_failure(finding, plan, context.catalogue);
  }
  return check::as_warnings(findings);
}

}  // namespace

plan::Plan plan_bundle(const tree::Tree& input, const plan::EditSteps& edits, const Options& options,
                       const plan::Context& context) {
  // What a stub must define depends on all other files, so stubs wait until those are there.
  plan::EditSteps steps = edits;
  plan::EditSteps stubs;
  for (plan::Edits& step : steps) {
    if (!step.stub.empty()) stubs.push_back(step.only_stubs());
    step.stub.clear();
  }
  const std::string directory = bundle_directory(input.package(), options);
  const tree::Preloader earlier_preloader = tree::read_preloader(input);

  // 1. The wheel's own files have the user's edits, and the platform is decided.
  const plan::AppliedEdits edited = apply_edits(input, steps, context);
  plan::Plan plan = edited.plan;
  plan = plan.revised({.findings = require_unscoped_edits_match(steps, edited.met)});
  plan::require_native(plan.result(), {});
  const policy::Platform platform = resolve::platform_of(plan.result(), options.plat);
  plan = plan.revised({.findings = require_files_for(platform, plan.result(), options.wrong_target)});

  const std::optional<policy::Policy> target = policy::policy_for(options.plat);
  const resolve::ExternalLibraries external{context.catalogue, platform, options.exclude,
                                            target ? target : resolve::ExternalLibraries::widest_policy(platform),
                                            options.preloaded};

  // 2. All native code is installed under one root, and the wheel holds no copy of what `--link` supplies.
  //    Nothing so far has done harm that bundling will not mend.
  plan = plan.revised(gather_in_platlib(plan.result(), options));
  const ExternalWheels external_wheels(plan.result(), platform, options, context);
  const DroppedCopies copies =
      drop_linked_copies(plan.result(), external_wheels, earlier_preloader, options, context.catalogue);
  plan = plan::with_safety_check(plan.revised(copies.revision), steps, plan::Purpose::bundle, platform, context);

  // 3. Every library that the wheel needs has been found and classified.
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

  // 4. Every file has its final place and name, and the bundled ones are stripped and pruned.
  const MovedPrograms moved = move_programs(plan.result(), closure, external_wheels, options);
  plan = plan.revised(moved.revision);
  const std::vector<plan::PlannedFile> libraries =
      bundled_edits.with_common_edits(files_to_bundle(closure, bundled_edits));
  const Placement placement =
      place(closure, libraries, moved, plan.result(), external_wheels, options, context.workers);

  // 5. The bundled files are in the wheel, and each file's needs and search path lead to them.
  plan = plan.revised(relink(closure, placement,
                             {directory, platform.libc, steps, options.may_patch, dlopen_candidates}, context.workers));
  plan = plan.revised(add_forwarders(closure, placement));
  const plan::Revision data = find_data_files(closure, placement, context.catalogue, options);
  plan = plan.revised({.put = bundled_edits.wanted_data(libraries, data.put), .findings = data.findings});
  plan = plan.revised(
      {.findings = bundled_edits.require_matches(edited.met), .slimming_outputs = bundled_edits.slimming_outputs()});

  // 6. Python's side is in order: requirements, the modules that load libraries, licences and the SBOM.
  plan = plan.revised({.findings = find_warnings(closure, external, options, dlopen_candidates)});
  plan = plan.revised({.findings = find_known_issues(plan.result(), closure, external, options)});
  plan = plan.revised(pin_requirements(plan.result(), options.pin, external_wheels));
  plan = plan.revised(require_linked(plan.result(), closure, external_wheels, external, options));
  if (options.preload || !earlier_preloader.modules.empty())
    plan =
        plan.revised(add_preloader(plan.result(), closure, placement, earlier_preloader, directory, external, options));
  plan = plan.revised(add_link_module(plan.result(), closure, placement, dlopen_candidates, external, options));
  plan = plan.revised(revise_licences(plan.result(), bundled_libraries(closure, placement), context.catalogue));

  // 7. The result, installed on a clean machine, has passed the gate's load rules. Then it gets its stubs.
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

  // 8. The tags are true of that result, and so are a variant's claims.
  plan = plan.revised(retag(plan.result(), graph, target, options));
  plan = plan.revised({.findings = plan::check_variant_claims(plan, options.force, context)});
  plan = plan.revised({.decisions = decisions_of(closure, placement)});
  return with_local_version(plan, local_label_of(steps));
}

}  // namespace wheelfix::bundle
