#include "wheelfix/plan/linkage_edits.hpp"

#include <set>

#include "wheelfix/elf/strip.hpp"
#include "wheelfix/plan/shrinking.hpp"

namespace wheelfix::plan {
namespace {

void change_path(elf::Linkage& linkage, const Edits& edits, const tree::FilePtr& file,
                 const resolve::Installation& home, Demand demand, const Context& context, Findings& findings) {
  const bool had_path = linkage.rpath || linkage.runpath;
  const bool had_rpath = linkage.rpath && !linkage.runpath;
  bool as_rpath = edits.force_rpath || (had_rpath && demand == Demand::where_it_suits);
  Strings entries = split(edits.set_rpath ? *edits.set_rpath : file->facts()->linkage.search_path(), ":");
  if (edits.remove_rpath) entries.clear();
  if (edits.shrink_rpath) {
    as_rpath = as_rpath || had_rpath;  // shrinking is to change nothing that loads
    entries = shrunk_path(file, {edits.allowed_rpath_prefixes, as_rpath}, home, context.catalogue, context.host);
  }
  for (const std::string& entry : split(join(edits.add_rpath, ":"), ":")) add_once(entries, entry);

  linkage.rpath.reset();
  linkage.runpath.reset();
  if (entries.empty() && (edits.remove_rpath || !had_path)) return;
  (as_rpath ? linkage.rpath : linkage.runpath) = join(entries, ":");
  if (had_rpath && !as_rpath) {
    findings.push_back(warning(Rule::rpath,
                               "DT_RPATH became DT_RUNPATH, which the libraries that it loads do not inherit",
                               "pass `--force-rpath` to keep DT_RPATH"));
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

}  // namespace

elf::Changes linkage_changes(const Edits& edits, const tree::FilePtr& file, const resolve::Installation& home,
                             Demand demand, const Context& context, Findings& findings) {
  const bool demanded = demand == Demand::always;
  const elf::Facts& facts = *file->facts();
  elf::Changes changes{.linkage = facts.linkage, .page_size = edits.page_size};
  elf::Linkage& linkage = changes.linkage;
  if (elf::is_debug_file(file->content(), facts)) return changes;
  if (edits.os_abi != facts.os_abi) changes.os_abi = edits.os_abi;
  if (edits.set_execstack) linkage.stack = elf::Stack::executable;
  if (edits.clear_execstack && (demanded || policy::wants_executable_stack(facts))) linkage.stack = elf::Stack::plain;
  if (!facts.dynamic && !demanded) return changes;

  if (edits.soname && (demanded || !facts.program)) linkage.soname = edits.soname;
  if (edits.interpreter && (demanded || linkage.interpreter)) linkage.interpreter = edits.interpreter;
  if (edits.changes_path()) change_path(linkage, edits, file, home, demand, context, findings);
  linkage.no_default_lib = linkage.no_default_lib || edits.no_default_lib;
  change_needed(changes, edits);
  for (const std::string& name : edits.add_needed) {
    const bool itself = name == base_name(file->name()) || name == facts.linkage.soname;
    if (itself && !demanded) std::erase(linkage.needed, name);
  }
  changes.unversioned = edits.clear_symbol_version;
  changes.renamed_symbols = edits.rename_symbols;
  changes.add_debug_tag = edits.add_debug_tag;
  return changes;
}

}  // namespace wheelfix::plan
