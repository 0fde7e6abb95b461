#include "wheelfix/size/toolkits.hpp"

#include "wheelfix/tree/read_disk.hpp"

namespace wheelfix::size {

std::vector<IdleToolkit> find_idle_toolkits(const resolve::Graph& graph, const Machine& machine,
                                            const gpu::Catalogue& catalogue) {
  const Root& root = machine.root;
  const auto is_cudas = [&](const std::string& name) { return !catalogue.cuda_majors(name).empty(); };
  bool has_own = false;
  std::set<std::string> used;
  graph.for_each_dependency([&](const resolve::Load& load, const resolve::Edge& edge) {
    if (!edge.has_target() || !is_cudas(edge.name())) return;
    const resolve::Library& library = load.library(edge.to);
    has_own = has_own || library.is_own();
    used.insert(directory_of(root.real_path(library.location)));
  });
  if (!has_own) return {};
  Strings copies = root.glob("/usr/local", "cuda*/lib64/lib*.so.*");
  for (const std::string& name : machine.library_names()) {
    if (is_cudas(name)) extend(copies, machine.copies_of(name));
  }
  std::set<std::string> files;
  for (const std::string& path : copies) {
    if (catalogue.vendor(path) != nullptr) files.insert(root.real_path(path));
  }
  std::map<std::string, std::uint64_t> sizes;
  for (const std::string& path : files) {
    const tree::FilePtr file = tree::file_on_disk(root.on_disk(path), path);
    if (file && !used.contains(directory_of(path))) sizes[directory_of(path)] += file->size();
  }
  std::vector<IdleToolkit> toolkits;
  for (const auto& [directory, size] : sizes) toolkits.push_back({directory, size});
  return toolkits;
}

}  // namespace wheelfix::size
