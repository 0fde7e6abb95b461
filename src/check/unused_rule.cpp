// A library is unused if no file of the wheel takes a symbol from it. One that stays for another file costs nothing.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/resolve/symbols.hpp"
#include "wheelfix/size/comparison.hpp"

namespace wheelfix::check {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::Load;

/// All loads folded into one graph, since thousands of roots may share their libraries.
class Merged {
 public:
  Merged(const resolve::Graph& graph, const gpu::Catalogue& catalogue) : catalogue_(catalogue) {
    for (const Load& load : graph.loads()) {
      const std::size_t root = index_of(*load.root);
      roots_.push_back(root);
    }
    graph.for_each_dependency([&](const Load& load, const Edge& edge) {
      if (!edge.has_target()) return;
      const std::size_t from = index_of(load.library(edge.from));
      const std::size_t to = index_of(load.library(edge.to));
      targets_[from].push_back(to);
    });
  }

  /// The compressed bytes of the bundled files that the roots reach only by way of the library at `location`. What the
  /// project itself put in the wheel stays there, and so does all that it needs.
  [[nodiscard]] std::uint64_t bytes_behind(const std::string& location) const {
    const std::size_t gate = indexes_.at(location);
    std::vector<bool> reached(targets_.size());
    for (std::vector<std::size_t> pending = roots_; !pending.empty();) {
      const std::size_t next = pending.back();
      pending.pop_back();
      if (reached[next]) continue;
      reached[next] = true;
      std::ranges::remove_copy(targets_[next], std::back_inserter(pending), gate);
    }
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < reached.size(); ++i) bytes += reached[i] ? 0 : sizes_[i];
    return bytes;
  }

 private:
  std::size_t index_of(const Library& library) {
    const auto [entry, fresh] = indexes_.emplace(library.location, targets_.size());
    if (fresh) {
      targets_.emplace_back();
      const bool would_go = library.is_own() && size::is_bundled(*library.file, catalogue_);
      sizes_.push_back(would_go ? library.file->listing().packed_size : 0);
      if (library.is_own() && !would_go) roots_.push_back(entry->second);
    }
    return entry->second;
  }

  const gpu::Catalogue& catalogue_;
  std::unordered_map<std::string, std::size_t> indexes_;
  std::vector<std::size_t> roots_;
  std::vector<std::vector<std::size_t>> targets_;
  std::vector<std::uint64_t> sizes_;
};

/// Pins and companions are wanted by vendor files, and a torch extension is always linked with all of torch.
/// A forwarder has no symbols at all, and is there to load its library.
bool is_wanted(const Load& load, const Edge& edge, const gpu::Catalogue& catalogue) {
  const Library& file = load.library(edge.from);
  const bool is_forwarder = file.facts().imports.empty() && file.facts().exports.size() == 0;
  if (elf::is_stub(file.facts())) return true;  // it loads what its library did
  if (is_forwarder || catalogue.vendor(file.file_name()) != nullptr || catalogue.is_loader_only(edge.name()) ||
      std::ranges::any_of(catalogue.suppliers(edge.name()), &gpu::Supplier::imported)) {
    return true;
  }
  const resolve::Usage usage = resolve::usage_of(file.facts(), *edge.dependency, catalogue);
  if (!usage.certain || !usage.symbols.empty()) return true;
  // It may yet be the only way to another library, which the file forgot to list.
  return !load.library(edge.to).linkage().needed.empty() &&
         !resolve::symbols_lost(file, *edge.dependency, {load, edge.from}, {load, edge.from, &edge}, catalogue).empty();
}

}  // namespace

void check_unused(const Subject& subject, Report& report) {
  struct Candidate {
    std::string name;
    Strings files;
    bool wanted = false;
    bool is_inside = false;  ///< the wheel holds it
  };
  std::map<std::string, Candidate> candidates;
  subject.graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    const Library& file = load.library(edge.from);
    if (!edge.has_target() || subject.catalogue.is_loader_only(file.file_name())) return;
    Candidate& candidate = candidates[load.library(edge.to).location];
    if (candidate.wanted || !report.first(file.location, edge.name())) return;
    candidate.wanted = is_wanted(load, edge, subject.catalogue);
    candidate.name = edge.name();
    candidate.is_inside = load.library(edge.to).is_own();
    if (file.is_own()) candidate.files.push_back(file.name);
  });
  const Merged merged(subject.graph, subject.catalogue);
  for (const auto& [location, it] : candidates) {
    if (it.wanted || it.files.empty()) continue;
    const std::uint64_t bytes = merged.bytes_behind(location);
    // One that another wheel holds may cost a whole requirement.
    const bool is_worth_it = !it.is_inside || bytes * 100 >= subject.packing.size;
    report
        .add(is_worth_it ? Severity::warning : Severity::note, it.files[0],
             fmt::format("it takes no symbol from `{}`{}{}", it.name,
                         it.files.size() > 1 ? ", nor does " + listed({it.files.begin() + 1, it.files.end()}, 2) : "",
                         bytes == 0 ? "" : "; leaving that out saves " + format_size(bytes)),
             fmt::format("unless the library is there for its constructors, pass `--remove-needed {}` when bundling",
                         shell_word(gpu::unhashed(it.name))))
        .about({it.name});
  }
}

}  // namespace wheelfix::check
