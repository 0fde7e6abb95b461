#include "wheelfix/bundle/kept_paths.hpp"

#include "wheelfix/io/file.hpp"

namespace wheelfix::bundle {
namespace {

Strings added_by_user(const Component& file, const plan::EditSteps& steps, const BundledEdits& edits) {
  const std::string name = file.is_own() ? file.library->name : edits.member_name(file.name);
  Strings entries;
  for (const plan::Edits& step : steps) {
    if (!step.selects(name) || (file.is_bundled() && step.only.empty())) continue;
    extend(entries, words(step.set_rpath.value_or(""), ":"));
    extend(entries, words(join(step.add_rpath, ":"), ":"));
  }
  return entries;
}

/// The libraries that are left to the user's machine, and are sought on this file's path. DT_RPATH is inherited.
Strings sought_outside(const Closure& closure, ComponentId id) {
  const bool is_inherited = !closure[id].library->linkage().runpath;
  Strings names;
  for (const ComponentId user : is_inherited ? closure.reached_from(id) : std::vector{id}) {
    for (const Reference& it : closure[user].references) {
      if (it.reason.kind == resolve::Reason::Kind::excluded || it.kind == resolve::DependencyKind::user_provided)
        add_once(names, it.name);
    }
  }
  return names;
}

/// The absolute entries at which the search for such a library ends on this machine, each with one that it finds.
std::map<std::string, std::string> leading_outside(const Closure& closure, ComponentId id, Strings entries) {
  std::erase_if(entries, [](const std::string& it) { return !it.starts_with('/'); });
  std::map<std::string, std::string> leading;
  for (const std::string& name : entries.empty() ? Strings{} : sought_outside(closure, id)) {
    const auto entry = std::ranges::find_if(
        entries, [&](const std::string& it) { return is_file(it + "/" + name) && !resolve::is_stub(it + "/" + name); });
    if (entry != entries.end()) leading.emplace(*entry, name);
  }
  return leading;
}

}  // namespace

Closure with_kept_paths(Closure closure, const plan::EditSteps& steps, const BundledEdits& edits) {
  for (ComponentId id = 0; id < closure.size(); ++id) {
    Component& file = closure.components[id];
    if (file.is_linked()) continue;
    const Strings entries = words(file.library->linkage().search_path(), ":");
    const Strings added = added_by_user(file, steps, edits);
    const std::map<std::string, std::string> leading = leading_outside(closure, id, entries);
    for (const std::string& entry : entries) {
      // The wheel's own files keep their `$ORIGIN` entries anyway.
      if (file.is_own() && resolve::is_origin_relative(entry)) continue;
      if (contains(added, entry) || leading.contains(entry)) add_once(file.kept_paths, entry);
    }
    for (const auto& [entry, name] : leading) {
      add_once(closure.findings,
               note(Rule::rpath, fmt::format("`{}` stays in search paths, since `{}` is found there", entry, name),
                    "`--remove-rpath` takes it out of the wheel's own files"));
    }
  }
  return closure;
}

}  // namespace wheelfix::bundle
