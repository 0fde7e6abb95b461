#include "wheelfix/cli/survey.hpp"

#include <set>

#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/read_disk.hpp"

namespace wheelfix::cli {

Survey::Survey(Session& session, const std::string& path)
    : input(tree::read_wheel(OpenFile::open(path), session.workers, {.collect_mentions = true})),
      outside{.catalogue = session.catalogue,
              .platform = resolve::platform_of(input.tree),
              .excluded = session.options.bundle.exclude,
              .preloaded = session.options.bundle.preloaded},
      installation(
          resolve::install(input.tree, session.neighbours_of(input.tree), outside.platform.arch, session.catalogue)) {
  tree::require_linux(input.tree);
  session.workers.progress().begin("judge");
  graph = resolve::load_on_clean_machine(installation, outside, session.workers, &session.host);
  verdict = resolve::judge_tag(graph, package().platforms(), !session.options.bundle.disable_isa_check);
  std::set<std::pair<std::string, std::string>> seen;
  graph.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    const resolve::Dependency& it = *edge.dependency;
    const bool ours = it.by->is_own() || it.by->origin == resolve::Origin::build_machine;
    if (!ours || (it.need != resolve::Need::needed && !edge.has_target())) return;
    NeededLibrary& library = libraries[it.name];
    // Of the ways in which different roots fare, the worst counts.
    if (library.needed_by.empty() || edge.kind() > library.kind) {
      library.kind = edge.kind();
      library.path = it.answer.library ? it.answer.library->name : "";
    }
    if (seen.emplace(it.name, it.by->name).second) library.needed_by.push_back(it.by->name);
  });
}

Strings Survey::lacking() const {
  Strings names;
  for (const auto& [name, library] : libraries) {
    if (library.kind >= resolve::DependencyKind::vendor) names.push_back(name);
  }
  return names;
}

std::optional<tree::Tree> read_unless_wheel(Session& session, const std::string& path) {
  if (is_directory(path)) return tree::read_directory(path, session.workers);
  const OpenFilePtr file = OpenFile::open(path);
  return tree::is_elf(*file) ? std::optional(tree::read_bare_file(file)) : std::nullopt;
}

resolve::Graph load_from_disk(Session& session, const tree::Tree& tree) {
  const resolve::Outside outside{session.catalogue, resolve::platform_of(tree), session.options.bundle.exclude};
  return resolve::load_on_this_machine(resolve::Installation(tree), outside, session.host);
}

}  // namespace wheelfix::cli
