// Why the wheel's files get direct DT_NEEDED entries for indirect dependencies.
//
// A vendor file must not be edited, but it still has to find its own dependencies. Suppose that `ext.so` depends on
// cuSPARSE, which depends on nvJitLink:
//
//     ext.so             DT_RPATH    $ORIGIN/../demo.libs
//     libcusparse.so.12  DT_RUNPATH  $ORIGIN
//
// A file with DT_RUNPATH inherits no DT_RPATH, and LD_LIBRARY_PATH is searched before its DT_RUNPATH. So an older
// toolkit on the user's LD_LIBRARY_PATH would provide nvJitLink. But libraries load breadth first, and a name that is
// already loaded is never searched for again. If `ext.so` also has a DT_NEEDED entry for nvJitLink, its DT_RPATH finds
// the right copy before cuSPARSE requests it. The same works for a library that a vendor file opens with dlopen but has
// no RPATH for, such as NVRTC's builtins.
#include "bundle/relink.hpp"

#include "bundle/warnings.hpp"
#include "wheelfix/elf/small_library.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

Strings added_by_user(const Component& file, const plan::EditSteps& steps, const BundledEdits& edits) {
  const std::string name = file.is_own() ? file.library->name : edits.member_name(file.name);
  Strings entries;
  for (const plan::Edits& step : steps) {
    if (!step.selects(name) || (file.is_bundled() && step.only.empty())) continue;
    extend(entries, split_nonempty(step.set_rpath.value_or(""), ":"));
    extend(entries, split_nonempty(join(step.add_rpath, ":"), ":"));
  }
  return entries;
}

/// Returns the user-provided and excluded libraries that are searched for on this file's RPATH or RUNPATH. DT_RPATH is
/// inherited, so it also applies to indirect dependencies.
Strings user_provided_names(const Closure& closure, ComponentId id) {
  const bool is_inherited = !closure[id].library->linkage().runpath;
  Strings names;
  for (const ComponentId user : is_inherited ? closure.reached_from(id) : std::vector{id}) {
    for (const Reference& reference : closure[user].references) {
      if (reference.reason.kind == resolve::Reason::Kind::excluded ||
          reference.kind == resolve::DependencyKind::user_provided)
        add_once(names, reference.name);
    }
  }
  return names;
}

/// Returns the absolute `entries` in which such a library is found on the build host, each mapped to one such library.
std::map<std::string, std::string> entries_for_user_provided(const Closure& closure, ComponentId id, Strings entries) {
  std::erase_if(entries, [](const std::string& entry) { return !entry.starts_with('/'); });
  std::map<std::string, std::string> providing;
  for (const std::string& name : entries.empty() ? Strings{} : user_provided_names(closure, id)) {
    const auto entry = std::ranges::find_if(entries, [&](const std::string& directory) {
      return is_file(directory + "/" + name) && !resolve::is_stub(directory + "/" + name);
    });
    if (entry != entries.end()) providing.emplace(*entry, name);
  }
  return providing;
}

}  // namespace

Closure with_kept_paths(Closure closure, const plan::EditSteps& steps, const BundledEdits& edits) {
  for (ComponentId id = 0; id < closure.size(); ++id) {
    Component& file = closure.components[id];
    if (file.is_linked()) continue;
    const Strings entries = split_nonempty(file.library->linkage().search_path(), ":");
    const Strings added = added_by_user(file, steps, edits);
    const std::map<std::string, std::string> providing = entries_for_user_provided(closure, id, entries);
    for (const std::string& entry : entries) {
      // The wheel's own files keep their `$ORIGIN` entries anyway.
      if (file.is_own() && resolve::is_origin_relative(entry)) continue;
      if (contains(added, entry) || providing.contains(entry)) add_once(file.kept_paths, entry);
    }
    for (const auto& [entry, name] : providing) {
      add_once(closure.findings,
               note(Rule::rpath, fmt::format("kept the absolute RPATH entry `{}`, which contains `{}`", entry, name),
                    "to remove the entry from the wheel's own files, pass `--remove-rpath`"));
    }
  }
  return closure;
}

namespace {

/// Indexes the libraries that will be renamed by each name that may refer to one: `libz.so.1.3`, `libz.so.1` and
/// `libz.so`.
std::map<std::string, std::vector<ComponentId>> renamed_by_name(const Closure& closure, const Options& options) {
  std::map<std::string, std::vector<ComponentId>> renamed;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    const Component& component = closure[id];
    if (!component.is_bundled() || component.is_variant || component.keeps_name(options)) continue;
    for (std::string name : {component.name, base_name(real_path(component.library->location))}) {
      for (; is_library_name(name); name.erase(name.rfind('.'))) add_once(renamed[name], id);
    }
  }
  return renamed;
}

/// True if `user` probably passes `name` to dlopen. A DT_NEEDED entry accounts for one occurrence of the name among the
/// file's strings, so any other occurrence is likely to be for dlopen.
bool seems_to_open(const resolve::Library& user, const std::string& name) {
  return std::ranges::count(user.file->body().mentioned, name) != std::ranges::count(user.linkage().needed, name);
}

}  // namespace

Closure with_opened_names(Closure closure, const resolve::Installation& wheel,
                          const resolve::ExternalLibraries& external, const Options& options) {
  const auto renamed = renamed_by_name(closure, options);
  Strings taken;
  for (const Component& component : closure.components) extend(taken, component.fixed_names);
  for (ComponentId id = 0; id < closure.size() && !renamed.empty(); ++id) {
    Component& user = closure.components[id];
    if (user.is_linked()) continue;
    for (const std::string& name : user.library->file->body().mentioned) {
      const auto targets = renamed.find(name);
      if (targets == renamed.end() || contains(targets->second, id) || !seems_to_open(*user.library, name)) continue;
      // These names already resolve, to a system library or to another library in the wheel.
      if (external.after_wheel(name) || contains(taken, name) || !wheel.own_named(name).empty()) continue;
      if (targets->second.size() > 1) {
        const Finding ambiguous =
            warning(Rule::dlopen,
                    fmt::format("`{}` appears to dlopen `{}`, which matches {} bundled libraries", user.library->name,
                                name, targets->second.size()),
                    fmt::format("pass `--include {}` to use the library that has that name on this system", name));
        add_once(closure.findings, refuse_unless_forced(ambiguous, options));
        continue;
      }
      add_once(closure.components[targets->second.front()].opened_as, name);
      add_once(user.opens, targets->second.front());
    }
  }
  return closure;
}

namespace {

plan::PlannedFile forwarder(const std::string& location, const Component& like, const elf::Linkage& linkage) {
  const Content content = content_of(elf::make_library(like.library->elf_info(), linkage));
  return {tree::make_file({wheel::shown(location), S_IFREG | 0755}, tree::examine(content)),
          {plan::Transform::generate}};
}

}  // namespace

Strings alias_names(const Component& component, const std::string& file_name) {
  Strings names = component.is_bundled() ? component.fixed_names : Strings{};
  extend(names, component.opened_as);
  std::erase(names, file_name);
  return names;
}

plan::Revision add_forwarders(const Closure& closure, const Placement& placement) {
  plan::Revision revision;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    const Placed& placed = placement[id];
    for (const std::string& name : alias_names(closure[id], placed.file_name())) {
      revision.put.push_back(forwarder(directory_of(placed.location) + "/" + name, closure[id],
                                       {.needed = {placed.file_name()}, .soname = name, .runpath = "$ORIGIN"}));
    }
  }
  return revision;
}

plan::PlannedFile preload_forwarder(const Component& component, const Placed& placed, const std::string& directory,
                                    policy::Libc libc) {
  elf::Linkage linkage{.needed = {placed.file_name()},
                       .runpath = origin_entry(directory, directory_of(placed.location))};
  if (libc == policy::Libc::musl) extend(linkage.needed, alias_names(component, placed.file_name()));
  return forwarder(fmt::format("{}/preload-{}", directory, placed.file_name()), component, linkage);
}

namespace {

using resolve::DependencyKind;
using resolve::Need;

Strings origin_entries(const Component& component) {
  Strings entries = split_nonempty(component.library->linkage().search_path(), ":");
  std::erase_if(entries, [](const std::string& entry) { return !resolve::is_origin_relative(entry); });
  return entries;
}

std::string expanded_directory(const std::string& entry, const std::string& origin) {
  return join_path("", resolve::expand_origin(entry, origin));
}

/// Computes the new DT_NEEDED entries, SONAME and RPATH of one file.
class Relinker {
 public:
  Relinker(const Closure& closure, const Placement& placement, const RelinkSettings& settings, ComponentId id)
      : closure_(closure),
        placement_(placement),
        settings_(settings),
        id_(id),
        file_(closure[id]),
        origin_(directory_of(placement[id].location)),
        changes_{placement[id].planned.file->elf_info()->linkage} {}

  elf::Changes run(const std::vector<ComponentId>& linked_vendors, Findings& findings) && {
    for (const Reference& reference : file_.references) update_needed(reference);
    std::vector<Reference> wanted = file_.references;
    if (file_.is_own() && wheel::in_site_packages(origin_)) add_included_targets(wanted);
    // A file that uses one linked vendor library, or calls dlopen, may open any of the others.
    if ((may_dlopen(file_) && wheel::in_site_packages(origin_)) ||
        std::ranges::any_of(wanted,
                            [&](const Reference& reference) { return contains(linked_vendors, reference.target); }))
      extend(targets_, linked_vendors);
    extend(targets_, wheel::in_site_packages(origin_) ? file_.opens : std::vector<ComponentId>{});
    if (!file_.vendor) add_direct_needed(wanted);
    for (const ComponentId chosen : file_.chosen) {
      if (closure_[chosen].is_variant) targets_.push_back(chosen);
    }
    if (placement_[id_].renamed) changes_.linkage.soname = placement_[id_].file_name();
    set_path(findings);
    return std::move(changes_);
  }

 private:
  /// Updates one DT_NEEDED entry to the final name of its library.
  void update_needed(const Reference& reference) {
    Strings& needed = changes_.linkage.needed;
    const bool needs_python = file_.for_program || file_.starts_python || settings_.libc == policy::Libc::android;
    if (reference.kind == DependencyKind::interpreter && !needs_python) std::erase(needed, reference.name);
    // A reference that varies is resolved through the DT_RPATH inherited from each top-level binary.
    if (!reference.target || reference.varies) return;
    const bool moved = origin_ != file_.library->directory();
    if (reference.kind == DependencyKind::own && resolve::is_origin_relative(reference.name) && !moved) return;
    targets_.push_back(*reference.target);
    const std::string name = placement_[*reference.target].file_name();
    if (reference.need != Need::needed || reference.name == name) return;
    changes_.renamed[reference.name] = name;
    std::ranges::replace(needed, reference.name, name);
  }

  /// Puts the included libraries on the file's RPATH, since any of the wheel's own files may be the one that opens
  /// them.
  void add_included_targets(std::vector<Reference>& wanted) {
    for (const Reference& reference : closure_.included) {
      if (!reference.target || reference.target == id_) continue;
      targets_.push_back(*reference.target);
      wanted.push_back(reference);
    }
  }

  [[nodiscard]] bool has_path_to(ComponentId from, ComponentId to) const {
    return std::ranges::any_of(origin_entries(closure_[from]), [&](const std::string& entry) {
      return expanded_directory(entry, directory_of(placement_[from].location)) ==
             directory_of(placement_[to].location);
    });
  }

  /// Adds DT_NEEDED entries for the dependencies of vendor libraries. The top of this file explains why.
  void add_direct_needed(const std::vector<Reference>& wanted) {
    std::vector<ComponentId> vendors;
    const auto visit = [&](const Reference& reference) {
      if (reference.target && reference.need != Need::plugin && !reference.varies && closure_[*reference.target].vendor)
        add_once(vendors, *reference.target);
    };
    std::ranges::for_each(wanted, visit);
    for (std::size_t done = 0; done < vendors.size();) {  // `visit` appends to `vendors`
      const ComponentId vendor = vendors[done++];
      for (const Reference& reference : closure_[vendor].references) {
        if (!reference.target || reference.need == Need::plugin || reference.varies) continue;
        const bool at_risk = reference.need == Need::needed ||
                             (reference.kind != DependencyKind::linked && !has_path_to(vendor, *reference.target));
        if (at_risk && reference.target != id_) {
          targets_.push_back(*reference.target);
          add_once(changes_.linkage.needed, placement_[*reference.target].file_name());
        }
        visit(reference);
      }
    }
  }

  [[nodiscard]] std::string entry_for(const std::string& directory) const {
    if (!wheel::in_site_packages(origin_) && wheel::in_site_packages(directory)) {
      throw refusal_error("cannot set an RPATH from `{}` to `{}`", file_.library->name, wheel::shown(directory))
          .with_note("the file is installed outside site-packages, so the relative path depends on the environment")
          .with_hint({"move the file into the package", "if the file is an executable, move it into `.data/scripts`"});
    }
    return origin_entry(origin_, directory);
  }

  /// Returns the `$ORIGIN` entries to keep. A bundled library keeps none, because they describe the build host's
  /// layout.
  [[nodiscard]] Strings kept_entries() const {
    if (file_.is_bundled()) return {};
    Strings entries = origin_entries(file_);
    if (origin_ == file_.library->directory()) return entries;
    for (std::string& entry : entries) entry = entry_for(expanded_directory(entry, file_.library->directory()));
    return entries;
  }

  [[nodiscard]] Strings directories_for_dlopen() const {
    Strings directories;
    if (settings_.dlopen_candidates.empty() || !may_dlopen(file_) || !wheel::in_site_packages(origin_))
      return directories;
    for (const ExternalWheels::DlopenCandidate& library : settings_.dlopen_candidates) {
      for (const std::string& directory : library.directories) add_once(directories, directory);
    }
    return directories;
  }

  [[nodiscard]] Strings path_entries() const {
    Strings entries = kept_entries();
    Strings directories;
    for (const std::string& entry : entries) directories.push_back(expanded_directory(entry, origin_));
    bool uses_bundle = false;
    for (const ComponentId target : targets_) {
      for (const std::string& directory : placement_[target].directories) {
        uses_bundle = uses_bundle || directory == settings_.directory;
        if (contains(directories, directory)) continue;
        directories.push_back(directory);
        entries.push_back(entry_for(directory));
      }
    }
    if (uses_bundle) {
      const auto bundle = entries.begin() + (std::ranges::find(directories, settings_.directory) - directories.begin());
      std::rotate(entries.begin(), bundle, std::next(bundle));
    }
    for (const std::string& directory : directories_for_dlopen()) {
      if (!contains(directories, directory)) entries.push_back(entry_for(directory));
    }
    // The kept absolute entries come last, so that a system's copy of a library never overrides a wheel's.
    for (const std::string& entry : file_.kept_paths) add_once(entries, entry);
    return entries;
  }

  /// Sets DT_RPATH, which is inherited and is searched before LD_LIBRARY_PATH. Android supports only DT_RUNPATH.
  void set_path(Findings& findings) {
    elf::Linkage& linkage = changes_.linkage;
    const Strings entries = path_entries();
    Strings before = split(linkage.search_path(), ":");
    const auto may_inherit = [&](ComponentId target) {
      return !closure_[target].is_own() || closure_[target].vendor || closure_[target].is_variant;
    };
    const bool inheritance_matters = std::ranges::any_of(targets_, may_inherit) ||
                                     std::ranges::any_of(file_.references, &Reference::varies) ||
                                     !directories_for_dlopen().empty();
    if (std::ranges::is_permutation(entries, before) && !inheritance_matters) return;

    std::erase_if(before, [&](const std::string& entry) {
      return resolve::is_origin_relative(entry) || contains(entries, entry);
    });
    if (!before.empty() && file_.is_own())
      add_once(findings,
               warning(Rule::rpath, "removed RPATH entries that point outside the wheel: " + format_list(before),
                       "to keep a directory that exists on users' systems, pass `--add-rpath DIR`"));
    linkage.rpath.reset();
    linkage.runpath.reset();
    if (entries.empty()) return;
    (settings_.libc == policy::Libc::android ? linkage.runpath : linkage.rpath) = join(entries, ":");
  }

  const Closure& closure_;
  const Placement& placement_;
  const RelinkSettings& settings_;
  ComponentId id_;
  const Component& file_;
  std::string origin_;
  elf::Changes changes_;
  std::vector<ComponentId> targets_;  ///< the libraries that the file's RPATH must find
};

/// Returns the name that `--only` matches the file by.
std::string name_for_edits(const Component& component, const RelinkSettings& settings) {
  return component.is_own() ? component.library->name : wheel::shown(settings.directory + "/" + component.name);
}

}  // namespace

bool may_dlopen(const Component& component) {
  return component.is_own() && !component.vendor &&
         std::ranges::count(component.library->elf_info().imports, "dlopen", &elf::Import::name) != 0;
}

std::string origin_entry(const std::string& from, const std::string& to) {
  const std::string relative = relative_path(from, to);
  if (relative.find_first_of(":$") != std::string::npos) {
    throw refusal_error("cannot use the directory `{}` in an RPATH", relative)
        .with_hint("choose a directory name without `:` or `$`");
  }
  return relative == "." ? "$ORIGIN" : "$ORIGIN/" + relative;
}

plan::Revision relink(const Closure& closure, const Placement& placement, const RelinkSettings& settings,
                      Workers& workers) {
  struct Relinking {
    plan::PlannedFile planned;
    elf::Changes changes;
    Findings findings{};
  };
  std::vector<ComponentId> linked_vendors;
  bool bundles_any = false;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    bundles_any = bundles_any || closure[id].is_bundled();
    if (closure[id].is_linked() && closure[id].vendor) linked_vendors.push_back(id);
  }

  plan::Revision revision;
  std::vector<Relinking> jobs;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    if (closure[id].is_linked()) continue;
    const plan::PlannedFile& planned = placement[id].planned;
    const std::string name = name_for_edits(closure[id], settings);
    Relinking& job = jobs.emplace_back(Relinking{planned, {planned.file->elf_info()->linkage}});
    if (closure[id].vendor && !is_on_for(settings.edits, &plan::Edits::modify_vendor, name)) continue;
    // If nothing is bundled and editing is forbidden, the load rules decide whether the wheel works unchanged.
    if (!settings.may_patch && !bundles_any) continue;
    job.changes = Relinker(closure, placement, settings, id).run(linked_vendors, revision.findings);
    for (const plan::Edits& step : settings.edits) {
      if (step.selects(name)) job.changes.page_size = std::max(job.changes.page_size, step.page_size);
    }
    if (!settings.may_patch && job.changes.linkage != planned.file->elf_info()->linkage) {
      throw refusal_error("`{}` must be edited, but `--patcher none` forbids editing", planned.file->name())
          .with_hint("remove `--patcher none`");
    }
  }

  workers.for_each(jobs.size(), [&](std::size_t i) {
    Relinking& job = jobs[i];
    const tree::FilePtr edited = plan::with_linkage(job.planned.file, job.changes, job.findings);
    if (std::exchange(job.planned.file, edited) != edited) job.planned.transforms.push_back(plan::Transform::relink);
  });
  for (const Relinking& job : jobs) {
    extend(revision.findings, job.findings);
    if (!job.planned.transforms.empty()) revision.put.push_back(job.planned);
  }
  return revision;
}

}  // namespace wheelfix::bundle
