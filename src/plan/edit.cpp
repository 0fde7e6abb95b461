#include "wheelfix/plan/edit.hpp"

#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/members.hpp"
#include "wheelfix/resolve/site.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Contents;
using resolve::Library;
using resolve::Member;

bool is_protected(const Member& member, const Edits& edits, const Context& context) {
  return !edits.modify_vendor && context.catalogue.vendor(base_name(member.name())) != nullptr;
}

Strings needed_patterns(const Edits& edits) {
  Strings patterns = edits.remove_needed;
  for (const auto& [from, to] : edits.replace_needed) patterns.push_back(from);
  return patterns;
}

void require_names_match(const Edits& edits, const std::vector<Member*>& files, const std::vector<Member*>& skipped,
                         Notes& notes) {
  Strings needed;
  for (const Member* file : files) {
    for (const std::string& name : file->facts->linkage.needed) add_once(needed, name);
  }
  for (const std::string& symbol : edits.clear_symbol_version) {
    const auto has_symbol = [&](const Member* it) {
      return it->facts->exports.provides(symbol) ||
             std::ranges::count(it->facts->imports, symbol, &elf::Import::name) != 0;
    };
    if (std::ranges::none_of(files, has_symbol)) require_match(edits, "--clear-symbol-version", symbol, {}, notes);
  }
  for (const std::string& pattern : needed_patterns(edits)) {
    const auto matched = [&](const std::string& name) { return matches(pattern, name); };
    const auto vendor = std::ranges::find_if(
        skipped, [&](const Member* it) { return std::ranges::any_of(it->facts->linkage.needed, matched); });
    if (vendor != skipped.end() && std::ranges::none_of(needed, matched)) {
      unmatched(edits, fmt::format("only the vendor file `{}` needs `{}`", (*vendor)->name(), pattern),
                "pass `--modify-vendor` to edit it, if its licence allows that", notes);
    } else {
      require_match(edits, contains(edits.remove_needed, pattern) ? "--remove-needed" : "--replace-needed", pattern,
                    needed, notes);
    }
  }
}

resolve::LibraryPtr find_own(const resolve::Site& site, const Library& file, const std::string& name) {
  const auto found = std::ranges::find_if(site.own(), [&](const resolve::LibraryPtr& own) {
    return own->facts().machine == file.facts().machine && (own->file_name() == name || own->linkage().soname == name);
  });
  return found == site.own().end() ? nullptr : *found;
}

/// Looks in the wheel, if there is one, and then on this machine.
resolve::Lookup lookup_for(const Library& file, const resolve::Site& site, const Context& context) {
  return [&](const std::string& name) {
    if (resolve::LibraryPtr own = find_own(site, file, name)) return own;
    resolve::Request request{file, file, name, resolve::Need::needed, {}};
    for (const std::string& directory : context.from) request.directories.push_back({directory, ""});
    extend(request.directories, context.host.environment_path());
    for (const std::string& entry : words(file.linkage().search_path(), ":"))
      request.directories.push_back({resolve::expand_origin(entry, file), ""});
    return context.host.find(request, policy::platform_of(file.facts())).library;
  };
}

elf::Changes checked_changes(const Edits& edits, const Library& file, const resolve::Site& site,
                             const Context& context) {
  elf::Changes changes = changes_for(edits, file, context);
  if (edits.force || edits.remove_needed.empty()) return changes;
  std::vector<resolve::LibraryPtr> siblings;
  for (const std::string& name : changes.linkage.needed) {
    if (resolve::LibraryPtr own = find_own(site, file, name)) siblings.push_back(own);
  }
  require_unused(file, changes, siblings, lookup_for(file, site, context), context);
  return changes;
}

gpu::Archs edit_files(Contents& contents, const resolve::Site& site, const Edits& edits, const Context& context) {
  std::vector<Member*> files;
  std::vector<Member*> skipped;
  for (Member& member : contents.members) {
    if (member.facts && edits.selects(member.name()))
      (is_protected(member, edits, context) ? skipped : files).push_back(&member);
  }
  require_names_match(edits, files, skipped, context.notes);

  const auto as_library = [](const Member& it) {
    return Library{resolve::Origin::wheel, wheel::installed_location(it.name()), it};
  };
  Strings spared;
  for (const Member* member : skipped) {
    if (edits.strip || !edits.keep_arch.empty() ||
        changes_for(edits, as_library(*member), context).linkage != member->facts->linkage)
      spared.push_back(member->name());
  }
  if (!spared.empty())
    context.notes.push_back({"left vendor files unmodified: " + listed(spared, 3),
                             "pass `--modify-vendor` to edit them, if their licences allow that"});

  struct Job {
    elf::Changes changes;
    Notes notes{};
    gpu::Archs served{};
  };
  std::vector<Job> jobs;
  for (const Member* member : files) jobs.push_back({checked_changes(edits, as_library(*member), site, context)});
  context.workers.for_each(files.size(), [&](std::size_t i) {
    jobs[i].served = slim(*files[i], edits, jobs[i].notes);
    apply(*files[i], jobs[i].changes, jobs[i].notes);
  });
  gpu::Archs served;
  for (const Job& job : jobs) {
    extend(context.notes, job.notes);
    extend(served, job.served);
  }
  return served;
}

}  // namespace

void require_served(const Edits& edits, const gpu::Archs& served, Notes& notes) {
  gpu::Archs unserved = edits.keep_arch.gpus;
  std::erase_if(unserved, [&](const gpu::Arch& gpu) { return contains(served, gpu); });
  if (unserved.empty()) return;
  const std::string message =
      fmt::format("`--keep-arch`: no device code that may be edited serves {}", listed(gpu::names_of(unserved)));
  if (unserved.size() == edits.keep_arch.gpus.size() ||
      std::ranges::count(unserved, gpu::Code::ptx, &gpu::Arch::code) != 0) {
    unmatched(edits, message, "`wheelfix show` lists the architectures of each file", notes);
  } else {
    notes.push_back({message});
  }
}

void require_native(const Contents& contents, const Edits& scope) {
  resolve::require_linux(contents);
  if (!contents.has_elf()) throw resolve::pure_python();
  for (const Member& member : contents.members) {
    if (member.damage.empty() || !member.looks_loadable() || !scope.selects(member.name())) continue;
    throw damaged("`{}` is a damaged ELF file: {}", member.name(), member.damage)
        .with_hint("rebuild it, or leave it out with `--remove-file`");
  }
}

gpu::Archs edit_wheel(Contents& contents, const Edits& edits, Purpose purpose, const Context& context) {
  resolve::Site site;  // as it was, since a file that is removed is still evidence of what came from it
  if (!edits.remove_needed.empty()) site.add(contents);
  const Strings removed = remove_files(contents, edits, context.notes);
  gpu::Archs served;
  if (edits.changes_elf()) {
    require_native(contents, edits);
    Strings files;
    for (const Member& member : contents.members) {
      if (member.facts) files.push_back(member.name());
    }
    for (const std::string& glob : edits.only) require_match(edits, "--only", glob, files, context.notes);
    served = edit_files(contents, site, edits, context);
  }
  if (!edits.keep_arch.empty()) extend(served, filter_data(contents, edits, context));
  edit_requirements(contents.package.metadata, edits, context.notes);
  if (purpose == Purpose::edit) {
    if (!edits.force) require_unneeded(contents, removed);
    require_served(edits, served, context.notes);
  }
  return served;
}

Member edit_file(const Library& file, const std::vector<Edits>& edits, const Context& context) {
  Library edited = file;
  for (Edits step : edits) {
    if (step.changes_wheel()) throw misused("this is an ELF file, and has no members or requirements to edit");
    if (!step.selects(file.name()))
      context.notes.push_back(
          {fmt::format("`--only {}` does not match it, so those edits are left out", join(step.only, " "))});
    if (!step.changes_elf() || !step.selects(file.name())) continue;
    if (is_protected(file.member, step, context))
      throw refused("this is a vendor file, whose licence may forbid changing it")
          .with_hint("pass `--modify-vendor` to edit it");
    const elf::Changes changes = checked_changes(step, edited, {}, context);
    Member& member = edited.member;
    require_served(step, slim(member, step, context.notes), context.notes);
    step.missing_ok = true;  // as with patchelf
    require_names_match(step, {&member}, {}, context.notes);
    apply(member, changes, context.notes);
  }
  return edited.member;
}

}  // namespace wheelfix::plan
