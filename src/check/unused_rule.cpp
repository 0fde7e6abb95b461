// A library is unused if no file of the wheel takes a symbol from it. One that stays for another file costs nothing.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::check {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::Load;

/// The compressed bytes of the wheel's files that the roots reach only by way of the library at `location`.
std::uint64_t bytes_behind(const resolve::Graph& graph, const std::string& location) {
  std::map<std::string, std::uint64_t> sizes;
  std::set<std::string> still_reached;
  for (const Load& load : graph.loads) {
    std::vector<bool> reached(load.nodes.size());
    reached[0] = true;
    for (bool grew = true; std::exchange(grew, false);) {
      for (const Edge& edge : load.edges) {
        if (edge.to && reached[edge.from] && !reached[*edge.to] && load.library(*edge.to).location != location)
          grew = reached[*edge.to] = true;
      }
    }
    for (std::size_t node = 0; node < reached.size(); ++node) {
      const Library& library = load.library(node);
      if (library.origin == resolve::Origin::wheel) sizes[library.location] = library.member.compressed_size();
      if (reached[node]) still_reached.insert(library.location);
    }
  }
  std::uint64_t bytes = 0;
  for (const auto& [file, size] : sizes) bytes += still_reached.contains(file) ? 0 : size;
  return bytes;
}

/// Pins and companions are wanted by vendor files, and a torch extension is always linked with all of torch.
bool is_wanted(const Load& load, const Edge& edge, const gpu::Catalogue& catalogue) {
  const Library& file = load.library(edge.from);
  if (catalogue.vendor(file.file_name()) != nullptr || catalogue.is_loader_only(edge.name) ||
      std::ranges::any_of(catalogue.suppliers(edge.name), &gpu::Distribution::imported)) {
    return true;
  }
  const resolve::Usage usage = resolve::usage_of(file.facts(), edge.name, edge.answer.library.get(), catalogue);
  const auto lookup = [&](const std::string& name) {
    const auto found = std::ranges::find(load.edges, name, &Edge::name);
    return found == load.edges.end() ? nullptr : found->answer.library;
  };
  Strings others = file.linkage().needed;
  std::erase(others, edge.name);
  return !usage.certain || !usage.symbols.empty() ||
         !resolve::lost_symbols(file.facts(), edge.name, others, lookup, catalogue).empty();
}

}  // namespace

void check_unused(const Subject& subject, Report& report) {
  struct Candidate {
    std::string name;
    Strings files;
    bool wanted = false;
  };
  std::map<std::string, Candidate> candidates;
  for (const Load& load : subject.graph.loads) {
    for (const Edge& edge : load.edges) {
      const Library& file = load.library(edge.from);
      if (!edge.to || subject.catalogue.is_loader_only(file.file_name())) continue;
      Candidate& candidate = candidates[edge.answer.library->location];
      if (candidate.wanted || contains(candidate.files, file.name())) continue;
      candidate.wanted = is_wanted(load, edge, subject.catalogue);
      candidate.name = edge.name;
      if (file.origin == resolve::Origin::wheel) candidate.files.push_back(file.name());
    }
  }
  for (const auto& [location, it] : candidates) {
    if (it.wanted || it.files.empty()) continue;
    const std::uint64_t bytes = bytes_behind(subject.graph, location);
    report.warning(
        it.files[0],
        fmt::format("it takes no symbol from `{}`{}{}", it.name,
                    it.files.size() > 1 ? ", nor does " + listed({it.files.begin() + 1, it.files.end()}, 2) : "",
                    bytes == 0 ? "" : "; leaving that out saves " + format_size(bytes)),
        fmt::format("unless the library is there for its constructors, pass `--remove-needed {}` when bundling",
                    shell_word(gpu::unhashed(it.name))));
  }
}

}  // namespace wheelfix::check
