#include "wheelfix/plan/bundle.hpp"

#include "wheelfix/plan/advice.hpp"
#include "wheelfix/plan/data_files.hpp"
#include "wheelfix/plan/edit.hpp"
#include "wheelfix/plan/paperwork.hpp"
#include "wheelfix/plan/proof.hpp"
#include "wheelfix/plan/python.hpp"
#include "wheelfix/plan/retag.hpp"
#include "wheelfix/plan/wiring.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Class;
using resolve::Contents;
using resolve::Member;

std::string bundle_directory(const wheel::Package& package, const BundleOptions& options) {
  const std::string path = options.lib_dir.empty() ? package.proper_name().name + options.lib_suffix : options.lib_dir;
  if (wheel::is_unsafe(path) || printable(path) != path || !wheel::data_key(path + "/").empty() ||
      has(path, ".dist-info")) {
    throw misused("`{}` is not a directory inside the wheel", path)
        .with_hint("give `--lib-dir` relative to site-packages, such as `torch/lib`");
  }
  return join_path(wheel::kSitePackages, path);
}

/// Drops the wheel's own copies of what is linked. Those that nothing lists are opened by name, and so are included.
void drop_linked_copies(Contents& contents, Linker& linker, Strings& include, const Context& context) {
  std::set<std::string> needed;
  for (const Member& member : contents.members) {
    if (member.facts) needed.insert(member.facts->linkage.needed.begin(), member.facts->linkage.needed.end());
  }
  std::erase_if(contents.members, [&](const Member& member) {
    const std::string name = base_name(member.name());
    const bool vendor = context.catalogue.vendor(gpu::unhashed(name)) != nullptr;
    if (!member.facts || !(vendor || needed.contains(name)) || !linker.find(name, true)) return false;
    if (!needed.contains(name)) add_once(include, gpu::unhashed(name));
    return true;
  });
}

/// No fixed path leads from `bin/` to site-packages, so a program that needs one moves there and leaves a launcher.
void move_programs(Contents& contents, Closure& closure) {
  const std::string top = contents.package.proper_name().name + ".scripts";
  const std::string bin = std::string(wheel::kPrefix) + "/bin";
  for (Part& part : closure.parts) {
    const auto inside = [](const Use& use) {
      return use.part != nullptr && wheel::in_site_packages(use.part->location);
    };
    if (part.kind != Class::wheel || directory_of(part.location) != bin || !part.library->facts().program ||
        std::ranges::none_of(part.uses, inside))
      continue;
    const std::string old_name = part.library->name();
    resolve::Library moved = *part.library;
    moved.member.item.name = top + "/" + part.file_name();
    moved.member.item.mode |= 0111U;
    std::erase_if(contents.members, [&](const Member& it) { return it.name() == old_name; });
    contents.put(moved.member);
    const std::string launcher = fmt::format("{}/scripts/{}", old_name.substr(0, old_name.find('/')), part.file_name());
    contents.put({{.name = launcher, .mode = S_IFREG | 0755, .content = content_of(launcher_for(moved.name()))}});
    part.location = moved.location = wheel::installed_location(moved.name());
    part.library = std::make_shared<resolve::Library>(moved);
  }
}

std::vector<Decision> decisions_of(const Closure& closure) {
  std::vector<Decision> decisions;
  std::set<std::string> told;
  const auto tell = [&](const Use& use) {
    if (!told.insert(use.name).second) return;
    const Part* part = use.part;
    decisions.push_back({use.name, use.kind, use.reason,
                         part != nullptr && part->bundled() ? part->library->name() : "",
                         part == nullptr ? "" : wheel::shown(part->location)});
  };
  for (const Part& part : closure.parts) {
    for (const Use& use : part.uses) {
      if (part.kind != Class::linked || use.kind == Class::linked) tell(use);
    }
  }
  std::ranges::for_each(closure.included, tell);
  std::ranges::stable_sort(decisions, {}, &Decision::kind);
  return decisions;
}

class Bundler {
 public:
  Bundler(Contents& contents, const std::vector<Edits>& edits, const BundleOptions& options, const Context& context)
      : contents_(contents), edits_(edits), options_(options), context_(context) {}

  std::vector<Decision> run() {
    for (const Edits& step : edits_) extend(served_, edit_wheel(contents_, step, Purpose::bundle, context_));
    require_native(contents_, {});
    const std::optional<policy::Policy> target = target_policy(contents_, options_);
    resolve::Outside outside{context_.catalogue, contents_.platform(options_.plat), options_.exclude};
    if (target) outside.policy = target;
    note_foreign_files(outside.platform);

    Linker linker(contents_, options_, context_);
    Strings include = options_.include;
    drop_linked_copies(contents_, linker, include, context_);
    resolve::Site site;
    site.add(contents_);
    Classifier classifier(site, outside, linker, options_, context_);
    Closure closure = find_closure(site, outside, include, classifier, context_);
    place_bundled(closure, directory_, options_.keep_name);
    move_programs(contents_, closure);

    wire(closure, outside.platform.libc, linker);
    for (const Part& part : closure.parts) {
      if (part.bundled())
        extend(served_, add_data_files(contents_, part, edits_.back().keep_arch.gpus, classifier, context_));
    }
    for (const Edits& step : edits_) require_served(step, served_, context_.notes);
    if (options_.preload) add_preload(contents_, closure, linker, context_.catalogue);
    advise(contents_, closure, outside, options_, context_.notes);
    require_linked(closure, linker);
    add_paperwork(contents_, closure, classifier, context_);
    retag(contents_.package, prove(contents_, closure, outside, linker, context_.notes), target, options_,
          context_.notes);
    return decisions_of(closure);
  }

 private:
  void note_foreign_files(const policy::Platform& platform) const {
    Strings foreign;
    for (const Member& member : contents_.members) {
      if (member.facts && !policy::belongs(*member.facts, platform)) foreign.push_back(member.name());
    }
    if (!foreign.empty())
      context_.notes.push_back({"left alone, as they are for another platform: " + listed(foreign)});
  }

  /// Copies in the bundled files, and edits all that may be edited.
  void wire(const Closure& closure, policy::Libc libc, const Linker& linker) {
    struct Job {
      Member member;
      bool bundled;
      std::optional<elf::Changes> changes{};
      Notes notes{};
      gpu::Archs served{};
    };
    const Edits& general = edits_.back();
    std::vector<Job> jobs;
    std::set<std::string> names;
    for (const Part& part : closure.parts) {
      if (part.kind == Class::linked) continue;
      Job& job = jobs.emplace_back(Job{part.library->member, part.bundled()});
      if (part.bundled()) job.member.item.name = wheel::shown(part.location);
      const bool twice = !names.insert(job.member.name()).second;
      if (part.bundled() && (twice || contents_.find(job.member.name()) != nullptr)) {
        throw refused("`{}` and another file would both be `{}`", part.library->name(), job.member.name())
            .with_hint("choose one with `--from DIR`, or another `--lib-dir`");
      }
      if (part.vendor && !general.modify_vendor) continue;
      job.changes = wiring_for(part, closure, directory_, libc, linker, context_.notes);
      job.changes->page_size = general.page_size;
      const auto clears = [&](const Edits& it) { return it.clear_execstack && it.selects(job.member.name()); };
      if (policy::wants_executable_stack(*job.member.facts) && std::ranges::any_of(edits_, clears))
        job.changes->linkage.stack = elf::Stack::plain;
      if (!options_.may_patch && job.changes->linkage != part.library->linkage())
        throw refused("`{}` must be edited, which `--patcher none` forbids", job.member.name());
    }
    context_.workers.for_each(jobs.size(), [&](std::size_t i) {
      Job& job = jobs[i];
      if (!job.changes) return;
      for (const Edits& step : edits_) {
        if (job.bundled && step.selects(job.member.name())) extend(job.served, slim(job.member, step, job.notes));
      }
      apply(job.member, *job.changes, job.notes);
    });
    for (Job& job : jobs) {
      extend(context_.notes, job.notes);
      extend(served_, job.served);
      contents_.put(std::move(job.member));
    }
  }

  /// Requires what the wheel's own files will list or open. What those need in turn is their own wheels' concern.
  void require_linked(const Closure& closure, const Linker& linker) {
    std::vector<resolve::LibraryPtr> linked;
    const auto add = [&](const Use& use) {
      if (use.kind == Class::linked) linked.push_back(use.part->library);
    };
    std::ranges::for_each(closure.included, add);
    for (const Part& part : closure.parts) {
      if (part.kind != Class::linked || (part.vendor && contains(linked, part.library)))
        std::ranges::for_each(part.uses, add);
    }
    linker.add_requirements(linked, contents_.package);
  }

  Contents& contents_;
  const std::vector<Edits>& edits_;
  const BundleOptions& options_;
  const Context& context_;
  std::string directory_ = bundle_directory(contents_.package, options_);
  gpu::Archs served_;
};

}  // namespace

std::vector<Decision> plan_bundle(Contents& contents, const std::vector<Edits>& edits, const BundleOptions& options,
                                  const Context& context) {
  return Bundler(contents, edits, options, context).run();
}

}  // namespace wheelfix::plan
