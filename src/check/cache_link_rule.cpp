// Under `--link-mode symlink`, uv makes each file a link into its cache, where every wheel has a directory of its own.
// Python opens a module by its link, so `$ORIGIN/../../other/lib` still leads to a neighbour. But where a package asks
// for a library's real path and opens that, `$ORIGIN` lies in the cache, and leads to the package's own files alone.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/python/names.hpp"

namespace wheelfix::check {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::Load;

bool imports_any(const python::Source& source, const std::set<std::string>& stems) {
  return std::ranges::any_of(source.imports, [&](const python::Import& import) {
    return stems.contains(import.module.substr(import.module.rfind('.') + 1)) ||
           std::ranges::any_of(import.names, [&](const std::string& it) { return stems.contains(it); });
  });
}

/// What may be the names of libraries that are opened by their real paths: the strings of each source that both
/// resolves links and opens libraries, and of those that import such a one.
std::set<std::string> names_beside_real_paths(const resolve::Distribution& distribution) {
  const auto for_each_source = [&](const std::function<void(const std::string&, const python::Source&)>& visit) {
    for (const tree::FilePtr& file : distribution.files) {
      if (!resolve::is_python_source(*file) || python::is_test(file->name())) continue;
      const std::string text = text_of(file->content());
      const std::string name = base_name(file->name());
      visit(name.substr(0, name.rfind('.')), python::scan_source(text));
    }
  };
  const auto is_opener = [](const python::Source& it) { return it.opens_libraries && it.resolves_links; };
  std::set<std::string> openers;
  for_each_source([&](const std::string& stem, const python::Source& source) {
    if (is_opener(source)) openers.insert(stem);
  });
  std::set<std::string> names;
  if (openers.empty()) return names;
  for_each_source([&](const std::string&, const python::Source& source) {
    if (!is_opener(source) && !imports_any(source, openers)) return;
    for (const python::Literal& it : source.literals) names.insert(base_name(it.text));
  });
  return names;
}

class CacheLinks {
 public:
  CacheLinks(const Subject& subject, Report& report) : subject_(subject), report_(report) {}

  void judge(const Load& load, const Edge& edge) {
    if (!leaves_distribution(load, edge) || !is_linked_out(*edge.dependency->by)) return;
    const Library& user = *edge.dependency->by;
    const Library& supplier = load.library(edge.to);
    // The loader takes one that is loaded already, or else the machine's.
    resolve::Evidence& evidence = subject_.evidence();
    if (!subject_.machine.copies_of(edge.name()).empty() || evidence.names(user.distribution, edge.name()) ||
        evidence.imports(user.distribution, supplier.distribution))
      return;
    for (resolve::NodeIndex node = edge.from; node != resolve::kNoNode; node = load.nodes[node].parent) {
      const Library& opened = load.library(node);
      if (opened.distribution != user.distribution || !is_opened_by_real_path(opened)) continue;
      report_
          .error(
              user.name,
              fmt::format("it is a link into an installer's cache, and Python code opens `{}` by its real path, from "
                          "where no search path leads to the `{}` of {}",
                          opened.file_name(), edge.name(), subject_.installation.describe(supplier.distribution)),
              "install it with hard links or copies")
          .about({edge.name()})
          .at = subject_.at(load, edge);
      return;
    }
  }

 private:
  [[nodiscard]] static bool leaves_distribution(const Load& load, const Edge& edge) {
    if (!edge.has_target() || edge.need() != resolve::Need::needed) return false;
    const Library& supplier = load.library(edge.to);
    return edge.reason->kind == resolve::Reason::Kind::search_path && has(edge.reason->detail, "ORIGIN") &&
           supplier.is_own() && supplier.distribution != edge.dependency->by->distribution;
  }

  [[nodiscard]] bool is_linked_out(const Library& library) const {
    const Root& root = subject_.machine.root;
    const std::string& site = subject_.installation.distribution(library.distribution)->site;
    return root.is_link(library.location) && !root.real_path(library.location).starts_with(site + "/");
  }

  /// Code names `libfoo.so.1` so, or as `libfoo.so`, `libfoo` or `foo`.
  bool is_opened_by_real_path(const Library& library) {
    if (library.is_extension_module()) return false;
    const auto [entry, fresh] = names_.try_emplace(library.distribution);
    std::set<std::string>& names = entry->second;
    if (fresh) names = names_beside_real_paths(*subject_.installation.distribution(library.distribution));
    const std::string name = library.file_name();
    const std::string stem = name.substr(0, name.find(".so"));
    const Strings spellings{name, stem + ".so", stem, stem.starts_with("lib") ? stem.substr(3) : stem};
    return std::ranges::any_of(spellings, [&](const std::string& it) { return names.contains(it); });
  }

  const Subject& subject_;
  Report& report_;
  std::map<std::string, std::set<std::string>> names_;
};

}  // namespace

void check_cache_links(const Subject& subject, Report& report) {
  if (!subject.is_installed()) return;
  CacheLinks links(subject, report);
  subject.for_each_dependency([&](const Load& load, const Edge& edge) { links.judge(load, edge); });
}

}  // namespace wheelfix::check
