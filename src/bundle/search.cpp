#include "wheelfix/bundle/search.hpp"

#include "wheelfix/bundle/refusals.hpp"

namespace wheelfix::bundle {
namespace {

using resolve::DependencyKind;
using resolve::Edge;
using resolve::Load;
using resolve::Need;

Error not_found(const Load& load, const Edge& edge, const gpu::Catalogue& catalogue) {
  const std::string& name = edge.name();
  const bool companion = edge.need() != Need::needed;
  const auto suppliers = catalogue.suppliers(name);
  std::string hint = fmt::format("add `--from DIR`, or `--exclude {}` if users will have it", base_name(name));
  if (companion) {
    hint = fmt::format("use a complete installation, or leave it out with `--exclude '{}'`", name);
  } else if (!suppliers.empty()) {
    const gpu::Supplier& supplier = *suppliers.front();
    hint = fmt::format("add `--from DIR`, or `--link {}` to depend on `{}` instead",
                       supplier.group.empty() ? supplier.name : supplier.group, supplier.name);
  }
  const Strings& tried = edge.dependency->answer.tried;
  return refused("cannot find `{}`", name)
      .with_detail(fmt::format("{} by {}", companion ? "opened" : "needed", load.chain(edge.from)))
      .with_detail("searched " + (tried.empty() ? "the wheel" : join(tried, ", ")))
      .with_hint(hint);
}

resolve::LibraryPtr root_that_needs(const Strings& names) {
  return std::make_shared<resolve::Library>(resolve::Library{resolve::Origin::own, "--include", "--include",
                                                             resolve::stand_in("--include", {.needed = names})});
}

/// Why a library that `--include` names stays outside all the same, or "".
std::string why_not_included(const resolve::Answer& answer) {
  if (answer.kind == DependencyKind::driver) return "a driver library must be the machine's own";
  if (answer.reason.kind != resolve::Reason::Kind::excluded) return "";
  return fmt::format("`--exclude {}` leaves it out", answer.reason.detail);
}

/// The libraries that `include` names. Refuses a name of the user's that brings none.
Strings names_to_include(const Strings& include, Classifier& classifier, const Options& options, Findings& findings) {
  const resolve::LibraryPtr root = root_that_needs({});
  const resolve::SearchPath path = classifier.environment_path();
  Strings found;
  for (const std::string& pattern : include) {
    bool any = false;
    std::string obstacle;
    for (const std::string& name : is_glob(pattern) ? classifier.names_matching(pattern) : Strings{pattern}) {
      const resolve::Answer answer = classifier.find({*root, *root, name, Need::needed, path});
      if (answer.kind == DependencyKind::missing) continue;
      add_once(found, name);
      obstacle = why_not_included(answer);
      any = any || obstacle.empty();
    }
    if (any || !contains(options.include, pattern)) continue;
    const Strings near = near_misses(replace_all(pattern, "*", ""), classifier.names_matching("*.so*"));
    const Finding finding =
        obstacle.empty()
            ? warning(Rule::unmatched, fmt::format("`--include {}` matches nothing that can be found", pattern),
                      near.empty() ? "add `--from DIR`" : fmt::format("did you mean {}?", listed(near)))
            : warning(Rule::unmatched, fmt::format("`--include {}` brings nothing: {}", pattern, obstacle));
    findings.push_back(refuse_unless_missing_ok(finding, options));
  }
  return found;
}

/// Deals with each missing library. Returns whether a plugin was left out, which calls for another attempt.
bool review(const resolve::Graph& graph, Classifier& classifier, const gpu::Catalogue& catalogue, Findings& findings) {
  bool left_out = false;
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    const resolve::Library& owner = load.library(edge.from);
    if (left_out || !edge.is_missing() || edge.need() == Need::plugin || classifier.is_linked(owner)) return;
    if (edge.need() == Need::optional) {
      add_once(findings, warning(Rule::companion,
                                 fmt::format("`{}` may open `{}`, which is not beside it or under `--from`",
                                             owner.file_name(), edge.name()),
                                 "the features that use it will need it on the user's machine"));
      return;
    }
    const resolve::Library* plugin = load.plugin_above(edge.from);
    if (plugin == nullptr || plugin->is_own()) throw not_found(load, edge, catalogue);
    classifier.skip(plugin->file_name());
    findings.push_back(warning(Rule::companion, fmt::format("left out the plugin `{}`, since `{}` cannot be found",
                                                            plugin->file_name(), edge.name())));
    left_out = true;
  });
  return left_out;
}

}  // namespace

Found find_libraries(const resolve::Installation& wheel, const resolve::Outside& outside, const Strings& include,
                     Classifier& classifier, const Options& options) {
  Found found{resolve::Graph(), nullptr, {}};
  found.includer = root_that_needs(names_to_include(include, classifier, options, found.findings));
  do {
    resolve::Loader loader(outside.platform, outside.catalogue, classifier);
    loader.load_roots(wheel.own());
    loader.load(found.includer);
    found.graph = std::move(loader).finish();
  } while (review(found.graph, classifier, outside.catalogue, found.findings));
  return found;
}

}  // namespace wheelfix::bundle
