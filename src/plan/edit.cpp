#include "wheelfix/plan/edit.hpp"

#include "wheelfix/resolve/site.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Contents;
using resolve::Library;
using resolve::Member;

void unmatched(const Edits& edits, const std::string& message, const std::string& hint, Notes& notes) {
  if (!edits.missing_ok)
    throw refused("{}", message).with_hint(hint.empty() ? "pass `--missing-ok` if that is expected" : hint);
  notes.push_back({message, hint});
}

void require_match(const Edits& edits, std::string_view flag, const std::string& glob, const Strings& candidates,
                   Notes& notes) {
  if (std::ranges::any_of(candidates, [&](const auto& it) { return Edits::selected_by({glob}, it); })) return;
  const Strings near = near_misses(replace_all(glob, "*", ""), candidates);
  unmatched(edits, fmt::format("`{} {}` matches nothing", flag, glob),
            near.empty() ? "" : fmt::format("did you mean {}?", listed(near)), notes);
}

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

/// Looks in the wheel, if there is one, and then on this machine.
resolve::Lookup lookup_for(const Library& file, const resolve::Site& site, const Context& context) {
  return [&](const std::string& name) {
    for (const resolve::LibraryPtr& own : site.own()) {
      if (own->facts().machine == file.facts().machine && (own->file_name() == name || own->linkage().soname == name))
        return own;
    }
    resolve::Request request{file, file, name, resolve::Need::needed, context.host.environment_path()};
    for (const std::string& entry : words(file.linkage().search_path(), ":"))
      request.directories.push_back({resolve::expand_origin(entry, file), ""});
    return context.host.find(request, policy::platform_of(file.facts())).library;
  };
}

elf::Changes checked_changes(const Edits& edits, const Library& file, const resolve::Site& site,
                             const Context& context) {
  elf::Changes changes = changes_for(edits, file, context);
  if (!edits.force) require_unused(file, changes, lookup_for(file, site, context), context);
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

/// Returns the libraries that went.
Strings remove_files(Contents& contents, const Edits& edits, Notes& notes) {
  Strings libraries;
  for (const std::string& glob : edits.remove_files) {
    Strings names;
    for (const Member& member : contents.members) names.push_back(member.name());
    require_match(edits, "--remove-file", glob, names, notes);
  }
  const Strings essential{contents.package.member("METADATA"), contents.package.member("WHEEL"),
                          contents.package.member("RECORD")};
  std::erase_if(contents.members, [&](const Member& member) {
    if (!Edits::selected_by(edits.remove_files, member.name())) return false;
    if (contains(essential, member.name()))
      throw refused("`--remove-file` matches `{}`, without which this is no wheel", member.name());
    if (member.facts) extend(libraries, {base_name(member.name()), member.facts->linkage.soname.value_or("")});
    return true;
  });
  return libraries;
}

void require_unneeded(const Contents& contents, Strings removed) {
  for (const Member& member : contents.members) std::erase(removed, base_name(member.name()));
  for (const Member& member : contents.members) {
    for (const std::string& name : member.facts ? member.facts->linkage.needed : Strings{}) {
      if (!contains(removed, name)) continue;
      throw refused("`--remove-file` takes `{}`, which `{}` needs", name, member.name())
          .with_hint(fmt::format("add `--remove-needed {}`, or `--force` if it will come from elsewhere", name));
    }
  }
}

/// ROCm keeps kernels in data files beside its libraries, named for their targets.
gpu::Archs filter_data(Contents& contents, const Edits& edits, const Context& context) {
  gpu::Archs served;
  Strings directories;
  for (const Member& member : contents.members) {
    const gpu::VendorLibrary* vendor = member.facts ? context.catalogue.vendor(base_name(member.name())) : nullptr;
    for (const std::string& data : vendor == nullptr ? Strings{} : vendor->data)
      add_once(directories, join_path(directory_of(member.name()), data) + "/");
  }
  for (const std::string& directory : directories) {
    const auto inside = [&](const Member& it) { return it.name().starts_with(directory) && edits.selects(it.name()); };
    Strings paths;
    for (const Member& member : contents.members) {
      if (inside(member)) paths.push_back(member.name().substr(directory.size()));
    }
    const gpu::Archs here = gpu::served_by_data(paths, edits.keep_arch);
    extend(served, here);
    std::erase_if(contents.members, [&](const Member& it) {
      return !here.empty() && inside(it) && !gpu::data_serves(it.name().substr(directory.size()), edits.keep_arch);
    });
  }
  return served;
}

bool is_requirement(const std::string& text) {
  const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
  const auto sound = [](const std::string& clause) {
    return matches_any({"[<>][0-9v]*", "[<>=!~]=[0-9v]*", "===?*"}, clause);
  };
  return requirement && printable(text) == text && std::ranges::all_of(split(requirement->versions, ","), sound);
}

void edit_requirements(wheel::Headers& metadata, const Edits& edits, Notes& notes) {
  const auto name_of = [](const std::string& text) {
    return wheel::Requirement::parse(text).value_or(wheel::Requirement{}).name;
  };
  Strings names;
  for (const std::string& text : metadata.all("Requires-Dist")) names.push_back(name_of(text));
  for (const std::string& given : edits.remove_requires) {
    const std::string glob = replace_all(replace_all(lower(given), "_", "-"), ".", "-");
    require_match(edits, "--remove-requires", glob, names, notes);
    metadata.remove("Requires-Dist", [&](const std::string& text) { return matches(glob, name_of(text)); });
  }
  for (const std::string& text : edits.add_requires) {
    if (!is_requirement(text)) throw misused("`{}` is not a requirement", text).with_hint("write it as `name>=1.0,<2`");
    if (!contains(metadata.all("Requires-Dist"), trim(text))) metadata.add("Requires-Dist", trim(text));
  }
}

}  // namespace

void require_served(const Edits& edits, const gpu::Archs& served, Notes& notes) {
  gpu::Archs unserved = edits.keep_arch;
  std::erase_if(unserved, [&](const gpu::Arch& gpu) { return contains(served, gpu); });
  if (unserved.empty()) return;
  const std::string message =
      fmt::format("`--keep-arch`: no device code that may be edited serves {}", listed(gpu::names_of(unserved)));
  if (unserved.size() == edits.keep_arch.size()) {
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
