#include "wheelfix/tree/other_packages.hpp"

#include <map>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/tree/interpreter.hpp"
#include "wheelfix/tree/read_wheel.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::tree {
namespace {

bool platforms_compatible(const std::string& one, const std::string& other) {
  if (one == "any" || other == "any") return true;
  const std::optional<policy::Tag> first = policy::Tag::parse(one);
  const std::optional<policy::Tag> second = policy::Tag::parse(other);
  return first && second && first->arch == second->arch &&
         (!first->libc || !second->libc || first->libc == second->libc);
}

bool abis_compatible(const std::string& one, const std::string& other) {
  return one == other || !one.starts_with("cp") || !other.starts_with("cp");
}

bool any_compatible(const Strings& ones, const Strings& others,
                    bool (*compatible)(const std::string&, const std::string&)) {
  return std::ranges::any_of(ones, [&](const std::string& one) {
    return std::ranges::any_of(others, [&](const std::string& other) { return compatible(one, other); });
  });
}

bool satisfies_requirement_of(const wheel::Package& candidate, const wheel::Package& package) {
  const std::optional<wheel::Version> version = wheel::Version::parse(candidate.metadata.get("Version"));
  return std::ranges::any_of(package.metadata.all("Requires-Dist"), [&](const std::string& text) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    return requirement && version && requirement->name == candidate.name() &&
           wheel::satisfies_specifier(requirement->versions, *version);
  });
}

/// Returns the distributions that an environment's Python can import, ignoring the current environment variables.
std::vector<Tree> open_installed(const std::string& environment) {
  const System system;
  std::vector<Tree> trees;
  if (!has_installed_packages(real_path(environment), system.root)) return trees;
  std::set<std::string> names;
  for (const PathDirectory& directory : find_interpreter(environment, system).path) {
    const Site site(directory.path, system.root);
    for (const InstalledDist& distribution : site.distributions()) {
      if (names.insert(distribution.package().name()).second) trees.push_back(distribution.open());
    }
  }
  return trees;
}

// A directory may hold hundreds of wheels, and checking each with all the others would take quadratic time. So they
// are indexed by the keys through which one wheel can affect another.

std::string distribution_key(const std::string& name) { return "distribution " + name; }
std::string requirement_key(const std::string& name) { return "requires " + name; }
std::string library_key(const std::string& path) { return "library " + LibraryName(path).stem; }
std::string module_key(const std::string& path) { return "module " + path.substr(0, path.find_first_of("/.")); }

Strings required_names(const Tree& tree) {
  Strings names;
  for (const std::string& text : tree.package().metadata.all("Requires-Dist"))
    names.push_back(wheel::required_name(text));
  return names;
}

std::set<std::string> keys_of_files(const Tree& wheel) {
  std::set<std::string> keys;
  for (const FilePtr& file : wheel.files()) {
    const std::string location = wheel.location_of(file->name());
    keys.insert(wheel::in_site_packages(location) ? module_key(wheel::shown(location)) : location);
    if (is_library_name(file->name())) keys.insert(library_key(file->name()));
  }
  return keys;
}

std::set<std::string> keys_used_by(const Tree& wheel) {
  std::set<std::string> keys{requirement_key(wheel.package().name())};
  for (const std::string& name : required_names(wheel)) keys.insert(distribution_key(name));
  python::Mentions mentions;
  for (const FilePtr& file : wheel.files()) {
    if (file->name().ends_with(".py") && file->size() <= python::kLargestSource)
      mentions.add_source(text_of(file->content()));
    if (!file->elf_info()) continue;
    for (const std::string& name : file->elf_info()->linkage.needed) keys.insert(library_key(name));
  }
  for (const std::string& name : mentions.library_names) keys.insert(library_key(name));
  for (const std::string& name : mentions.imports) keys.insert(module_key(name));
  // A wheel uses its own copy of a library, so other copies are irrelevant. Its other files could be overwritten.
  for (const std::string& key : keys_of_files(wheel)) {
    if (key.starts_with(library_key(""))) {
      keys.erase(key);
    } else {
      keys.insert(key);
    }
  }
  return keys;
}

}  // namespace

OtherPackages::OtherPackages(const Strings& paths, const gpu::Catalogue& catalogue) {
  for (const std::string& path : paths) {
    if (!is_directory(path)) {
      explicit_.push_back(open_wheel(path));
      continue;
    }
    const std::size_t before = candidates_.size();
    for (const std::string& name : list_directory(path)) {
      if (name.ends_with(".whl")) add_candidate(open_wheel(join_path(path, name)), catalogue);
    }
    for (Tree& installed : open_installed(path)) add_candidate(std::move(installed), catalogue);
    if (candidates_.size() == before) {
      throw usage_error("no wheels or installed packages found in `--with {}`", path)
          .with_hint("pass `--with` a wheel, a directory of wheels, or a Python environment");
    }
  }
}

void OtherPackages::add_candidate(Tree tree, const gpu::Catalogue& catalogue) {
  const std::size_t index = candidates_.size();
  const std::string name = tree.package().name();
  // Vendor libraries dlopen each other, even if their wheels declare no such requirement.
  if (!tree.is_wheel() || catalogue.is_vendors("", name)) always_related_.insert(index);
  by_key_[distribution_key(name)].insert(index);
  if (tree.is_wheel()) {
    for (const std::string& key : keys_of_files(tree)) by_key_[key].insert(index);
    for (const std::string& required : required_names(tree)) by_key_[requirement_key(required)].insert(index);
  }
  candidates_.push_back(std::move(tree));
}

std::set<std::size_t> OtherPackages::related_to(const std::vector<Tree>& wheels) const {
  if (always_related_.size() == candidates_.size()) return always_related_;
  std::set<std::string> keys;
  for (const Tree& wheel : wheels) keys.merge(keys_used_by(wheel));
  std::set<std::size_t> related;
  for (Strings pending(keys.begin(), keys.end()); !pending.empty();) {
    const auto entry = by_key_.find(pending.back());
    pending.pop_back();
    if (entry == by_key_.end()) continue;
    for (const std::size_t index : entry->second) {
      if (!related.insert(index).second) continue;
      for (const std::string& name : required_names(candidates_[index])) pending.push_back(distribution_key(name));
    }
  }
  related.insert(always_related_.begin(), always_related_.end());
  return related;
}

std::vector<Tree> OtherPackages::select(const wheel::Package& package, const std::vector<Tree>& wheels) const {
  std::map<std::string, Tree> chosen;
  const wheel::FileName tags = package.claimed_name();
  for (const std::size_t index : related_to(wheels)) {
    const Tree& tree = candidates_[index];
    if (tree.is_wheel()) {
      const wheel::FileName candidate_tags = tree.package().claimed_name();
      if (!any_compatible(tags.platforms, candidate_tags.platforms, platforms_compatible) ||
          !any_compatible(tags.abis, candidate_tags.abis, abis_compatible))
        continue;
    }
    const auto [entry, inserted] = chosen.emplace(tree.package().name(), tree);
    if (!inserted && satisfies_requirement_of(tree.package(), package)) entry->second = tree;
  }
  chosen.erase(package.name());
  std::vector<Tree> trees = explicit_;
  for (const Tree& tree : explicit_) chosen.erase(tree.package().name());
  for (const auto& [name, tree] : chosen) trees.push_back(tree);
  return trees;
}

}  // namespace wheelfix::tree
