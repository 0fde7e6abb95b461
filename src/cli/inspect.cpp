#include "cli/inspect.hpp"

#include <set>

#include "cli/findings.hpp"
#include "wheelfix/resolve/load_models.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/read_disk.hpp"

namespace wheelfix::cli {

WheelAnalysis::WheelAnalysis(tree::PackedTree wheel, const std::vector<tree::Tree>& other_packages,
                             const check::Options& options, const gpu::Catalogue& catalogue,
                             resolve::SystemLibraries& system_libraries, Workers& workers)
    : input(std::move(wheel)),
      external{.catalogue = catalogue,
               .platform = resolve::platform_of(input.tree),
               .excluded = options.exclude,
               .preloaded = options.preloaded},
      installation(resolve::install(input.tree, other_packages, external.platform.arch, catalogue)) {
  tree::require_linux(input.tree);
  workers.progress().begin("check");
  graph = resolve::load_on_clean_system(installation, external, workers, &system_libraries);
  if (!is_for_another_platform())
    verdict = resolve::evaluate_tag(graph, package().platforms(), !options.disable_isa_check);
  std::set<std::pair<std::string, std::string>> seen;
  graph.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    const resolve::Dependency& dependency = *edge.dependency;
    const bool is_in_wheel_or_bundled = dependency.by->is_own() || dependency.by->origin == resolve::Origin::system;
    if (!is_in_wheel_or_bundled || (dependency.need != resolve::Need::needed && !edge.has_target())) return;
    NeededLibrary& library = libraries[dependency.name];
    // If the name resolves differently for different top-level binaries, keep the worst result.
    if (library.needed_by.empty() || edge.kind() > library.kind) {
      library.kind = edge.kind();
      library.path = dependency.resolution.library ? dependency.resolution.library->name : "";
    }
    if (seen.emplace(dependency.name, dependency.by->name).second) library.needed_by.push_back(dependency.by->name);
  });
}

bool WheelAnalysis::is_for_another_platform() const {
  const auto belongs = [&](const resolve::LibraryPtr& library) {
    return resolve::is_for_platform(*library->file, external.platform);
  };
  const auto is_loadable = [](const resolve::LibraryPtr& library) { return library->file->looks_loadable(); };
  return std::ranges::any_of(installation.own(), is_loadable) && std::ranges::none_of(installation.own(), belongs);
}

Strings WheelAnalysis::missing_libraries() const {
  Strings names;
  for (const auto& [name, library] : libraries) {
    if (library.kind >= resolve::DependencyKind::vendor) names.push_back(name);
  }
  return names;
}

WheelAnalysis analyse_wheel(Session& session, const std::string& path) {
  tree::PackedTree wheel = tree::read_wheel(OpenFile::open(path), session.workers, {.collect_mentions = true});
  const std::vector<tree::Tree> other_packages = session.other_packages_for(wheel.tree);
  return {std::move(wheel),  other_packages,           make_check_options(session.options),
          session.catalogue, session.system_libraries, session.workers};
}

std::optional<tree::Tree> read_unless_wheel(Session& session, const std::string& path) {
  const Sysroot& root = session.system_libraries.system().root;
  if (!root.is_real_root() && !root.is_directory(path))
    throw input_error("directory `{}` not found under `--root`", path)
        .with_hint("pass the path as it appears inside the image, such as `/opt/venv`");
  if (root.is_directory(path))
    return tree::read_directory(root.is_real_root() ? path : root.absolute(path), root, session.workers,
                                session.findings);
  const OpenFilePtr file = OpenFile::open(path);
  return tree::is_elf(*file) ? std::optional(tree::read_bare_file(file)) : std::nullopt;
}

resolve::Graph load_from_disk(Session& session, const tree::Tree& tree) {
  const resolve::ExternalLibraries external{session.catalogue, resolve::platform_of(tree),
                                            session.options.bundle.exclude};
  return resolve::load_on_this_system(resolve::Installation(tree), external, session.system_libraries);
}

}  // namespace wheelfix::cli
