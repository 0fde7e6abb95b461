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
  std::set<const Library*> behind;
  std::unordered_set<const Library*> still_reached;
  for (const Load& load : graph.loads()) {
    const std::vector<bool> reached =
        load.reachable(0, [&](const Edge& it) { return load.library(it.to).location != location; });
    for (resolve::NodeIndex node = 0; node < reached.size(); ++node) {
      const Library& library = load.library(node);
      if (reached[node]) still_reached.insert(&library);
      if (!reached[node] && library.is_own()) behind.insert(&library);
    }
  }
  std::uint64_t bytes = 0;
  for (const Library* library : behind) {
    if (!still_reached.contains(library)) bytes += library->file->listing().packed_size;
  }
  return bytes;
}

/// Whether the file takes a symbol from something that only this library brings in.
bool is_way_to_symbol(const Load& load, const Edge& edge) {
  std::vector<const elf::Import*> open;
  for (const elf::Import& import : load.library(edge.from).facts().imports) {
    if (!import.weak && import.file.empty()) open.push_back(&import);
  }
  if (open.empty() || load.library(edge.to).linkage().needed.empty()) return false;
  const auto is_needed = [](const Edge& it) { return it.need() == resolve::Need::needed; };
  const std::vector<bool> going = load.reachable(edge.to, is_needed);
  const std::vector<bool> staying =
      load.reachable(edge.from, [&](const Edge& it) { return is_needed(it) && &it != &edge; });
  return std::ranges::any_of(open, [&](const elf::Import* it) {
    return resolve::any_defines(load, going, it->name) && !resolve::any_defines(load, staying, it->name);
  });
}

/// Pins and companions are wanted by vendor files, and a torch extension is always linked with all of torch.
/// A forwarder has no symbols at all, and is there to load its library.
bool is_wanted(const Load& load, const Edge& edge, const gpu::Catalogue& catalogue) {
  const Library& file = load.library(edge.from);
  const bool is_forwarder = file.facts().imports.empty() && file.facts().exports.size() == 0;
  if (is_forwarder || catalogue.vendor(file.file_name()) != nullptr || catalogue.is_loader_only(edge.name()) ||
      std::ranges::any_of(catalogue.suppliers(edge.name()), &gpu::Distribution::imported)) {
    return true;
  }
  const resolve::Usage usage = resolve::usage_of(file.facts(), *edge.dependency, catalogue);
  return !usage.certain || !usage.symbols.empty() || is_way_to_symbol(load, edge);
}

}  // namespace

void check_unused(const Subject& subject, Report& report) {
  struct Candidate {
    std::string name;
    Strings files;
    bool wanted = false;
  };
  std::map<std::string, Candidate> candidates;
  subject.graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    const Library& file = load.library(edge.from);
    if (!edge.has_target() || subject.catalogue.is_loader_only(file.file_name())) return;
    Candidate& candidate = candidates[load.library(edge.to).location];
    if (candidate.wanted || !report.first(file.location, edge.name())) return;
    candidate.wanted = is_wanted(load, edge, subject.catalogue);
    candidate.name = edge.name();
    if (file.is_own()) candidate.files.push_back(file.name);
  });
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
