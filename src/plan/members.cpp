#include "wheelfix/plan/members.hpp"

#include "wheelfix/plan/matching.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Contents;
using resolve::Member;

bool is_requirement(const std::string& text) {
  const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
  const auto sound = [](const std::string& clause) {
    return matches_any({"[<>][0-9v]*", "[<>=!~]=[0-9v]*", "===?*"}, clause);
  };
  return requirement && printable(text) == text && std::ranges::all_of(split(requirement->versions, ","), sound);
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
    const gpu::Archs here = gpu::served_by_data(paths, edits.keep_arch);
    extend(served, here);
    std::erase_if(contents.members, [&](const Member& it) {
      return !here.empty() && inside(it) && !gpu::data_serves(it.name().substr(directory.size()), edits.keep_arch);
    });
  }
  return served;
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

}  // namespace wheelfix::plan
