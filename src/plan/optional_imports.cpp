// A shim must define every symbol that would be undefined without its library, and no other: ld.so takes the first
// definition that it finds, so an extra one would capture calls that are meant for another library.
//
// A versioned import names its library. An unversioned one is attributed by the exports of a copy of the library, if
// there is one, and by the catalogue's prefixes.
//
// A file may also use the library without listing it, because something else in its load does. Its imports go into the
// shim of that other file. A shim of its own would be searched with the wrong RPATH, and could hide an installed
// library.
#include "plan/optional_imports.hpp"

#include "wheelfix/elf/names.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/policy/exports.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::Load;

/// Returns the length of the longest prefix by which the catalogue attributes a symbol to a library, or 0.
std::size_t prefix_length(const std::string& symbol, const Strings& prefixes) {
  std::size_t longest = 0;
  for (const std::string& prefix : prefixes) {
    if (elf::has_prefix(symbol, {prefix})) longest = std::max(longest, prefix.size());
  }
  return longest;
}

/// One load, split into what stays without the optional libraries and what does not.
struct SplitLoad {
  const Load& load;
  std::vector<bool> stays;
  std::vector<const Edge*> optional_edges{};  ///< from files that stay, in load order

  /// Returns the first library that defines the import, among those that stay or among the others. May return null.
  [[nodiscard]] const Library* definer(const elf::Import& import, bool among_staying) const {
    for (resolve::NodeIndex node = 0; node < load.nodes.size(); ++node) {
      if (stays[node] == among_staying && load.library(node).elf_info().exports.provides(import.name))
        return &load.library(node);
    }
    return nullptr;
  }
};

class ImportFinder {
 public:
  ImportFinder(const resolve::Installation& installation, const Edits& step, const Context& context)
      : installation_(installation),
        step_(step),
        catalogue_(context.catalogue),
        graph_(graph_for_stubs(installation, context)) {}

  std::map<std::string, OptionalImports> run() && {
    for (const resolve::LibraryPtr& file : installation_.own()) add_versioned_imports(*file);
    for (const Load& load : graph_.loads()) add_load(load);
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool is_optional(const std::string& name) const { return matches_any(step_.optional, name); }

  [[nodiscard]] bool is_protected(const Library& file) const {
    return !step_.modify_vendor && !elf::is_stub(file.elf_info()) &&
           catalogue_.is_vendors(file.name, file.distribution);
  }

  [[nodiscard]] bool may_edit(const Library& file) const {
    return file.is_own() && step_.selects(file.name) && !is_protected(file) && !is_optional(file.file_name()) &&
           !is_optional(file.linkage().soname.value_or(file.file_name()));
  }

  void add(const Library& user, const elf::Import& import, const Library& lister, const std::string& library) {
    const auto cannot = [&](const std::string& reason) {
      return refusal_error("cannot make `{}` optional: {}", library, reason);
    };
    if (import.is_data) {
      throw cannot(fmt::format("`{}` imports the variable `{}` from it", user.name, elf::demangled(import.name)))
          .with_note("only functions can be replaced when a library is missing")
          .with_hint("look the variable up with `dlsym` instead, or keep the library as a requirement");
    }
    if (contains(catalogue_.called_on_load(), import.name)) {
      throw cannot(fmt::format("`{}` calls its function `{}` while loading", user.name, import.name))
          .with_note("without the library, the import would abort")
          .with_hint("keep the library as a requirement, or link it statically");
    }
    if (seen_.emplace(&lister, library, import.spelled()).second) found_[lister.name][library].push_back(import);
  }

  void add_versioned_imports(const Library& file) {
    if (!may_edit(file)) return;
    for (const std::string& library : file.linkage().needed) {
      if (!is_optional(library)) continue;
      found_[file.name][library];
      for (const elf::Import& import : file.elf_info().imports) {
        if (import.file == library && !import.weak) add(file, import, file, library);
      }
    }
  }

  void add_load(const Load& load) {
    const auto is_optional_edge = [&](const Edge& edge) {
      return edge.need() == resolve::Need::needed && is_optional(edge.name());
    };
    const auto is_followed = [&](const Edge& edge) {
      return edge.need() == resolve::Need::needed && !is_optional(edge.name());
    };
    if (is_protected(*load.root) || std::ranges::none_of(load.edges, is_optional_edge)) return;
    SplitLoad split{load, load.reachable(0, is_followed)};
    for (const Edge& edge : load.edges) {
      if (!is_optional_edge(edge) || !split.stays[edge.from]) continue;
      const Library& lister = load.library(edge.from);
      if (may_edit(lister)) split.optional_edges.push_back(&edge);
      if (lister.is_own() && is_protected(lister) && may_edit(*load.root)) throw needed_by_vendor(lister, edge, load);
    }
    if (split.optional_edges.empty()) return;
    for (resolve::NodeIndex node = 0; node < load.nodes.size(); ++node) {
      if (split.stays[node] && load.library(node).is_own()) add_unversioned_imports(load.library(node), split);
    }
  }

  static Error needed_by_vendor(const Library& vendor_file, const Edge& edge, const Load& load) {
    return refusal_error("cannot make `{}` optional: the vendor file `{}` depends on it", edge.name(), vendor_file.name)
        .with_note(fmt::format("`{}` loads that file, so it would still fail without the library", load.root->name))
        .with_hint({fmt::format("also pass `--optional {}`", shell_word(vendor_file.file_name())),
                    "to edit the vendor file, if its licence allows that, pass `--modify-vendor`"});
  }

  const Strings& prefixes_of(const std::string& library) {
    const auto [entry, inserted] = prefixes_.try_emplace(library);
    if (inserted) entry->second = catalogue_.symbol_prefixes(library);
    return entry->second;
  }

  /// The driver's `cuF` also matches cuFile's functions, so the longest prefix of any library in the load wins.
  bool is_attributed_to(const Edge& edge, const elf::Import& import, const Load& load) {
    if (edge.has_target() && load.library(edge.to).elf_info().exports.provides(import.name)) return true;
    const std::size_t length = prefix_length(import.name, prefixes_of(edge.name()));
    return length != 0 && std::ranges::none_of(load.edges, [&](const Edge& other) {
             return prefix_length(import.name, prefixes_of(other.name())) > length;
           });
  }

  void add_unversioned_imports(const Library& user, const SplitLoad& split) {
    for (const elf::Import& import : user.elf_info().imports) {
      if (import.weak || !import.file.empty()) continue;
      // An executable's copy of a library's variable is among its own exports.
      if (!import.copied && (split.definer(import, true) != nullptr || is_platform_symbol(import.name))) continue;
      bool is_attributed = false;
      for (const Edge* edge : split.optional_edges) {
        if (!is_attributed_to(*edge, import, split.load)) continue;
        const Library& lister = split.load.library(edge->from);
        if (&lister == &user || !contains(user.linkage().needed, edge->name())) add(user, import, lister, edge->name());
        is_attributed = true;
      }
      if (!is_attributed && !import.copied) require_unrelated(user, import, split);
    }
  }

  /// Throws if an import that was attributed to no optional library may still depend on one.
  void require_unrelated(const Library& user, const elf::Import& import, const SplitLoad& split) {
    if (const Library* definer = split.definer(import, false)) {
      const std::string name = definer->linkage().soname.value_or(definer->file_name());
      throw refusal_error("`{}` would not load without the optional library: undefined symbol `{}`", user.name,
                          elf::demangled(import.name))
          .with_note(fmt::format("`{}` defines the symbol, and only an optional library loads that", name))
          .with_hint(fmt::format("first add the dependency with `--only {} --add-needed {}`", shell_word(user.name),
                                 shell_word(name)));
    }
    if (policy::python_defines(std::nullopt, import.name)) return;
    for (const Edge* edge : split.optional_edges) {
      const bool is_versioned =
          std::ranges::count(user.elf_info().version_needs, edge->name(), &elf::VersionNeed::file) != 0;
      if (&split.load.library(edge->from) != &user || edge->has_target() || is_versioned ||
          !prefixes_of(edge->name()).empty())
        continue;
      throw refusal_error("cannot determine which symbols `{}` imports from `{}`", user.name, edge->name())
          .with_note(fmt::format("the library was not found, and has no symbol versions; it may define `{}`",
                                 elf::demangled(import.name)))
          .with_hint("add the library's directory to LD_LIBRARY_PATH, and run the command again");
    }
  }

  const resolve::Installation& installation_;
  const Edits& step_;
  const gpu::Catalogue& catalogue_;
  resolve::Graph graph_;
  std::map<std::string, OptionalImports> found_;
  std::set<std::tuple<const Library*, std::string, std::string>> seen_;
  std::map<std::string, Strings> prefixes_;
};

}  // namespace

std::map<std::string, OptionalImports> find_optional_imports(const resolve::Installation& installation,
                                                             const Edits& step, const Context& context) {
  return ImportFinder(installation, step, context).run();
}

}  // namespace wheelfix::plan
