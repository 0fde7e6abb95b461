#include "wheelfix/wheel/package.hpp"

#include <set>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/lazy.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/marker.hpp"
#include "wheelfix/wheel/pythons.hpp"
#include "wheelfix/wheel/variant.hpp"
#include "wheelfix/zip/member.hpp"

namespace wheelfix::wheel {
namespace {

constexpr std::string_view kDistInfo = ".dist-info";

std::string find_dist_info(const zip::Archive& archive) {
  std::set<std::string> found;
  bool source = false;
  for (const zip::Entry& entry : archive.entries) {
    if (is_unsafe(entry.name))
      throw damaged("the member name `{}` is unsafe: it leads outside the installation", entry.name);
    const std::string top = entry.name.substr(0, entry.name.find('/'));
    if (top.ends_with(kDistInfo) && top != entry.name) found.insert(top);
    source = source || entry.name == top + "/PKG-INFO";
  }
  if (found.empty() && source)
    throw damaged("this is a source archive, not a wheel").with_hint("build a wheel from it with `pip wheel`");
  if (found.empty()) throw damaged("this zip archive is not a wheel: it has no `.dist-info` directory");
  if (found.size() > 1)
    throw damaged("it has several `.dist-info` directories: {}", listed({found.begin(), found.end()}));
  return *found.begin();
}

Headers read_headers(const zip::Archive& archive, const std::string& name) {
  const auto entry = std::ranges::find(archive.entries, name, &zip::Entry::name);
  if (entry == archive.entries.end()) throw damaged("`{}` is missing", name);
  return within(name, [&] {
    limits::kMetadata.enforce(entry->size);
    return Headers(zip::read_member(archive, *entry));
  });
}

}  // namespace

FileName Package::proper_name() const {
  const std::string stem = dist_info.substr(0, dist_info.size() - kDistInfo.size());
  const std::size_t dash = stem.rfind('-');
  const FileName given = FileName::parse(base_name(path)).value_or(FileName{});
  FileName file{.name = replace_all(stem.substr(0, dash), "-", "_"),
                .version = dash == std::string::npos ? metadata.get("Version") : stem.substr(dash + 1),
                .build = given.build.empty() ? wheel.get("Build") : given.build,
                .variant = is_variant ? given.variant : ""};
  for (const std::string& tag : wheel.all("Tag")) {
    const Strings fields = split(tag, "-");
    if (fields.size() != 3) continue;
    for (const std::string& python : words(fields[0], ".")) add_once(file.pythons, python);
    for (const std::string& abi : words(fields[1], ".")) add_once(file.abis, abi);
    for (const std::string& platform : words(fields[2], ".")) add_once(file.platforms, platform);
    limits::kTags.enforce(std::max<std::size_t>(file.pythons.size(), 1) * std::max<std::size_t>(file.abis.size(), 1) *
                          std::max<std::size_t>(file.platforms.size(), 1));
  }
  for (Strings* tags : {&file.pythons, &file.abis, &file.platforms}) std::ranges::sort(*tags);
  return file;
}

Strings Package::platforms() const {
  Strings all = proper_name().platforms;
  for (const std::string& platform : FileName::parse(base_name(path)).value_or(FileName{}).platforms)
    add_once(all, platform);
  return all;
}

std::vector<Requirement> Package::requirements(const std::string& machine) const {
  std::vector<Requirement> applying;
  std::set<std::string> seen;
  const Lazy<std::vector<Python>> pythons([this] { return pythons_of(*this); });
  for (const std::string& text : metadata.all("Requires-Dist")) {
    if (!seen.insert(text).second) continue;
    const std::optional<Requirement> requirement = Requirement::parse(text);
    if (!requirement || !requirement->applies(machine)) continue;
    const auto may_hold_for = [&](const Python& it) {
      return evaluate_marker(requirement->marker, {machine, "", it.minor}).value_or(MarkerResult{}).may_hold;
    };
    if (!has(requirement->marker, "python") || pythons.get().empty() ||
        std::ranges::any_of(pythons.get(), may_hold_for))
      applying.push_back(*requirement);
  }
  return applying;
}

std::optional<std::string> Package::requirement_unmet_by(const Package& given, const std::string& machine) const {
  const std::optional<Version> version = Version::parse(given.metadata.get("Version"));
  if (!version) return std::nullopt;
  // Of several lines for one name, each is for other versions of Python, so one that is met is enough.
  const std::string wanted = given.name();
  std::optional<std::string> unmet;
  for (const Requirement& it : requirements(machine)) {
    if (it.name != wanted) continue;
    if (admits(it.versions, *version)) return std::nullopt;
    if (!unmet) unmet = it.name + it.versions;
  }
  return unmet;
}

std::string Package::foreign_kind() const {
  const Strings tags = platforms();
  const auto any = [&](const std::string& glob) {
    return std::ranges::any_of(tags, [&](const auto& tag) { return matches(glob, tag); });
  };
  if (tags.empty() || any("*linux*") || any("android_*") || any("any")) return "";
  if (any("macosx_*")) return "a macOS wheel";
  return any("win*") ? "a Windows wheel" : fmt::format("a wheel for `{}`", tags.front());
}

Package read_package(const zip::Archive& archive) {
  Package package{archive.file->path(), find_dist_info(archive), {}, {}};
  package.metadata = read_headers(archive, package.member("METADATA"));
  package.wheel = read_headers(archive, package.member("WHEEL"));
  package.is_variant = std::ranges::count(archive.entries, package.member(kVariantMember), &zip::Entry::name) != 0;
  return package;
}

}  // namespace wheelfix::wheel
