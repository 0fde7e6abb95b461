#include "wheelfix/cli/survey.hpp"

#include "wheelfix/check/check.hpp"

namespace wheelfix::cli {

using resolve::Class;

Survey::Survey(Session& session, const std::string& path)
    : contents(resolve::read_wheel(File::open(path), session.workers)) {
  resolve::require_linux(contents);
  session.workers.progress().begin("judge");
  site = check::install(contents, session.siblings(), session.catalogue);
  graph = resolve::load_installed(
      contents, site, {session.catalogue, contents.platform(), session.options.bundle.exclude}, &session.host);
  verdict = resolve::judge_tag(graph, contents.package.platforms(), !session.options.bundle.disable_isa_check);
  for (const resolve::Load& load : graph.loads) {
    for (const resolve::Edge& edge : load.edges) {
      const resolve::Library& by = load.library(edge.from);
      const bool ours = by.origin == resolve::Origin::wheel || by.origin == resolve::Origin::host;
      if (!ours || (edge.need != resolve::Need::needed && !edge.to)) continue;
      Dependency& dependency = dependencies[edge.name];
      // Of the ways in which different roots fare, the worst counts.
      if (dependency.needed_by.empty() || edge.answer.kind > dependency.kind) {
        dependency.kind = edge.answer.kind;
        dependency.path = edge.answer.library ? edge.answer.library->name() : "";
      }
      add_once(dependency.needed_by, by.name());
    }
  }
}

Strings Survey::lacking() const {
  Strings names;
  for (const auto& [name, dependency] : dependencies) {
    if (dependency.kind >= Class::vendor) names.push_back(name);
  }
  return names;
}

}  // namespace wheelfix::cli
