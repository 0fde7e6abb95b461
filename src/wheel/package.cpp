#include "wheelfix/wheel/package.hpp"

#include <fmt/format.h>

#include <set>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/lazy.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/requirement.hpp"
#include "wheelfix/wheel/variant.hpp"
#include "wheelfix/zip/member.hpp"

namespace wheelfix::wheel {
namespace {

constexpr std::string_view kDistInfo = ".dist-info";

std::string find_dist_info(const zip::Archive& archive) {
  std::set<std::string> found;
  bool source = false;
  for (const zip::Entry& entry : archive.entries) {
    if (is_unsafe(entry.name)) {
      throw input_error("unsafe file name `{}` in the wheel", entry.name)
          .with_note("a name must be a valid relative path that stays inside the installation directory")
          .with_hint("rebuild the wheel without that file");
    }
    const std::string top = entry.name.substr(0, entry.name.find('/'));
    if (top.ends_with(kDistInfo) && top != entry.name) found.insert(top);
    source = source || entry.name == top + "/PKG-INFO";
  }
  if (found.empty() && source) {
    throw input_error("expected a wheel, but found a source distribution")
        .with_hint("build a wheel from the archive with `pip wheel`");
  }
  if (found.empty()) {
    throw input_error("not a wheel: no `.dist-info` directory found in the zip archive")
        .with_hint("pass a `.whl` file, such as one built with `pip wheel`");
  }
  if (found.size() > 1) {
    throw input_error("invalid wheel: multiple `.dist-info` directories found: {}",
                      format_list({found.begin(), found.end()}))
        .with_hint("rebuild the wheel with only one `.dist-info` directory at its top level");
  }
  return *found.begin();
}

Headers read_headers(const zip::Archive& archive, const std::string& name) {
  const auto entry = std::ranges::find(archive.entries, name, &zip::Entry::name);
  if (entry == archive.entries.end())
    throw input_error("invalid wheel: `{}` not found", name).with_hint("download or rebuild the wheel");
  return with_context(name, [&] {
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
    for (const std::string& python : split_nonempty(fields[0], ".")) add_once(file.pythons, python);
    for (const std::string& abi : split_nonempty(fields[1], ".")) add_once(file.abis, abi);
    for (const std::string& platform : split_nonempty(fields[2], ".")) add_once(file.platforms, platform);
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

std::vector<Requirement> Package::requirements(const std::string& architecture) const {
  std::vector<Requirement> applicable;
  std::set<std::string> seen;
  const Lazy<std::vector<Python>> pythons([this] { return pythons_of(*this); });
  for (const std::string& text : metadata.all("Requires-Dist")) {
    if (!seen.insert(text).second) continue;
    const std::optional<Requirement> requirement = Requirement::parse(text);
    if (!requirement || !requirement->applies(architecture)) continue;
    const auto may_hold_for = [&](const Python& python) {
      return evaluate_marker(requirement->marker, {architecture, "", python.minor}).value_or(MarkerResult{}).may_hold;
    };
    if (!has(requirement->marker, "python") || pythons.get().empty() ||
        std::ranges::any_of(pythons.get(), may_hold_for))
      applicable.push_back(*requirement);
  }
  return applicable;
}

std::optional<std::string> Package::requirement_unmet_by(const Package& given,
                                                         const MarkerEnvironment& environment) const {
  const std::optional<Version> version = Version::parse(given.metadata.get("Version"));
  if (!version) return std::nullopt;
  // Several requirements on one name are for different Python versions, so satisfying one of them is enough.
  const std::string wanted = given.name();
  std::optional<std::string> unmet;
  for (const Requirement& requirement : requirements(environment.architecture)) {
    if (requirement.name != wanted) continue;
    if (!evaluate_marker(requirement.marker, environment).value_or(MarkerResult{}).may_hold) continue;
    if (satisfies_specifier(requirement.versions, *version)) return std::nullopt;
    if (!unmet) unmet = requirement.name + requirement.versions;
  }
  return unmet;
}

std::string Package::proprietary_licence() const {
  Strings names = metadata.all("Classifier");
  std::erase_if(names, [](const std::string& classifier) { return !classifier.starts_with("License ::"); });
  // `License` may hold a full text, including the licences of bundled projects. Only its first line is a name.
  names.insert(names.begin(), {metadata.get("License-Expression"), metadata.first_line("License")});
  const auto found = std::ranges::find_if(names, [](const std::string& name) {
    return matches_any({"*proprietary*", "*nvidia*license*", "*eula*", "*end user license*"}, lower(name));
  });
  return found == names.end() ? "" : *found;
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

namespace {

constexpr unsigned kFirstFreeThreaded = 13;

/// Returns 12 for "cp312" or "py312", 0 for "py3", and nullopt for Python 2.
std::optional<unsigned> minor_of(const std::string& tag) {
  if (tag.size() < 3 || tag[2] != '3') return std::nullopt;
  const std::optional<std::uint64_t> minor = tag.size() == 3 ? 0 : parse_number(tag.substr(3));
  return minor && *minor <= kMaxPythonMinor ? std::optional(static_cast<unsigned>(*minor)) : std::nullopt;
}

bool accepts_tag(const Python& python, const std::string& tag, const std::string& abi) {
  const std::optional<unsigned> minor = minor_of(tag);
  if (!minor || *minor > python.minor) return false;
  if (tag.starts_with("py")) return abi == "none";
  if (tag.starts_with("cp") != python.foreign_abi.empty()) return false;
  if (abi == "abi3" || abi == "abi3t") return python.is_free_threaded == (abi == "abi3t");
  // Up to Python 3.7, the ABI tag of a default build ended with `m`.
  return *minor == python.minor && (abi == "none" || abi == python.abi() || abi == python.abi() + "m");
}

bool is_compatible(const Python& python, const FileName& tags, const std::string& requires_python) {
  const bool is_tagged = std::ranges::any_of(tags.pythons, [&](const std::string& tag) {
    return std::ranges::any_of(tags.abis, [&](const std::string& abi) { return accepts_tag(python, tag, abi); });
  });
  if (!is_tagged) return false;
  // pip ignores an invalid Requires-Python.
  if (requires_python.empty() || !parse_specifier(requires_python)) return true;
  return satisfies_specifier(requires_python, {.release = {3, python.minor, 0}}) ||
         satisfies_specifier(requires_python, {.release = {3, python.minor, 99}}) ||
         is_satisfiable(fmt::format("==3.{0}.*,>=3.{0},{1}", python.minor, requires_python));
}

std::string version_label(const Python& python) {
  if (!python.foreign_abi.empty()) return python.foreign_abi;
  return fmt::format("3.{}{}", python.minor, python.is_free_threaded ? "t" : "");
}

}  // namespace

std::string Python::abi() const {
  return foreign_abi.empty() ? fmt::format("cp3{}{}", minor, is_free_threaded ? "t" : "") : foreign_abi;
}

bool is_installable_for(const Package& package, const Python& python) {
  return is_compatible(python, package.claimed_name(), package.metadata.get("Requires-Python"));
}

std::vector<Python> pythons_of(const Package& package) {
  const FileName tags = package.claimed_name();
  std::vector<Python> pythons;
  for (unsigned minor = 0; minor <= kMaxPythonMinor; ++minor) {
    pythons.push_back({minor});
    if (minor >= kFirstFreeThreaded) pythons.push_back({minor, true});
  }
  for (const std::string& tag : tags.pythons) {
    const std::optional<unsigned> minor = minor_of(tag);
    if (!minor || tag.starts_with("cp") || tag.starts_with("py")) continue;
    for (const std::string& abi : tags.abis) pythons.push_back({*minor, false, abi == "none" ? tag : abi});
  }
  const std::string requires_python = package.metadata.get("Requires-Python");
  std::erase_if(pythons, [&](const Python& python) { return !is_compatible(python, tags, requires_python); });
  return pythons;
}

Strings describe(std::vector<Python> pythons) {
  std::ranges::sort(pythons, {}, [](const Python& python) {
    return std::tie(python.foreign_abi, python.is_free_threaded, python.minor);
  });
  pythons.erase(std::ranges::unique(pythons).begin(), pythons.end());
  Strings runs;
  for (std::size_t first = 0, last = 0; first < pythons.size(); first = ++last) {
    const auto next_after = [](const Python& python) {
      return Python{python.minor + 1, python.is_free_threaded, python.foreign_abi};
    };
    while (last + 1 < pythons.size() && pythons[last + 1] == next_after(pythons[last])) ++last;
    std::string run = version_label(pythons[first]);
    if (pythons[last].minor == kMaxPythonMinor) {
      run += " and later";
    } else if (last != first) {
      run += " to " + version_label(pythons[last]);
    }
    runs.push_back(run);
  }
  return runs;
}

namespace {

bool must_hold(const Requirement& requirement, const MarkerEnvironment& environment) {
  if (requirement.marker.empty()) return true;
  const std::optional<MarkerResult> result = evaluate_marker(requirement.marker, environment);
  return result && result->must_hold;
}

}  // namespace

std::string ActiveRequirement::text() const {
  return fmt::format("{} {} requires `{}{}`", by->name(), by->metadata.get("Version"), requirement.name,
                     requirement.versions);
}

std::vector<ActiveRequirement> active_requirements(const std::vector<const Package*>& roots, const FindPackage& find,
                                                   const MarkerEnvironment& environment) {
  using Part = std::pair<const Package*, std::string>;  // a distribution, with one extra or none
  std::vector<Part> parts;
  std::set<Part> seen;
  const auto visit = [&](const Package* package, const std::string& extra) {
    if (package != nullptr && seen.emplace(package, extra).second) parts.emplace_back(package, extra);
  };
  for (const Package* root : roots) visit(root, "");

  std::vector<ActiveRequirement> active;
  for (std::size_t i = 0; i < parts.size(); ++i) {  // NOLINT(modernize-loop-convert): the loop appends to `parts`
    const auto [package, extra] = parts[i];
    for (const std::string& text : package->metadata.all("Requires-Dist")) {
      const std::optional<Requirement> requirement = Requirement::parse(text);
      if (!requirement || !must_hold(*requirement, {environment.architecture, extra, environment.python})) continue;
      if (!extra.empty() && must_hold(*requirement, environment)) continue;  // already added without the extra
      active.push_back({package, *requirement});
      const Package* required = find(requirement->name);
      visit(required, "");
      for (const std::string& wanted : requirement->extras) visit(required, wanted);
    }
  }
  return active;
}

}  // namespace wheelfix::wheel
