// The steps of `bundle`, in order. Each reads the plan so far and returns a value; the comment before it says what
// holds once it has run. Nothing is written here, and no file is copied: a plan only describes bytes.
#include "wheelfix/bundle/bundle.hpp"

#include "wheelfix/bundle/advice.hpp"
#include "wheelfix/bundle/cautions.hpp"
#include "wheelfix/bundle/data_files.hpp"
#include "wheelfix/bundle/decisions.hpp"
#include "wheelfix/bundle/forwarders.hpp"
#include "wheelfix/bundle/kept_paths.hpp"
#include "wheelfix/bundle/layers.hpp"
#include "wheelfix/bundle/loadable.hpp"
#include "wheelfix/bundle/opened_names.hpp"
#include "wheelfix/bundle/pin.hpp"
#include "wheelfix/bundle/preload.hpp"
#include "wheelfix/bundle/prepare.hpp"
#include "wheelfix/bundle/relink.hpp"
#include "wheelfix/bundle/requirements.hpp"
#include "wheelfix/bundle/retag.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/plan/guard.hpp"
#include "wheelfix/plan/licences.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {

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
  const resolve::Outside outside{context.catalogue, platform, options.exclude,
                                 target ? target : resolve::Outside::widest_policy(platform), options.preloaded};

  // 2. All native code is installed under one root, and the wheel holds no copy of what `--link` supplies.
  //    Nothing so far has done harm that bundling will not mend.
  plan = plan.revised(gather_in_platlib(plan.result(), options));
  const ExternalWheels external(plan.result(), platform, options, context);
  const DroppedCopies copies =
      drop_linked_copies(plan.result(), external, earlier_preloader, options, context.catalogue);
  plan = plan::guarded(plan.revised(copies.revision), steps, plan::Purpose::bundle, platform, context);

  // 3. Every library that the wheel needs has been found and classified.
  const resolve::Installation own_files(plan.result());
  BundledEdits bundled_edits(steps, wheel::shown(directory), context);
  Classifier classifier(own_files, outside, external, bundled_edits, options, context);
  Closure found = find_closure(own_files, outside, copies.include, classifier, options);
  found = with_opened_names(std::move(found), own_files, outside, options);
  const Closure closure = with_kept_paths(std::move(found), steps, bundled_edits);
  const std::vector<resolve::LibraryPtr> linked = linked_libraries(closure);
  const std::vector<ExternalWheels::Unlisted> unlisted = std::ranges::any_of(closure.components, may_dlopen)
                                                             ? external.unlisted(linked, plan.result().package())
                                                             : std::vector<ExternalWheels::Unlisted>{};
  plan = plan.revised({.findings = closure.findings});

  // 4. Every file has its final place and name, and the bundled ones are stripped and pruned.
  const MovedPrograms moved = move_programs(plan.result(), closure, external, options);
  plan = plan.revised(moved.revision);
  const std::vector<plan::PlannedFile> libraries =
      bundled_edits.with_common_edits(files_to_bundle(closure, bundled_edits));
  const Placement placement = place(closure, libraries, moved, plan.result(), external, options, context.workers);

  // 5. The bundled files are in the wheel, and each file's needs and search path lead to them.
  plan = plan.revised(
      relink(closure, placement, {directory, platform.libc, steps, options.may_patch, unlisted}, context.workers));
  plan = plan.revised(add_forwarders(closure, placement));
  const plan::Revision data = find_data_files(closure, placement, context.catalogue, options);
  plan = plan.revised({.put = bundled_edits.wanted_data(libraries, data.put), .findings = data.findings});
  plan =
      plan.revised({.findings = bundled_edits.require_matches(edited.met), .byproducts = bundled_edits.byproducts()});

  // 6. Python's side is in order: requirements, the modules that load libraries, licences and the SBOM.
  plan = plan.revised({.findings = advise(closure, outside, options, unlisted)});
  plan = plan.revised({.findings = find_cautions(plan.result(), closure, outside, options)});
  plan = plan.revised(pin_requirements(plan.result(), options.pin, external));
  plan = plan.revised(require_linked(plan.result(), closure, external, outside, options));
  if (options.preload || !earlier_preloader.modules.empty())
    plan =
        plan.revised(add_preloader(plan.result(), closure, placement, earlier_preloader, directory, outside, options));
  plan = plan.revised(serve_layers(plan.result(), closure, placement, unlisted, outside, options));
  plan = plan.revised(revise_licences(plan.result(), bundled_libraries(closure, placement), context.catalogue));

  // 7. The result, installed on a clean machine, has passed the gate's load rules. Then it gets its stubs.
  require_installable(plan);
  const resolve::Installation installed = resolve::install(plan.result(), external.trees_for(linked), platform.arch,
                                                           context.catalogue, external.promises_for(linked));
  const resolve::Graph graph =
      resolve::load_on_clean_machine(installed, left_outside(outside, closure), context.workers);
  require_chosen_copies(graph, closure, placement);
  plan = plan.revised({.findings = require_loadable(plan, installed, graph, options, context)});
  const plan::Plan stubbed = apply_edits(plan.result(), stubs, context).plan;
  plan = plan.followed_by(plan::guarded(stubbed, stubs, plan::Purpose::edit, platform, context));

  // 8. The tags are true of that result, and so are a variant's claims.
  plan = plan.revised(retag(plan.result(), graph, target, options));
  plan = plan.revised({.findings = plan::guard_claims(plan, options.force, context)});
  plan = plan.revised({.decisions = decisions_of(closure, placement)});
  return with_local_version(plan, local_label_of(steps));
}

}  // namespace wheelfix::bundle
