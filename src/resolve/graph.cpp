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

tree::FilePtr placeholder_file(const std::string& name, const elf::Linkage& linkage) {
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
      return "requested by path";
    case Kind::loader_cache:
      return "ld.so.cache";
    case Kind::system_directory:
      return "a system directory";
    case Kind::already_loaded:
      return "already loaded";
    case Kind::at_start:
      return "loaded at startup by " + detail;
    case Kind::imported:
      return "loaded by importing " + detail;
    case Kind::preloaded:
      return "preloaded on import";
    case Kind::named_in_python:
      return fmt::format("mentioned in the Python code of {}", detail);
    case Kind::declared_preloaded:
      return fmt::format("matches `--preloaded {}`", detail);
    case Kind::own_module:
      return "loaded as an extension module of the same package";
    case Kind::no_default_lib:
      return "DF_1_NODEFLIB disables the search of the system directories";
    case Kind::origin_in_name:
      return "only glibc expands `$ORIGIN` in a DT_NEEDED entry";
    case Kind::pinned:
      return "already loaded by the wheel's own files";
    case Kind::not_a_library:
      return fmt::format("the search stops at `{}`, which is not a valid shared library", detail);
    case Kind::driver:
      return "provided by the GPU driver";
    case Kind::excluded:
      return fmt::format("matches `--exclude {}`", detail);
    case Kind::interpreter:
      return "provided by Python";
    case Kind::platform:
      return "allowed as a system library by the platform policy";
    case Kind::user_provided:
      return "must be provided by the user's system";
    case Kind::by_file_name:
      return "found by its file name";
    case Kind::by_soname:
      return "found by its SONAME";
    case Kind::from_option:
      return "--from " + detail;
    case Kind::next_to_loader:
      return "found next to " + detail;
    case Kind::supplied:
      return "provided by " + detail;
    case Kind::dependency_of:
      return fmt::format("a dependency of {}, not of this wheel", detail);
    case Kind::optional:
      return "loaded only if it is installed";
    case Kind::not_linked:
      return "not provided by the wheels that `--link nvidia` adds";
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
