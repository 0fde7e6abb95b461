#include "wheelfix/bundle/external_wheels.hpp"

#include <set>

#include "wheelfix/plan/requirements.hpp"
#include "wheelfix/provenance/provenance.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {

namespace {

using resolve::LibraryPtr;

/// A minor release may add symbols, so none before the one that was built against will do.
std::string with_floor(const std::string& range, const std::optional<wheel::Version>& built) {
  if (!built || !wheel::admits(range, *built)) return range;
  const wheel::Version floor{.release = {built->number(0), built->number(1)}};
  Strings clauses{">=" + floor.spelled()};
  for (const wheel::Clause& clause : wheel::parse_specifier(range).value_or(std::vector<wheel::Clause>{})) {
    if (clause.relation == ">=" && clause.version >= floor) return range;
    if (clause.relation != ">=") clauses.push_back(clause.relation + clause.text);
  }
  return join(clauses, ",");
}

}  // namespace

ExternalWheels::ExternalWheels(const tree::Tree& wheel, const policy::Platform& platform, const Options& options,
                               const plan::Context& context)
    : options_(options),
      context_(context),
      own_name_(wheel.package().name()),
      platform_(platform),
      declared_(wheel.package().requirements(platform.arch)) {
  std::set<std::string> names;
  Strings hints = options.from;
  for (const resolve::SearchDirectory* directory : context.host.environment_path()) hints.push_back(directory->path);
  for (const tree::FilePtr& file : wheel.elf_files()) {
    const elf::Linkage& linkage = file->facts()->linkage;
    names.insert(gpu::unhashed(base_name(file->name())));
    for (const std::string& name : linkage.needed) names.insert(gpu::unhashed(name));
    for (const std::string& entry : words(linkage.search_path(), ":")) {
      if (entry.starts_with('/')) add_once(hints, entry);
    }
  }
  evidence_.assign(names.begin(), names.end());
  extend(evidence_, options.include);
  library_directories_ = hints;
  site_directories_ = tree::site_directories(hints, context.host.machine());

  std::vector<tree::Tree> opened;
  for (const std::string& target : options.link) {
    if (std::optional<tree::Tree> tree = open_target(target)) {
      opened.push_back(*tree);
    } else {
      selected_.push_back(wheel::normalise(target));
    }
  }
  at_hand_ = resolve::Installation(tree::Tree(), opened);
}

/// Nothing for a target that only the catalogue knows.
std::optional<tree::Tree> ExternalWheels::open_target(const std::string& target) const {
  if (target.ends_with(".whl")) return context_.open_wheel(target);
  const std::string name = wheel::normalise(target);
  const auto& known = context_.catalogue.all_suppliers();
  if (std::ranges::any_of(known, [&](const auto& it) { return it.group == name && it.name != name; }))
    return std::nullopt;
  std::optional<tree::Tree> installed = tree::find_installed(name, site_directories_);
  if (!installed && std::ranges::count(known, name, &gpu::Supplier::name) == 0) {
    throw refused("`--link {}`: no such distribution is installed or in the catalogue", target)
        .with_detail("searched " + join(site_directories_, ", "))
        .with_hint(
            "name a group such as `nvidia`, give a wheel's path, or put the distribution's site-packages on "
            "PYTHONPATH");
  }
  return installed;
}

bool ExternalWheels::leaves_to_user(const std::string& name) const {
  const auto suppliers = context_.catalogue.suppliers(name);
  return !suppliers.empty() && std::ranges::any_of(selected_, [&](const std::string& group) {
    return contains(context_.catalogue.group(group).leaves_to_host, suppliers.front()->group);
  });
}

unsigned ExternalWheels::cuda_major(const std::string& wanted) const {
  if (cuda_ != 0) return cuda_;
  Strings evidence = evidence_;
  add_once(evidence, wanted);
  const gpu::Catalogue& catalogue = context_.catalogue;
  gpu::CudaMajors majors = catalogue.common_cuda_majors(evidence).value_or(gpu::CudaMajors{});
  const std::string libraries = catalogue.describe_cuda_majors(evidence);
  if (majors.empty())
    throw refused("its libraries belong to different CUDA versions: {}", libraries)
        .with_hint("build all of it against one toolkit");
  if (options_.cuda != 0 && !majors.contains(options_.cuda))
    throw refused("`--cuda {}` does not fit its libraries: {}", options_.cuda, libraries);
  if (options_.cuda != 0) majors = {options_.cuda};

  // Failing that, the wheel's requirements or the distributions named outright may tell.
  gpu::CudaMajors named;
  for (const gpu::Supplier& it : catalogue.all_suppliers()) {
    if (contains(selected_, it.name) && majors.contains(it.cuda)) named.insert(it.cuda);
  }
  for (const wheel::Requirement& requirement : declared_) {
    for (const gpu::Supplier* it : resolve::supplied_by(requirement, catalogue)) {
      if (majors.contains(it->cuda)) named.insert(it->cuda);
    }
  }
  if (named.size() == 1) majors = named;
  if (majors.size() > 1) {
    throw refused("its libraries leave the CUDA version open: {}", libraries)
        .with_hint(fmt::format("say which with `--cuda N`, such as `--cuda {}`", *majors.rbegin()));
  }
  return cuda_ = *majors.begin();
}

LibraryPtr ExternalWheels::find_at_hand(const std::string& name) const {
  // A wheel has no symbolic links, so it may hold a library only under its full version.
  for (const std::string& candidate : {name, gpu::unhashed(name), name + ".*"}) {
    for (const std::string& location : at_hand_.locate(candidate)) {
      LibraryPtr library = at_hand_.at(location);
      if (!library->is_sound() || !resolve::is_for_arch(library->facts(), platform_.arch)) continue;
      if (library->file_name() == candidate || library->linkage().soname == name) return library;
    }
  }
  return nullptr;
}

LibraryPtr ExternalWheels::find(const std::string& name, bool in_wheel) const {
  if (LibraryPtr library = at_hand_.neighbours().empty() ? nullptr : find_at_hand(name)) return library;
  const std::string plain = gpu::unhashed(name);
  for (const gpu::Supplier* it : context_.catalogue.suppliers(plain)) {
    const bool selected = contains(selected_, it->group) || contains(selected_, it->name);
    const bool wanted = it->name != own_name_ && (selected || (it->imported && !in_wheel));
    if (!wanted || (it->cuda != 0 && it->cuda != cuda_major(plain))) continue;
    const std::string location = join_path(join_path(wheel::kSitePackages, it->directories.front()), plain);
    LibraryPtr& stub = stubs_[location];
    if (!stub) stub = resolve::stub_from_catalogue(location, *it);
    promisers_[stub.get()] = it;
    return stub;
  }
  return nullptr;
}

LibraryPtr ExternalWheels::find_among_required(const std::string& name, const LibraryPtr& found) const {
  // A hash changes with each release of its wheel.
  if (declared_.empty() || gpu::unhashed(name) != name || is_glob(name)) return nullptr;
  if (!required_) {
    std::vector<tree::Tree> installed;
    for (const wheel::Requirement& requirement : declared_) {
      if (const auto tree = tree::find_installed(requirement.name, site_directories_)) installed.push_back(*tree);
    }
    required_.emplace(tree::Tree(), installed);
  }
  for (const std::string& location : required_->locate(name)) {
    LibraryPtr library = required_->at(location);
    if (!library->home || !library->is_sound() || !resolve::belongs(*library->file, platform_)) continue;
    const auto forbids_copy = [&](const gpu::Caution& it) {
      return matches_any(it.names, name) && contains(it.requirements, library->distribution);
    };
    const std::string path = join_path(directory_of(library->home->path()), library->name);
    if ((found && real_path(found->location) == real_path(path)) ||
        std::ranges::any_of(context_.catalogue.cautions(), forbids_copy))
      return library;
  }
  return nullptr;
}

std::vector<tree::Tree> ExternalWheels::trees_for(const std::vector<LibraryPtr>& libraries) const {
  std::vector<tree::Tree> trees = at_hand_.neighbours();
  for (const LibraryPtr& library : libraries) {
    if (library->home && std::ranges::count(trees, library->home->path(), &tree::Tree::path) == 0)
      trees.push_back(*library->home);
  }
  return trees;
}

Strings ExternalWheels::directories_of(const resolve::Library& library) const {
  Strings directories{library.directory()};
  if (const auto promiser = promisers_.find(&library); promiser != promisers_.end()) {
    for (const std::string& directory : promiser->second->directories)
      add_once(directories, join_path(wheel::kSitePackages, directory));
  }
  return directories;
}

resolve::Promises ExternalWheels::promises_for(const std::vector<LibraryPtr>& libraries) const {
  resolve::Promises promises;
  for (const LibraryPtr& library : libraries) {
    if (promisers_.contains(library.get())) add_once(promises, promisers_.at(library.get()));
  }
  return promises;
}

/// From the wheel that the library on this machine came in, or from its full file name: `libcudart.so.12.8.90`.
std::optional<wheel::Version> ExternalWheels::version_built_against(const resolve::Library& library) const {
  const std::string name = library.file_name();
  std::vector<resolve::SearchDirectory> directories;
  for (const std::string& path : library_directories_) {
    if (!is_file(path)) {
      directories.push_back({path, {}});
    } else if (const tree::Tree wheel = context_.open_wheel(path); wheel.package().name() == library.distribution) {
      return wheel::Version::parse(wheel.package().metadata.get("Version"));
    }
  }
  resolve::SearchPath search;
  for (const resolve::SearchDirectory& directory : directories) search.push_back(&directory);
  const LibraryPtr here =
      context_.host.find({library, library, name, resolve::Need::needed, search}, platform_).library;
  if (!here) return std::nullopt;
  const provenance::Provenance origin = provenance::find_provenance({here}, context_.catalogue).front();
  if (origin.package == library.distribution) return wheel::Version::parse(origin.version);
  const std::string full = base_name(real_path(here->location));
  return full.starts_with(name + ".") ? wheel::Version::parse(full.substr(full.find(".so.") + 4)) : std::nullopt;
}

std::string ExternalWheels::versions_for(const resolve::Library& library, Findings& findings) const {
  const std::string& name = library.distribution;
  // torch keeps its sonames from release to release, and not its ABI.
  const bool minor_breaks = std::ranges::any_of(context_.catalogue.all_suppliers(),
                                                [&](const auto& it) { return it.name == name && it.imported; });
  const auto range = [&](const tree::Tree& it) {
    return wheel::compatible_range(it.package().metadata.get("Version"), minor_breaks);
  };
  if (library.home) return range(*library.home);
  if (const std::string& versions = promisers_.at(&library)->versions; !versions.empty())
    return with_floor(versions, version_built_against(library));
  if (const auto installed = tree::find_installed(name, site_directories_)) return range(*installed);
  findings.push_back(warning(
      Rule::requirement,
      fmt::format("cannot tell which version of {} it was built against, so the requirement has no bounds", name),
      fmt::format("pass `--link` with that version's wheel, or `--add-requires '{}>=A,<B'`", name)));
  return "";
}

plan::Revision ExternalWheels::require(const std::vector<LibraryPtr>& libraries, const tree::Tree& wheel) const {
  plan::Revision revision;
  std::map<std::string, LibraryPtr> wanted;
  for (const LibraryPtr& library : libraries) wanted.emplace(library->distribution, library);
  for (const wheel::Requirement& requirement : declared_) {
    const resolve::Promises supplied = resolve::supplied_by(requirement, context_.catalogue);
    for (const gpu::Supplier* it : promises_for(libraries)) {
      if (it->name != requirement.name || contains(supplied, it)) continue;
      revision.findings.push_back(
          warning(Rule::requirement,
                  fmt::format("it requires `{}{}`, but its libraries are those of `{}`", it->name, requirement.versions,
                              it->versions),
                  fmt::format("correct the requirement, or have it replaced with `--remove-requires {}`", it->name)));
    }
    wanted.erase(requirement.name);
    for (const gpu::Supplier* it : supplied) wanted.erase(it->name);
  }
  wheel::Headers metadata = wheel.package().metadata;
  Strings added;
  for (const auto& [name, library] : wanted) {
    const std::string versions = versions_for(*library, revision.findings);
    added.push_back(fmt::format("{}{}; platform_system == \"Linux\"", wheel::normalise(name), versions));
    plan::add_requirement(metadata, added.back(), revision.findings);
  }
  if (!added.empty()) {
    revision.findings.push_back(note(
        Rule::requirement,
        "`uv lock` reads only one wheel of a release, so give the other platforms' wheels these requirements too: " +
            listed(added, added.size())));
  }
  revision.put_text(wheel, wheel.package().member("METADATA"), metadata.text());
  return revision;
}

}  // namespace wheelfix::bundle
