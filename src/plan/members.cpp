#include "wheelfix/plan/members.hpp"

#include "wheelfix/plan/matching.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Contents;
using resolve::Member;

/// Raises Metadata-Version to the first that has a field, since PyPI refuses a field that is newer.
void require_metadata_version(wheel::Headers& metadata, const std::string& first) {
  if (wheel::Version::parse(metadata.get("Metadata-Version")) < wheel::Version::parse(first))
    metadata.set("Metadata-Version", {first});
}

void add_requirement(wheel::Headers& metadata, const std::string& text, Notes& notes) {
  const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
  if (!requirement || printable(text) != text) {
    throw misused("`{}` is not a requirement that installers accept", text)
        .with_hint("write it as `name[extra]>=1.0,<2; sys_platform == 'linux'`");
  }
  if (!requirement->url.empty()) notes.push_back({fmt::format("PyPI refuses a requirement with a URL: `{}`", text)});
  if (!contains(metadata.all("Requires-Dist"), trim(text))) metadata.add("Requires-Dist", trim(text));
  require_metadata_version(metadata, "1.2");

  // pip installs an extra's requirements only if the extra is declared.
  Strings declared;
  for (const std::string& extra : metadata.all("Provides-Extra")) declared.push_back(wheel::normalise(extra));
  for (const std::string& extra : requirement->for_extras()) {
    if (!wheel::is_valid_name(extra)) throw misused("`{}` cannot be the name of an extra", extra);
    if (!contains(declared, extra)) metadata.add("Provides-Extra", extra);
    require_metadata_version(metadata, "2.1");
  }
}

}  // namespace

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
    const gpu::Archs here = gpu::served_by_data(paths, edits.keep_arch.gpus);
    extend(served, here);
    std::erase_if(contents.members, [&](const Member& it) {
      return !here.empty() && inside(it) && !gpu::data_serves(it.name().substr(directory.size()), edits.keep_arch.gpus);
    });
  }
  return served;
}

void edit_requirements(wheel::Headers& metadata, const Edits& edits, Notes& notes) {
  Strings names;
  for (const std::string& text : metadata.all("Requires-Dist")) names.push_back(wheel::required_name(text));
  for (const std::string& given : edits.remove_requires) {
    const std::string glob = replace_all(replace_all(lower(given), "_", "-"), ".", "-");
    require_match(edits, "--remove-requires", glob, names, notes);
    metadata.remove("Requires-Dist",
                    [&](const std::string& text) { return matches(glob, wheel::required_name(text)); });
  }
  for (const std::string& text : edits.add_requires) add_requirement(metadata, text, notes);
}

}  // namespace wheelfix::plan
