// The `tree` command: prints each top-level binary's dependencies and how they resolve, as text, DOT or JSON.
#include <set>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/inspect.hpp"
#include "wheelfix/resolve/references.hpp"

namespace wheelfix::cli {
namespace {

using resolve::DependencyKind;
using resolve::Edge;
using resolve::Load;

std::string label_of(const Load& load, const Edge& edge) {
  return edge.has_target() ? load.library(edge.to).name : edge.name();
}

std::string reason_of(const Edge& edge) {
  const resolve::Resolution& resolution = edge.dependency->resolution;
  if (!edge.is_missing()) return fmt::format("{}: {}", name_of(resolution.kind), edge.reason->text());
  return resolution.tried.empty() ? "not found: no RPATH or RUNPATH entry to search"
                                  : fmt::format("not found; tried {}", join(resolution.tried, ", "));
}

bool matches_library(const std::string& name, const std::string& glob) {
  return matches(glob, name) || gpu::unhashed(name).starts_with(glob);
}

/// Returns the references to the files that `--why` matches, except for DT_NEEDED entries, which the tree shows.
std::vector<resolve::FileReference> other_references(Session& session, const resolve::Installation& installation) {
  const std::string& glob = session.options.why;
  std::vector<resolve::InstalledFile> files;
  for (const resolve::Distribution& distribution : installation.distributions()) {
    if (!distribution.is_checked) continue;
    for (const tree::FilePtr& file : distribution.files) {
      if (matches_member(glob, file->name()) || (file->elf_info() && matches_library(base_name(file->name()), glob)))
        files.push_back({&distribution, file});
    }
  }
  std::vector<resolve::FileReference> references =
      resolve::find_references(files, installation, session.catalogue, session.workers);
  std::erase_if(references, [](const resolve::FileReference& reference) {
    return reference.how == resolve::ReferenceKind::needed;
  });
  return references;
}

void print_references(Console& console, const std::vector<resolve::FileReference>& references, bool all) {
  constexpr std::size_t kMostShown = 5;
  for (auto first = references.begin(); first != references.end();) {
    const auto last = std::find_if(first, references.end(), [&](const resolve::FileReference& reference) {
      return reference.file != first->file;
    });
    const std::span of_file(first, last);
    const std::size_t shown = all ? of_file.size() : std::min(of_file.size(), kMostShown);
    console.print({{first->file, Colour::bold}});
    for (const resolve::FileReference& reference : of_file.first(shown))
      console.print_wrapped({{"  is a file that " + reference.text()},
                             {reference.is_certain ? " [required]" : " [possibly required]", Colour::dim}});
    if (shown < of_file.size())
      console.print({{fmt::format("  and {} more; pass `-v` to list them", of_file.size() - shown), Colour::dim}});
    first = last;
  }
}

/// Keeps only the edges on a dependency chain that ends at a library matching `glob`.
void keep_chains_to(Load& load, const std::string& glob) {
  std::vector<bool> on_chain(load.nodes.size());
  const auto wanted = [&](const Edge& edge) {
    return matches_library(edge.name(), glob) || (edge.has_target() && on_chain[edge.to]);
  };
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Edge& edge : load.edges) {
      if (wanted(edge) && !on_chain[edge.from]) grew = on_chain[edge.from] = true;
    }
  }
  std::erase_if(load.edges, [&](const Edge& edge) { return !wanted(edge); });
}

/// Prints the subtree of `node`. A library's dependencies are printed only under the edge that first loaded it.
void print_branches(Console& console, const Load& load, resolve::NodeIndex node, const std::string& indent,
                    std::set<resolve::NodeIndex>& shown) {
  std::vector<const Edge*> edges;
  for (const Edge& edge : load.edges) {
    if (edge.from == node) edges.push_back(&edge);
  }
  for (const Edge* edge : edges) {
    const bool last = edge == edges.back();
    console.print({{indent + (last ? "└── " : "├── "), Colour::dim},
                   {edge->name(), edge->kind() == DependencyKind::missing ? Colour::red : Colour::none},
                   {edge->need() == resolve::Need::auxiliary ? " (optional)" : ""},
                   {edge->need() > resolve::Need::auxiliary ? " (dlopened)" : ""},
                   {edge->has_target() ? " => " + label_of(load, *edge) : ""},
                   {" [" + reason_of(*edge) + "]", Colour::dim}});
    if (edge->has_target() && load.nodes[edge->to].parent == node && shown.insert(edge->to).second)
      print_branches(console, load, edge->to, indent + (last ? "    " : "│   "), shown);
  }
}

std::string to_dot(const std::vector<Load>& loads) {
  const auto quoted = [](const std::string& text) {
    return "\"" + replace_all(replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\""), "&", "&amp;") +
           "\"";
  };
  Strings lines;
  for (const Load& load : loads) {
    add_once(lines, fmt::format("  {} [style=bold];", quoted(load.library(0).name)));
    for (const Edge& edge : load.edges) {
      if (!edge.has_target())
        add_once(lines, fmt::format("  {} [color={}];", quoted(edge.name()),
                                    edge.kind() == DependencyKind::missing ? "red" : "gray"));
      add_once(lines, fmt::format("  {} -> {}{};", quoted(load.library(edge.from).name), quoted(label_of(load, edge)),
                                  edge.need() == resolve::Need::needed ? "" : " [style=dashed]"));
    }
  }
  return fmt::format("digraph dependencies {{\n  rankdir=LR;\n  node [shape=box];\n{}\n}}\n", join(lines, "\n"));
}

Json to_json(const std::vector<Load>& loads, const std::vector<resolve::FileReference>& references) {
  Json roots = Json::array();
  for (const Load& load : loads) {
    Json edges = Json::array();
    for (const Edge& edge : load.edges) {
      edges.push_back({{"from", load.library(edge.from).name},
                       {"name", edge.name()},
                       {"dlopened", edge.need() > resolve::Need::auxiliary},
                       {"optional", edge.need() == resolve::Need::auxiliary},
                       {"class", name_of(edge.kind())},
                       {"path", or_null(edge.has_target() ? label_of(load, edge) : "")},
                       {"reason", edge.reason->text()},
                       {"tried", edge.dependency->resolution.tried}});
    }
    roots.push_back({{"root", load.library(0).name}, {"edges", edges}});
  }
  Json json{{"version", kJsonVersion}, {"roots", roots}};
  for (const resolve::FileReference& reference : references)
    json["references"].push_back({{"file", reference.file},
                                  {"by", or_null(reference.by)},
                                  {"sure", reference.is_certain},
                                  {"how", reference.text()}});
  return json;
}

int print_tree(Session& session, const std::string& path) {
  const Options& options = session.options;
  const std::optional<tree::Tree> on_disk = read_unless_wheel(session, path);
  std::optional<WheelAnalysis> analysis;
  if (!on_disk) analysis.emplace(analyse_wheel(session, path));
  const resolve::Graph graph = on_disk ? load_from_disk(session, *on_disk) : std::move(analysis.value().graph);
  std::vector<Load> loads = graph.loads();
  std::vector<resolve::FileReference> references;
  if (!options.why.empty()) {
    for (Load& load : loads) keep_chains_to(load, options.why);
    std::erase_if(loads, [](const Load& load) { return load.edges.empty(); });
    if (!options.dot)
      references = other_references(session, on_disk ? resolve::Installation(*on_disk) : analysis.value().installation);
    if (loads.empty() && references.empty())
      throw refusal_error("nothing depends on `{}`", options.why)
          .with_hint("run `wheelfix tree` without `--why` to list all dependencies");
  } else if (loads.empty()) {
    throw refusal_error("no dynamically linked ELF files found in `{}`", path)
        .with_note("static executables and files for other platforms are not shown");
  }
  if (options.dot) {
    session.console.print_raw(escape_ci_commands(to_dot(loads), "&#35;"));
  } else if (options.json()) {
    print_json(session.console, to_json(loads, references));
  } else {
    for (const Load& load : loads) {
      std::set<resolve::NodeIndex> shown;
      session.console.print({{load.root->name, Colour::bold}});
      print_branches(session.console, load, 0, "", shown);
    }
    print_references(session.console, references, options.verbosity > 0);
  }
  return 0;
}

}  // namespace

int run_tree(Session& session) {
  return session.for_each(session.options.inputs, [&](const std::string& path) { return print_tree(session, path); });
}

}  // namespace wheelfix::cli
