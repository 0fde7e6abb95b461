#include "wheelfix/plan/file_edits.hpp"

#include <set>

#include "plan/slimming.hpp"
#include "wheelfix/elf/strip.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/resolve/load_models.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::plan {
namespace {

/// Returns the library that `file` would be with `entries` as its RPATH or RUNPATH.
resolve::LibraryPtr with_path(const tree::FilePtr& file, const std::string& location, const Strings& entries,
                              bool is_inherited) {
  auto elf_info = std::make_shared<elf::ElfInfo>(*file->elf_info());
  elf_info->linkage.rpath.reset();
  elf_info->linkage.runpath.reset();
  (is_inherited ? elf_info->linkage.rpath : elf_info->linkage.runpath) = join(entries, ":");
  return std::make_shared<resolve::Library>(
      resolve::Library{resolve::Origin::own, location, file->name(), file->with_body({file->content(), elf_info})});
}

}  // namespace

Strings shrunk_path(const tree::FilePtr& file, const ShrinkOptions& options, const resolve::Installation& installation,
                    const gpu::Catalogue& catalogue, resolve::SystemLibraries& system_libraries) {
  const Strings prefixes = split_nonempty(options.allowed_prefixes, ":");
  Strings entries = split_nonempty(file->elf_info()->linkage.search_path(), ":");
  std::erase_if(entries, [&](const std::string& entry) {
    const auto allows = [&](const std::string& prefix) { return entry.starts_with(prefix); };
    return entry.starts_with('/') && !prefixes.empty() && std::ranges::none_of(prefixes, allows);
  });
  // A library that a relative entry provides here may be missing elsewhere, so also search without those entries.
  Strings absolute = entries;
  std::erase_if(absolute, [](const std::string& entry) { return !entry.starts_with('/'); });
  if (absolute.empty()) return entries;

  const resolve::ExternalLibraries external{catalogue, resolve::platform_of(*file)};
  const std::string location = installation.tree().location_of(file->name());
  std::set<std::string> used;
  for (const Strings& path : {entries, absolute}) {
    const resolve::LibraryPtr root = with_path(file, location, path, options.is_inherited);
    const resolve::Graph graph = resolve::load_by_search_paths(root, installation, external, system_libraries);
    graph.for_each_dependency([&](const resolve::Load& load, const resolve::Edge& edge) {
      if (!edge.has_target() || (edge.from != 0 && !options.is_inherited)) return;
      // A system library's name starts with the entry that it was found through, spelled exactly as in the file.
      const std::string& found = load.library(edge.to).name;
      if (found.ends_with("/" + edge.name())) used.insert(found.substr(0, found.size() - edge.name().size() - 1));
    });
  }
  Strings kept;
  for (const std::string& entry : entries) {
    // Only the loader knows what `$LIB` and `$PLATFORM` expand to.
    if (!entry.starts_with('/') || used.erase(entry) != 0 || has(entry, "$")) kept.push_back(entry);
  }
  return kept;
}

namespace {

void change_path(elf::Linkage& linkage, const Edits& edits, const tree::FilePtr& file,
                 const resolve::Installation& installation, IfUnsuitable if_unsuitable, const Context& context,
                 Findings& findings) {
  const bool had_path = linkage.rpath || linkage.runpath;
  const bool had_rpath = linkage.rpath && !linkage.runpath;
  bool as_rpath = edits.force_rpath || (had_rpath && if_unsuitable == IfUnsuitable::skip);
  Strings entries = split(edits.set_rpath ? *edits.set_rpath : file->elf_info()->linkage.search_path(), ":");
  if (edits.remove_rpath) entries.clear();
  if (edits.shrink_rpath) {
    as_rpath = as_rpath || had_rpath;  // shrinking must not change what loads
    entries = shrunk_path(file, {edits.allowed_rpath_prefixes, as_rpath}, installation, context.catalogue,
                          context.system_libraries);
  }
  for (const std::string& entry : split(join(edits.add_rpath, ":"), ":")) add_once(entries, entry);

  linkage.rpath.reset();
  linkage.runpath.reset();
  if (entries.empty() && (edits.remove_rpath || !had_path)) return;
  (as_rpath ? linkage.rpath : linkage.runpath) = join(entries, ":");
  if (had_rpath && !as_rpath) {
    findings.push_back(
        warning(Rule::rpath, "DT_RPATH was converted to DT_RUNPATH", "pass `--force-rpath` to keep DT_RPATH")
            .with_note("ld.so does not search DT_RUNPATH for indirect dependencies"));
  }
}

void change_needed(elf::Changes& changes, const Edits& edits) {
  Strings needed;
  for (const std::string& name : changes.linkage.needed) {
    if (matches_any(edits.remove_needed, name)) continue;
    const auto rule =
        std::ranges::find_if(edits.replace_needed, [&](const auto& pair) { return matches(pair.first, name); });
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

elf::Changes linkage_changes(const Edits& edits, const tree::FilePtr& file, const resolve::Installation& installation,
                             IfUnsuitable if_unsuitable, const Context& context, Findings& findings) {
  const bool is_required = if_unsuitable == IfUnsuitable::fail;
  const elf::ElfInfo& elf_info = *file->elf_info();
  elf::Changes changes{.linkage = elf_info.linkage, .page_size = edits.page_size};
  elf::Linkage& linkage = changes.linkage;
  if (elf::is_debug_file(file->content(), elf_info)) return changes;
  if (edits.os_abi != elf_info.os_abi) changes.os_abi = edits.os_abi;
  if (edits.set_execstack) linkage.stack = elf::Stack::executable;
  if (edits.clear_execstack && (is_required || policy::wants_executable_stack(elf_info)))
    linkage.stack = elf::Stack::plain;
  if (!elf_info.dynamic && !is_required) return changes;

  if (edits.soname && (is_required || !elf_info.program)) linkage.soname = edits.soname;
  if (edits.interpreter && (is_required || linkage.interpreter)) linkage.interpreter = edits.interpreter;
  if (edits.changes_path()) change_path(linkage, edits, file, installation, if_unsuitable, context, findings);
  linkage.no_default_lib = linkage.no_default_lib || edits.no_default_lib;
  change_needed(changes, edits);
  for (const std::string& name : edits.add_needed) {
    const bool itself = name == base_name(file->name()) || name == elf_info.linkage.soname;
    if (itself && !is_required) std::erase(linkage.needed, name);
  }
  changes.unversioned = edits.clear_symbol_version;
  changes.renamed_symbols = edits.rename_symbols;
  changes.add_debug_tag = edits.add_debug_tag;
  return changes;
}

namespace {

/// A pending change to one file's linkage. Any worker thread may apply it.
struct LinkageEdit {
  std::size_t index;
  elf::Changes changes;
  Findings findings{};
};

}  // namespace

EditedFiles edit_files(const std::vector<tree::FilePtr>& files, const tree::Tree& tree, const Edits& step,
                       IfUnsuitable if_unsuitable, const Context& context) {
  EditedFiles edited;
  for (const tree::FilePtr& file : files) edited.files.push_back({file});
  if (!step.changes_elf()) return edited;

  const resolve::Installation installation(tree);
  std::vector<LinkageEdit> jobs;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const tree::FilePtr& file = files[i];
    edited.matched.names.push_back(file->name());
    if (!step.selects(file->name())) continue;
    Findings findings;
    elf::Changes changes = linkage_changes(step, file, installation, if_unsuitable, context, findings);
    const bool is_vendors =
        step.slims()
            ? resolve::is_vendor_file(file->name(), installation, context.catalogue)
            : context.catalogue.is_vendors(file->name(), installation.distribution_at(tree.location_of(file->name())));
    if (step.modify_vendor || elf::is_stub(*file->elf_info()) || !is_vendors) {
      edited.matched.files.push_back(file);
      jobs.push_back({i, std::move(changes), std::move(findings)});
    } else if (step.slims() || changes.linkage != file->elf_info()->linkage || !changes.has_only_linkage()) {
      edited.matched.skipped_vendor_files.push_back(file);
    }
  }

  const Findings driver_findings = require_driver_for_zstd(edited.matched.files, step, context);
  const EditedFiles slim = slim_files(edited.matched.files, tree, step, context);
  edited.matched.add(slim.matched);
  edited.findings = slim.findings;
  extend(edited.findings, driver_findings);
  edited.slimming_outputs = slim.slimming_outputs;
  context.workers.for_each(jobs.size(), [&](std::size_t i) {
    PlannedFile& planned = edited.files[jobs[i].index] = slim.files[i];
    planned.file = with_linkage(planned.file, jobs[i].changes, jobs[i].findings);
    if (planned.file != slim.files[i].file) planned.transforms.push_back(Transform::edit);
  });
  for (const LinkageEdit& job : jobs) extend(edited.findings, job.findings);
  return edited;
}

tree::FilePtr with_edit(const tree::FilePtr& file, const elf::Edited& edited, Findings& findings) {
  add_for_file(findings, file->name(), edited.findings);
  // A removed DT_NEEDED name remains in the string table, where it must not be mistaken for an argument of dlopen.
  Strings mentioned = file->body().mentioned;
  std::erase_if(mentioned, [&](const std::string& name) { return contains(file->elf_info()->linkage.needed, name); });
  Strings unlisted = file->body().unlisted;
  for (const std::string& name : file->elf_info()->linkage.needed) {
    if (!contains(edited.elf_info->linkage.needed, name)) unlisted.push_back(name);
  }
  return file->with_body({edited.content, edited.elf_info, "", mentioned, unlisted});
}

tree::FilePtr with_linkage(const tree::FilePtr& file, const elf::Changes& changes, Findings& findings) {
  const elf::Edited edited =
      with_context(file->name(), [&] { return elf::edit(file->content(), file->elf_info(), changes); });
  return edited.content.is(file->content()) ? file : with_edit(file, edited, findings);
}

}  // namespace wheelfix::plan
