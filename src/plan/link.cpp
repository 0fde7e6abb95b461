#include "wheelfix/plan/link.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {

Linker::Linker(const resolve::Contents& contents, const BundleOptions& options, const Context& context)
    : options_(options),
      context_(context),
      own_name_(contents.package.name()),
      machine_(contents.platform().arch),
      declared_(contents.package.requirements(machine_)) {
  Strings hints = options.from;
  for (const resolve::Directory& directory : context.host.environment_path()) hints.push_back(directory.path);
  for (const resolve::Member& member : contents.members) {
    if (!member.facts) continue;
    add_once(evidence_, gpu::unhashed(base_name(member.name())));
    for (const std::string& name : member.facts->linkage.needed) add_once(evidence_, gpu::unhashed(name));
    for (const std::string& entry : words(member.facts->linkage.search_path(), ":")) {
      if (entry.starts_with('/')) add_once(hints, entry);
    }
  }
  extend(evidence_, options.include);
  site_directories_ = resolve::site_directories(hints);
  for (const std::string& target : options.link) select(target);
}

void Linker::select(const std::string& target) {
  if (target.ends_with(".whl")) return site_.add(resolve::open_wheel(target, context_.catalogue, context_.workers));
  const std::string name = wheel::normalise(target);
  const auto& known = context_.catalogue.distributions();
  const bool group = std::ranges::any_of(known, [&](const auto& it) { return it.group == name && it.name != name; });
  if (const auto installed = group ? nullptr : resolve::find_installed(name, site_directories_))
    return site_.add(installed);
  if (!group && std::ranges::count(known, name, &gpu::Distribution::name) == 0) {
    throw refused("`--link {}`: no such distribution is installed or in the catalogue", target)
        .with_detail("searched " + join(site_directories_, ", "))
        .with_hint(
            "name a group such as `nvidia`, give a wheel's path, or put the distribution's site-packages on "
            "PYTHONPATH");
  }
  selected_.push_back(name);
}

bool Linker::is_selected(const gpu::Distribution& distribution) const {
  return contains(selected_, distribution.group) || contains(selected_, distribution.name);
}

bool Linker::leaves_to_host(const std::string& name) const {
  const auto suppliers = context_.catalogue.suppliers(name);
  return contains(selected_, "nvidia") && !suppliers.empty() && suppliers.front()->cuda != 0 &&
         suppliers.front()->group != "nvidia";
}

unsigned Linker::cuda_major(const std::string& wanted) {
  if (cuda_ != 0) return cuda_;
  add_once(evidence_, wanted);
  const gpu::Catalogue& catalogue = context_.catalogue;
  gpu::CudaMajors majors = catalogue.common_cuda_majors(evidence_).value_or(gpu::CudaMajors{});
  const std::string libraries = catalogue.describe_cuda_majors(evidence_);
  if (majors.empty())
    throw refused("its libraries belong to different CUDA versions: {}", libraries)
        .with_hint("build all of it against one toolkit");
  if (options_.cuda != 0 && !majors.contains(options_.cuda))
    throw refused("`--cuda {}` does not fit its libraries: {}", options_.cuda, libraries);
  if (options_.cuda != 0) majors = {options_.cuda};

  // Failing that, the wheel's requirements or the distributions named outright may tell.
  gpu::CudaMajors named;
  for (const gpu::Distribution& it : catalogue.distributions()) {
    if (contains(selected_, it.name) && majors.contains(it.cuda)) named.insert(it.cuda);
  }
  for (const wheel::Requirement& requirement : declared_) {
    for (const gpu::Distribution* it : resolve::supplied_by(requirement, catalogue)) {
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

resolve::LibraryPtr Linker::find(const std::string& name, bool in_wheel) {
  const std::string plain = gpu::unhashed(name);
  for (const std::string& candidate : {name, plain, name + ".*"}) {
    for (const std::string& location : site_.locate(candidate)) {
      if (site_.provider_of(location) == nullptr) continue;
      resolve::LibraryPtr library = site_.at(location);
      if (!library->member.facts || policy::arch_of(library->facts()) != machine_) continue;
      if (library->file_name() == candidate || library->linkage().soname == name) return library;
    }
  }
  for (const gpu::Distribution* it : context_.catalogue.suppliers(plain)) {
    const bool wanted = it->name != own_name_ && (is_selected(*it) || (it->imported && !in_wheel));
    if (!wanted || (it->cuda != 0 && it->cuda != cuda_major(plain))) continue;
    site_.promise(*it);
    return site_.at(join_path(join_path(wheel::kSitePackages, it->directories.front()), plain));
  }
  return nullptr;
}

Strings Linker::directories_of(const resolve::Library& library, const std::string& location) const {
  Strings directories{directory_of(location)};
  for (const gpu::Distribution* it : site_.promised()) {
    if (library.origin != resolve::Origin::promised || it->name != library.distribution) continue;
    for (const std::string& directory : it->directories)
      add_once(directories, join_path(wheel::kSitePackages, directory));
  }
  return directories;
}

std::string Linker::versions_for(const std::string& distribution) const {
  const auto& known = context_.catalogue.distributions();
  // torch keeps its sonames from release to release, and not its ABI.
  const bool minor_breaks =
      std::ranges::any_of(known, [&](const auto& it) { return it.name == distribution && it.imported; });
  const auto range = [&](const resolve::Provider& it) {
    return wheel::compatible_range(it.package.metadata.get("Version"), minor_breaks);
  };
  for (const resolve::ProviderPtr& provider : site_.providers()) {
    if (provider->package.name() == distribution) return range(*provider);
  }
  for (const gpu::Distribution* it : site_.promised()) {
    if (it->name == distribution && !it->versions.empty()) return it->versions;
  }
  if (const auto installed = resolve::find_installed(distribution, site_directories_)) return range(*installed);
  context_.notes.push_back(
      {fmt::format("cannot tell which version of {} it was built against, so the requirement has no bounds",
                   distribution),
       fmt::format("pass `--link` with that version's wheel, or `--add-requires '{}>=A,<B'`", distribution)});
  return "";
}

void Linker::add_requirements(const std::vector<resolve::LibraryPtr>& libraries, wheel::Package& package) const {
  std::set<std::string> wanted;
  for (const resolve::LibraryPtr& library : libraries) wanted.insert(library->distribution);
  for (const wheel::Requirement& requirement : declared_) {
    const std::vector<const gpu::Distribution*> supplied = resolve::supplied_by(requirement, context_.catalogue);
    for (const gpu::Distribution* it : site_.promised()) {
      if (it->name != requirement.name || contains(supplied, it)) continue;
      context_.notes.push_back(
          {fmt::format("it requires `{}{}`, but its libraries are those of `{}`", it->name, requirement.versions,
                       it->versions),
           fmt::format("correct the requirement, or have it replaced with `--remove-requires {}`", it->name)});
    }
    wanted.erase(requirement.name);
    for (const gpu::Distribution* it : supplied) wanted.erase(it->name);
  }
  for (const std::string& name : wanted) {
    package.metadata.add("Requires-Dist",
                         fmt::format("{}{}; platform_system == \"Linux\"", wheel::normalise(name), versions_for(name)));
  }
}

}  // namespace wheelfix::plan
