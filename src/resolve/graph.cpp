#include "wheelfix/resolve/graph.hpp"

#include <fmt/format.h>

#include <array>

#include "wheelfix/python/names.hpp"

namespace wheelfix::resolve {

bool Library::is_extension_module() const {
  const std::string stem = python::init_name_of(location);
  const auto defined = [&](const char* prefix) { return elf_info().exports.provides(prefix + stem); };
  return std::ranges::any_of(std::initializer_list<const char*>{"PyInit_", "PyModExport_", "init", "_cffi_pypyinit_"},
                             defined);
}

tree::FilePtr stand_in(const std::string& name, const elf::Linkage& linkage) {
  const elf::ElfInfo elf_info{.machine = {}, .dynamic = true, .linkage = linkage};
  return tree::make_file({name}, {{}, std::make_shared<elf::ElfInfo>(elf_info)});
}

std::string expand_origin(const std::string& text, const std::string& directory) {
  return replace_all(replace_all(text, "${ORIGIN}", "$ORIGIN"), "$ORIGIN", directory);
}

bool is_origin_relative(std::string_view entry) {
  return entry.starts_with("$ORIGIN") || entry.starts_with("${ORIGIN}");
}

bool is_stub(const std::string& path) { return has("/" + path, "/stubs/"); }

std::string_view name_of(DependencyKind kind) {
  constexpr std::array kNames{"driver",   "excluded", "interpreter", "linked", "in the wheel",
                              "platform", "host",     "vendor",      "other",  "missing"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string Reason::text() const {
  switch (kind) {
    case Kind::none:
    case Kind::search_path:
    case Kind::environment:
      break;
    case Kind::named_by_path:
      return "named by its path";
    case Kind::loader_cache:
      return "the loader's cache";
    case Kind::system_directory:
      return "a system directory";
    case Kind::already_loaded:
      return "already loaded";
    case Kind::at_start:
      return "loaded from the start, by " + detail;
    case Kind::imported:
      return "loaded by importing " + detail;
    case Kind::preloaded:
      return "preloaded on import";
    case Kind::named_in_python:
      return fmt::format("named in the Python code of {}", detail);
    case Kind::declared_preloaded:
      return fmt::format("matches `--preloaded {}`", detail);
    case Kind::own_module:
      return "a module of the package, which is loaded by import";
    case Kind::no_default_lib:
      return "DF_1_NODEFLIB forbids a search of the system's directories";
    case Kind::origin_in_name:
      return "only glibc expands `$ORIGIN` in a needed name";
    case Kind::pinned:
      return "loaded by the wheel's own files";
    case Kind::not_a_library:
      return fmt::format("the loader stops at `{}`, which is not a sound library", detail);
    case Kind::driver:
      return "comes with the GPU driver";
    case Kind::excluded:
      return fmt::format("matches `--exclude {}`", detail);
    case Kind::interpreter:
      return "comes with Python";
    case Kind::platform:
      return "every system has it";
    case Kind::user_provided:
      return "must be the machine's own";
    case Kind::by_file_name:
      return "found by its file name";
    case Kind::by_soname:
      return "found by its SONAME";
    case Kind::from_option:
      return "--from " + detail;
    case Kind::beside_owner:
      return "beside " + detail;
    case Kind::supplied:
      return "supplied by " + detail;
    case Kind::left_to:
      return "left to " + detail;
    case Kind::not_linked:
      return "not among the wheels of `--link nvidia`";
  }
  return detail;
}

std::string Load::chain(NodeIndex node) const {
  Strings names;
  for (NodeIndex at = node; at != kNoNode; at = nodes[at].parent)
    names.push_back(library(at).is_own() ? library(at).name : library(at).file_name());
  return join(names, " <- ");
}

const Library* Load::plugin_above(NodeIndex node) const {
  for (NodeIndex at = node; at != kNoNode; at = nodes[at].parent) {
    if (nodes[at].need == Need::plugin) return nodes[at].library;
  }
  return nullptr;
}

std::vector<bool> Load::reachable(NodeIndex start, const std::function<bool(const Edge&)>& follow) const {
  std::vector<std::vector<NodeIndex>> targets(nodes.size());
  for (const Edge& edge : edges) {
    if (edge.has_target() && follow(edge)) targets[edge.from].push_back(edge.to);
  }
  std::vector<bool> reached(nodes.size());
  for (std::vector<NodeIndex> pending{start}; !pending.empty();) {
    const NodeIndex node = pending.back();
    pending.pop_back();
    if (!reached[node]) extend(pending, targets[node]);
    reached[node] = true;
  }
  return reached;
}

void Graph::for_each_dependency(const std::function<void(const Load&, const Edge&)>& visit) const {
  for (const auto& [load, edge] : first_edges_) visit(loads_[load], loads_[load].edges[edge]);
}

}  // namespace wheelfix::resolve
