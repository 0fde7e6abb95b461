#include "wheelfix/plan/edits.hpp"

#include "wheelfix/elf/strip.hpp"
#include "wheelfix/gpu/prune.hpp"

namespace wheelfix::plan {
namespace {

/// As patchelf does: an absolute entry stays only if it is allowed and is the first to hold some needed library.
Strings shrunk(const Strings& entries, const Edits& edits, const resolve::Library& file, const Context& context) {
  const Strings prefixes = words(edits.allowed_rpath_prefixes, ":");
  const policy::Platform platform = policy::platform_of(file.facts());
  Strings unfound = file.linkage().needed;
  Strings kept;
  Strings ignored;
  for (const std::string& entry : entries) {
    const bool allowed =
        prefixes.empty() || std::ranges::any_of(prefixes, [&](const auto& it) { return entry.starts_with(it); });
    const auto here = [&](const std::string& name) {
      return context.host.usable(entry + "/" + name, platform, ignored) != nullptr;
    };
    if (!entry.starts_with('/') || (allowed && std::erase_if(unfound, here) != 0)) kept.push_back(entry);
  }
  return kept;
}

void change_path(elf::Linkage& linkage, const Edits& edits, const resolve::Library& file, const Context& context) {
  const bool had_path = linkage.rpath || linkage.runpath;
  const bool had_rpath = linkage.rpath && !linkage.runpath;
  Strings entries = split(edits.set_rpath.value_or(linkage.search_path()), ":");
  if (edits.remove_rpath) entries.clear();
  if (edits.shrink_rpath) entries = shrunk(entries, edits, file, context);
  for (const std::string& entry : split(join(edits.add_rpath, ":"), ":")) add_once(entries, entry);

  const bool none = entries.empty() && (edits.remove_rpath || !had_path);
  const bool as_rpath = edits.force_rpath || (had_rpath && file.origin == resolve::Origin::wheel);
  linkage.rpath = !none && as_rpath ? std::optional(join(entries, ":")) : std::nullopt;
  linkage.runpath = !none && !as_rpath ? std::optional(join(entries, ":")) : std::nullopt;
  if (had_rpath && linkage.runpath) {
    context.notes.push_back({"DT_RPATH became DT_RUNPATH, which the libraries that it loads do not inherit",
                             "pass `--force-rpath` to keep DT_RPATH"});
  }
}

void change_needed(elf::Changes& changes, const Edits& edits) {
  Strings needed;
  for (const std::string& name : changes.linkage.needed) {
    if (matches_any(edits.remove_needed, name)) continue;
    const auto rule =
        std::ranges::find_if(edits.replace_needed, [&](const auto& it) { return matches(it.first, name); });
    if (rule == edits.replace_needed.end()) {
      needed.push_back(name);
      continue;
    }
    changes.renamed[name] = rule->second;
    add_once(needed, rule->second);
  }
  const std::set<std::string> added(edits.add_needed.begin(), edits.add_needed.end());
  changes.linkage.needed.clear();
  std::ranges::copy_if(added, std::back_inserter(changes.linkage.needed),
                       [&](const auto& name) { return !contains(needed, name); });
  extend(changes.linkage.needed, needed);
}

void take(resolve::Member& member, const elf::Edited& edited, Notes& notes) {
  member.item.content = edited.content;
  member.facts = edited.facts;
  for (const Note& note : edited.notes)
    notes.push_back({fmt::format("{}: {}", member.name(), note.warning), note.hint});
}

gpu::Archs keep_arch(resolve::Member& member, const gpu::ArchList& wanted, Notes& notes) {
  const gpu::Archs& gpus = wanted.gpus;
  const gpu::DeviceCode code = gpu::read_device_code(member.item.content);
  gpu::Archs served;
  std::ranges::copy_if(gpus, std::back_inserter(served), [&](const gpu::Arch& gpu) { return code.serves(gpu); });
  if (code.unrecognised || !std::ranges::all_of(code.containers, &gpu::Container::prunable)) {
    notes.push_back({fmt::format("{}: some of its device code has a layout that cannot be pruned, and is left as it is",
                                 member.name())});
  }
  if (!served.empty()) {
    member.item.content = gpu::prune(member.item.content, code, wanted);
  } else if (!code.containers.empty()) {
    notes.push_back({fmt::format("{}: none of its device code serves {}, so it is left as it is", member.name(),
                                 listed(gpu::names_of(gpus)))});
  }
  return served;
}

}  // namespace

bool Edits::changes_linkage() const {
  return changes_path() || !remove_needed.empty() || !add_needed.empty() || !replace_needed.empty() || soname ||
         interpreter || no_default_lib || set_execstack || clear_execstack || !clear_symbol_version.empty();
}

bool Edits::selected_by(const Strings& globs, const std::string& member) {
  return matches_any(globs, member) || matches_any(globs, base_name(member));
}

elf::Changes changes_for(const Edits& edits, const resolve::Library& file, const Context& context) {
  // In a wheel an edit passes over the files that it does not suit. Of a file named outright, it is demanded.
  const bool demanded = file.origin != resolve::Origin::wheel;
  elf::Changes changes{.linkage = file.linkage(), .page_size = edits.page_size};
  elf::Linkage& linkage = changes.linkage;
  if (edits.set_execstack) linkage.stack = elf::Stack::executable;
  if (edits.clear_execstack && (demanded || policy::wants_executable_stack(file.facts())))
    linkage.stack = elf::Stack::plain;
  if (!file.facts().dynamic && !demanded) return changes;

  if (edits.soname && (demanded || !file.facts().program)) linkage.soname = edits.soname;
  if (edits.interpreter && (demanded || linkage.interpreter)) linkage.interpreter = edits.interpreter;
  if (edits.changes_path()) change_path(linkage, edits, file, context);
  linkage.no_default_lib = linkage.no_default_lib || edits.no_default_lib;
  change_needed(changes, edits);
  for (const std::string& name : demanded ? Strings{} : edits.add_needed) {
    if (name == file.file_name() || name == file.linkage().soname) std::erase(linkage.needed, name);  // not itself
  }
  changes.unversioned = edits.clear_symbol_version;
  return changes;
}

void apply(resolve::Member& member, const elf::Changes& changes, Notes& notes) {
  // A removed name stays among the strings, where it says nothing of dlopen.
  std::erase_if(member.mentioned,
                [&](const std::string& name) { return contains(member.facts->linkage.needed, name); });
  take(member, within(member.name(), [&] { return elf::edit(member.item.content, member.facts, changes); }), notes);
}

gpu::Archs slim(resolve::Member& member, const Edits& edits, Notes& notes) {
  return within(member.name(), [&] {
    if (edits.strip) take(member, elf::strip(member.item.content, member.facts), notes);
    return edits.keep_arch.empty() ? gpu::Archs{} : keep_arch(member, edits.keep_arch, notes);
  });
}

}  // namespace wheelfix::plan
