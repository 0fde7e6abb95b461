#include "wheelfix/plan/wiring.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Class;
using resolve::Need;

Strings origin_entries(const Part& part) {
  Strings entries = words(part.library->linkage().search_path(), ":");
  std::erase_if(entries, [](const std::string& entry) { return !resolve::is_origin_relative(entry); });
  return entries;
}

std::string directory_meant(const std::string& entry, const Part& part) {
  return join_path(directory_of(part.location), "." + entry.substr(entry[1] == '{' ? 9 : 7));
}

bool reaches(const Part& from, const Part& to) {
  return std::ranges::any_of(origin_entries(from), [&](const auto& entry) {
    return directory_meant(entry, from) == directory_of(to.location);
  });
}

/// What the vendor files among `uses` might miss. Their dependencies, which LD_LIBRARY_PATH would capture before their
/// own DT_RUNPATH; and the companions that their path does not reach, since a dlopen inherits no DT_RPATH.
std::vector<const Part*> pins_for(const std::vector<Use>& uses) {
  std::vector<const Part*> vendors;
  std::vector<const Part*> pins;
  const auto follow = [&](const Use& use) {
    if (use.part != nullptr && use.part->vendor && use.need != Need::plugin) add_once(vendors, use.part);
  };
  std::ranges::for_each(uses, follow);
  std::size_t done = 0;
  while (done < vendors.size()) {  // it grows as we go
    const Part& vendor = *vendors[done++];
    for (const Use& use : vendor.uses) {
      if (use.part == nullptr || use.need == Need::plugin) continue;
      if (use.need == Need::needed || (use.kind != Class::linked && !reaches(vendor, *use.part)))
        add_once(pins, use.part);
      follow(use);
    }
  }
  return pins;
}

std::string entry_for(const std::string& directory, const Part& part) {
  const std::string from = directory_of(part.location);
  if (!wheel::in_site_packages(from) && wheel::in_site_packages(directory)) {
    throw refused("`{}` is installed outside site-packages, from where no fixed path leads to `{}`",
                  part.library->name(), wheel::shown(directory))
        .with_hint("move it into the package, or if it is a program, into `.data/scripts`");
  }
  const std::string relative = relative_path(from, directory);
  if (relative.find_first_of(":$") != std::string::npos)
    throw refused("the directory `{}` cannot stand in a search path", relative);
  return relative == "." ? "$ORIGIN" : "$ORIGIN/" + relative;
}

Strings search_path(const Part& part, const Strings& directories, const std::string& bundle_directory) {
  // A bundled library's own entries spoke of this machine's layout.
  Strings entries = part.bundled() ? Strings{} : origin_entries(part);
  for (const std::string& directory : directories) {
    auto there =
        std::ranges::find_if(entries, [&](const auto& entry) { return directory_meant(entry, part) == directory; });
    if (there == entries.end()) there = entries.insert(there, entry_for(directory, part));
    if (directory == bundle_directory) std::rotate(entries.begin(), there, std::next(there));
  }
  return entries;
}

/// Brings DT_NEEDED in line with the names that files will have. Returns the parts that it leads to.
std::vector<const Part*> rename_needed(const Part& part, policy::Libc libc, elf::Changes& changes) {
  Strings& needed = changes.linkage.needed;
  std::vector<const Part*> targets;
  for (const Use& use : part.uses) {
    if (use.kind == Class::interpreter && !part.for_program && libc != policy::Libc::android)
      std::erase(needed, use.name);
    if (use.part == nullptr || (use.kind == Class::wheel && resolve::is_origin_relative(use.name))) continue;
    targets.push_back(use.part);
    if (use.need != Need::needed || use.name == use.part->file_name()) continue;
    changes.renamed[use.name] = use.part->file_name();
    std::ranges::replace(needed, use.name, use.part->file_name());
  }
  return targets;
}

/// What a file may dlopen: whatever was included, and once it uses one linked vendor library, any other.
std::vector<const Part*> opened_by(const Part& part, const Closure& closure, std::vector<Use>& uses) {
  std::vector<const Part*> targets;
  for (const Use& use : closure.included) {
    if (part.bundled() || !wheel::in_site_packages(part.location) || use.part == nullptr || use.part == &part) continue;
    targets.push_back(use.part);
    uses.push_back(use);
  }
  const auto linked_vendor = [](const Part* it) { return it != nullptr && it->kind == Class::linked && it->vendor; };
  for (const Part& other : closure.parts) {
    if (linked_vendor(&other) && std::ranges::any_of(uses, linked_vendor, &Use::part)) targets.push_back(&other);
  }
  return targets;
}

}  // namespace

elf::Changes wiring_for(const Part& part, const Closure& closure, const std::string& bundle_directory,
                        policy::Libc libc, const Linker& linker, Notes& notes) {
  const elf::Linkage& before = part.library->linkage();
  elf::Changes changes{before};
  std::vector<Use> uses = part.uses;
  std::vector<const Part*> targets = rename_needed(part, libc, changes);
  extend(targets, opened_by(part, closure, uses));
  for (const Part* pin : part.vendor ? std::vector<const Part*>{} : pins_for(uses)) {
    if (pin == &part) continue;
    targets.push_back(pin);
    add_once(changes.linkage.needed, pin->file_name());
  }
  if (part.bundled() && !part.keeps_name) changes.linkage.soname = part.file_name();

  Strings directories;
  for (const Part* target : targets) {
    for (const std::string& directory : linker.directories_of(*target->library, target->location))
      add_once(directories, directory);
  }
  // Whether something that it loads may depend on inheriting its path.
  const bool inherited =
      std::ranges::any_of(targets, [](const Part* it) { return it->kind != Class::wheel || it->vendor; });
  const Strings entries = search_path(part, directories, bundle_directory);
  Strings dropped = split(before.search_path(), ":");
  if (entries == dropped && !inherited) return changes;
  std::erase_if(dropped, resolve::is_origin_relative);
  if (!dropped.empty() && !part.bundled())
    add_once(notes, Note{"dropped from search paths, as they do not travel with the wheel: " + listed(dropped)});
  changes.linkage.rpath = changes.linkage.runpath = std::nullopt;
  if (!entries.empty())
    (libc == policy::Libc::android ? changes.linkage.runpath : changes.linkage.rpath) = join(entries, ":");
  return changes;
}

}  // namespace wheelfix::plan
