// Rules on undefined symbols, and on libraries whose symbols are never used.
#include "wheelfix/resolve/symbols.hpp"
#include "check/rules.hpp"
#include "check/symbol_providers.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/size/comparison.hpp"

namespace wheelfix::check {

// Python and ctypes both open libraries with RTLD_NOW, so a single undefined symbol makes the import fail.

namespace {

using resolve::Edge;
using resolve::Library;
using resolve::Load;
using resolve::NodeIndex;

std::string undefined_message(const Strings& symbols, bool is_certain) {
  const std::string list = format_list(symbols, 3);
  if (symbols.size() == 1) return (is_certain ? "undefined symbol: " : "possibly undefined symbol: ") + list;
  return (is_certain ? "undefined symbols: " : "possibly undefined symbols: ") + list;
}

/// Checks versioned symbols. Each names its library, so there is no doubt about where it should be defined.
void check_versioned(const RuleContext& context, Report& report) {
  // Another library of the same load may define the missing symbols, so each suspect is then checked for every root.
  std::unordered_set<const resolve::Dependency*> suspects;
  context.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (!edge.has_target()) return;
    const Load pair{load.root, {load.nodes[edge.from], load.nodes[edge.to]}};
    if (!resolve::missing_symbols(pair, {0, 1, edge.dependency, edge.reason}, context.libc()).empty())
      suspects.insert(edge.dependency);
  });
  if (suspects.empty()) return;
  for (const Load& load : context.graph.loads()) {
    for (const Edge& edge : load.edges) {
      if (!suspects.contains(edge.dependency)) continue;
      const Library& library = load.library(edge.to);
      const std::string& file = edge.dependency->by->name;
      const Strings missing = resolve::missing_symbols(load, edge, context.libc());
      if (missing.empty() || !report.first(file, library.location)) continue;
      Finding& finding =
          report.error(file, fmt::format("{} (not found in `{}`)", undefined_message(missing, true), library.name),
                       fmt::format("ship the version of `{}` that this file was built against", edge.name()));
      finding.with_note(load_chain_note(load, edge.from));
      finding.cause = finding.library = library.name;
      finding.about_symbols(missing).at = context.at(load, edge);
    }
  }
}

/// Why a symbol is undefined. Symbols with one explanation are reported together.
struct Explanation {
  Severity severity;
  std::string reason;  ///< the note, which must suit both one symbol and several
  Hints hints;
  std::string library{};   ///< the library that should have defined the symbol, if known
  bool is_certain = true;  ///< false if a library that is not available may define the symbol

  auto operator<=>(const Explanation&) const = default;
};

elf::StringAbi string_abi_of(const std::string& symbol) {
  if (has(symbol, "cxx11")) return elf::StringAbi::cxx11;
  return has(symbol, "Ss") && has(elf::demangled(symbol), "std::string") ? elf::StringAbi::old
                                                                         : elf::StringAbi::unknown;
}

/// Returns the minor version of the single CPython that a wheel or environment is for. Returns nothing for debug and
/// free-threaded builds, which export other symbols.
std::optional<unsigned> python_of(const RuleContext& context) {
  const tree::Tree& tree = context.tree();
  const Strings abis = tree.is_wheel() && !context.options.together ? tree.package().claimed_name().abis
                                                                    : Strings{context.options.python};
  const auto minor = abis.size() == 1 && abis[0].starts_with("cp3") ? parse_number(abis[0].substr(3)) : std::nullopt;
  return minor ? std::optional(static_cast<unsigned>(*minor)) : std::nullopt;
}

class UnversionedSymbols {
 public:
  UnversionedSymbols(const RuleContext& context, Report& report)
      : context_(context), report_(report), global_candidates_(context) {}

  void run() {
    resolve::UndefinedImports undefined(context_.graph, python_of(context_));
    for (const Load& load : context_.graph.loads()) {
      std::optional<UnavailableLibraries> unavailable;
      undefined.for_each_in(load, [&](NodeIndex node, const resolve::Imports& imports) {
        if (!unavailable) unavailable.emplace(context_, load);
        const bool is_module = load.root->is_extension_module();
        const auto situation =
            std::tuple(&load.library(node), imports, unavailable->names(), is_module, load.root->elf_info().program);
        if (checked_.insert(situation).second) check_imports(load, node, imports, *unavailable);
      });
    }
  }

 private:
  void check_imports(const Load& load, NodeIndex node, const resolve::Imports& imports,
                     const UnavailableLibraries& unavailable) {
    std::map<Explanation, Strings> groups;
    for (const elf::Import* import : imports) {
      const std::optional<Explanation> explanation = explain(import->name, load, node, unavailable);
      if (explanation && is_looked_up(import->name, load.library(node))) groups[*explanation].push_back(import->name);
    }
    const Library& file = load.library(node);
    const bool is_program = load.root->elf_info().program;
    const bool is_lazy = is_program && !file.elf_info().demands.bind_now && context_.libc() == policy::Libc::glibc;
    for (const auto& [explanation, symbols] : groups) {
      const Severity severity = is_lazy || load.nodes[node].through_plugin ? Severity::warning : explanation.severity;
      const std::string cause = explanation.is_certain ? explanation.reason : "unavailable library";
      if (!report_.first(file.name, fmt::format("{} {}", name_of(severity), cause))) continue;
      Finding& finding =
          report_.add(severity, file.name, undefined_message(symbols, explanation.is_certain), explanation.hints);
      finding.with_note(explanation.reason).with_note(load_chain_note(load, node));
      finding.cause = cause;
      finding.library = explanation.library;
      finding.about_symbols(symbols).at = context_.at(load, node);
      // Any other root may be a plugin for an executable that defines the symbol.
      finding.depends_on_use = !is_program && !load.root->is_extension_module();
    }
  }

  /// Returns true if a relocation uses the symbol. This reads all of the file's relocations, so call it last.
  bool is_looked_up(const std::string& symbol, const Library& file) {
    const auto [idle, inserted] = idle_imports_.try_emplace(&file);
    if (inserted)
      idle->second = with_context(file.name, [&] { return elf::unreferenced_imports(file.file->content()); });
    return !idle->second.contains(symbol);
  }

  /// Explains why the symbol is undefined. Returns nothing if it is almost certainly defined at run time.
  std::optional<Explanation> explain(const std::string& symbol, const Load& load, NodeIndex node,
                                     const UnavailableLibraries& unavailable) {
    if (unavailable.may_define(symbol)) return std::nullopt;
    const Library* framework = framework_with(symbol, load, node);
    if (framework == nullptr && unavailable.has_unknown_library()) return std::nullopt;
    const Library& root = *load.root;
    const auto other = root.elf_info().program ? std::nullopt
                                               : global_candidates_.definer_of(
                                                     symbol, root, framework == nullptr ? "" : framework->distribution);
    if (other && other->visibility == GlobalScopeCandidates::Visibility::global) return std::nullopt;
    if (auto mismatch = of_string_abi(symbol, load, node);
        mismatch && (framework != nullptr || unavailable.catalogued().empty()))
      return mismatch;
    if (other) return of_unloaded_library(*other, root);
    if (framework != nullptr) return of_framework(*framework);

    if (const std::string library = policy::platform_library_with(symbol); !library.empty()) {
      // Some builds of Python load zlib and libgcc themselves, but none loads the C++ runtime.
      return Explanation{library == "libstdc++.so.6" && !has_framework() ? Severity::error : Severity::warning,
                         fmt::format("defined in `{}`, which nothing loads", library),
                         fmt::format("link the file against `{}`", library)};
    }
    if (context_.libc() == policy::Libc::musl && policy::libc_defines(policy::Libc::glibc, symbol))
      return Explanation{Severity::error, "defined in glibc, but not in musl",
                         "build the file against musl, including the static libraries that it links"};
    if (policy::python_defines(std::nullopt, symbol) && !policy::python_defines(python_of(context_), symbol)) {
      return Explanation{unavailable.catalogued().empty() ? Severity::error : Severity::warning,
                         context_.is_installed() ? "not defined in this version of Python"
                                                 : "not defined in the version of Python that the wheel is tagged for",
                         "build the file with the headers of that Python version"};
    }
    return of_unlinked_library(symbol, root, unavailable);
  }

  /// Explains a symbol that no available library defines. Its name may show which library the file should have linked.
  std::optional<Explanation> of_unlinked_library(const std::string& symbol, const Library& root,
                                                 const UnavailableLibraries& unavailable) {
    const gpu::Catalogue& catalogue = context_.catalogue;
    const auto [entry, inserted] = catalogued_definers_.try_emplace(symbol);
    if (inserted) entry->second = catalogued_definer_of(symbol, catalogue);
    if (const std::string& library = entry->second; !library.empty()) {
      if (global_candidates_.may_be_global(library, root)) return std::nullopt;
      if (!unavailable.may_load(library, catalogue) && !may_be_loaded_by_framework(library, root)) {
        const LibraryName name(library);
        return Explanation{Severity::error, fmt::format("defined in `{}.so`, which nothing loads", name.stem),
                           fmt::format("link the file with `-l{}`", name.bare())};
      }
    }
    if (!unavailable.catalogued().empty()) {
      const std::string libraries = format_list(unavailable.catalogued(), 3);
      return Explanation{.severity = Severity::warning,
                         .reason = fmt::format("may be defined in {}, which wheelfix could not inspect", libraries),
                         .hints = {fmt::format("if a wheel provides {}, pass that wheel with `--with`", libraries),
                                   "otherwise, test the import on a system that has the library"},
                         .is_certain = false};
    }
    return Explanation{Severity::error,
                       "not defined in any library that this file loads",
                       {"link the file against the library that has the definition",
                        "if the file already links that library, ship the version that it was built against"}};
  }

  /// torch and `cuda.pathfinder` load vendor libraries with RTLD_GLOBAL, but not the driver. A root that is not an
  /// extension module may be a plugin of theirs, such as an allocator, even if the wheel does not require them.
  [[nodiscard]] bool may_be_loaded_by_framework(const std::string& library, const Library& root) const {
    const gpu::Catalogue& catalogue = context_.catalogue;
    const std::vector<const gpu::Provider*> providers = catalogue.providers(library);
    if (providers.empty() || root.elf_info().program) return false;
    Strings loaders = catalogue.group(providers.front()->group).finders;
    for (const gpu::Provider& provider : catalogue.all_providers()) {
      if (provider.imported) loaders.push_back(provider.name);
    }
    resolve::PythonLoadHints& load_hints = context_.load_hints();
    const auto is_imported = [&](const std::string& module) {
      return load_hints.imports_module(root.distribution, module);
    };
    return !root.is_extension_module() || has_framework() || load_hints.loads_globally(root.distribution) ||
           std::ranges::any_of(loaders, is_imported);
  }

  [[nodiscard]] bool has_framework() const {
    return std::ranges::any_of(context_.installation.promised(), &gpu::Provider::imported) ||
           std::ranges::any_of(context_.catalogue.all_providers(), [&](const gpu::Provider& provider) {
             return provider.imported && context_.installation.package(provider.name) != nullptr;
           });
  }

  /// Returns the library of another distribution, such as torch, whose symbol prefixes match the symbol, or null.
  [[nodiscard]] const Library* framework_with(const std::string& symbol, const Load& load, NodeIndex dependent) const {
    for (const resolve::Node& node : load.nodes) {
      const Library& library = *node.library;
      if (library.origin != resolve::Origin::promised && !library.distribution.empty() &&
          library.distribution != load.library(dependent).distribution &&
          elf::has_prefix(symbol, context_.catalogue.symbol_prefixes(library.file_name())))
        return &library;
    }
    return nullptr;
  }

  [[nodiscard]] Explanation of_framework(const Library& library) const {
    // If several distributions installed the library, the version of none of them is known to be the cause.
    if (context_.installation.owners_of(library.location).size() > 1)
      return {Severity::error, fmt::format("not defined in `{}`", library.name),
              "keep only one of the packages that install the library", library.name};
    const std::string version = context_.installation.package(library.distribution)->metadata.get("Version");
    return {Severity::error,
            fmt::format("not defined in {0} {1}; the file was built against another version of {0}",
                        library.distribution, version),
            {fmt::format("require the version of {} that the file was built against", library.distribution),
             fmt::format("rebuild the file against {} {}", library.distribution, version)},
            library.name};
  }

  static Explanation of_unloaded_library(const GlobalScopeCandidates::Definer& other, const Library& root) {
    // A root that is not an extension module may be a plugin of the library that defines the symbol.
    const bool may_work = other.visibility == GlobalScopeCandidates::Visibility::loaded || !root.is_extension_module();
    return {may_work ? Severity::warning : Severity::error,
            fmt::format("defined in `{}`, which this file does not load", other.library->name),
            {fmt::format("link the file against `{}`", other.library->file_name()),
             fmt::format("if Python code loads that library first with RTLD_GLOBAL, pass `--preloaded {}`",
                         shell_word(other.library->file_name()))},
            other.library->name};
  }

  static std::optional<Explanation> of_string_abi(const std::string& symbol, const Load& load, NodeIndex node) {
    const elf::StringAbi wanted = string_abi_of(symbol);
    for (const Edge& edge : load.edges) {
      if (wanted == elf::StringAbi::unknown || edge.from != node || !edge.has_target()) continue;
      const Library& library = load.library(edge.to);
      const elf::StringAbi offered = library.elf_info().string_abi;
      if (offered == elf::StringAbi::unknown || offered == wanted || library.file_name().starts_with("libstdc++"))
        continue;
      return Explanation{
          Severity::error, fmt::format("this file and `{}` were built with different `std::string` ABIs", library.name),
          fmt::format("rebuild the file with `-D_GLIBCXX_USE_CXX11_ABI={}`", offered == elf::StringAbi::cxx11 ? 1 : 0),
          library.name};
    }
    return std::nullopt;
  }

  const RuleContext& context_;
  Report& report_;
  GlobalScopeCandidates global_candidates_;
  std::map<const Library*, std::set<std::string>> idle_imports_;
  std::map<std::string, std::string> catalogued_definers_;
  std::set<std::tuple<const Library*, resolve::Imports, Strings, bool, bool>> checked_;
};

}  // namespace

void check_symbol(const RuleContext& context, Report& report) {
  check_versioned(context, report);
  if (context.libc() != policy::Libc::android)
    UnversionedSymbols(context, report).run();  // wheelfix has no list of Android's exports
}

void check_namesakes(const RuleContext& context, Report& report) {
  if (context.installation.other_packages().empty()) return;
  context.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (!edge.has_target() || !load.library(edge.to).is_own() || edge.dependency->for_program) return;
    const Library& file = *edge.dependency->by;
    for (const std::string& location : context.installation.locate(edge.name())) {
      const resolve::LibraryPtr other = context.installation.at(location);
      if (!other || other->origin != resolve::Origin::other_package || !other->is_valid_elf() ||
          other->linkage().soname != edge.name())
        continue;
      Strings missing;
      for (const elf::Import* import :
           resolve::usage_of(file.elf_info(), *edge.dependency, context.catalogue).symbols) {
        if (!import->weak && !other->elf_info().exports.provides(import->name, import->version))
          missing.push_back(import->spelled());
      }
      if (missing.empty() || !report.first(file.name, location)) continue;
      report
          .warning(file.name,
                   fmt::format("will not load after {} has loaded its own `{}`",
                               context.installation.describe(other->distribution), edge.name()),
                   "give the wheel's library a SONAME that no other project uses")
          .with_note(fmt::format("ld.so reuses the library that has this SONAME, and `{}` does not define {}",
                                 other->name, format_list(missing, 3)))
          .about({edge.name(), other->distribution})
          .cause = location;
    }
  });
}

// A library is unused if no file of the wheel imports a symbol from it. An unneeded DT_NEEDED entry is not reported if
// another file uses the library, because it then costs nothing.

namespace {

/// All loads merged into one graph, because thousands of roots may share their libraries.
class MergedGraph {
 public:
  MergedGraph(const resolve::Graph& graph, const gpu::Catalogue& catalogue) : catalogue_(catalogue) {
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

  /// Returns the compressed size of the bundled files that are reachable only through the library at `location`. The
  /// project's own files always stay in the wheel, and so do their other dependencies.
  [[nodiscard]] std::uint64_t bytes_behind(const std::string& location) const {
    const std::size_t removed = indexes_.at(location);
    std::vector<bool> reached(targets_.size());
    for (std::vector<std::size_t> pending = roots_; !pending.empty();) {
      const std::size_t next = pending.back();
      pending.pop_back();
      if (reached[next]) continue;
      reached[next] = true;
      std::ranges::remove_copy(targets_[next], std::back_inserter(pending), removed);
    }
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < reached.size(); ++i) bytes += reached[i] ? 0 : sizes_[i];
    return bytes;
  }

 private:
  std::size_t index_of(const Library& library) {
    const auto [entry, inserted] = indexes_.emplace(library.location, targets_.size());
    if (inserted) {
      targets_.emplace_back();
      const bool is_removable = library.is_own() && size::is_bundled(*library.file, catalogue_);
      sizes_.push_back(is_removable ? library.file->listing().packed_size : 0);
      if (library.is_own() && !is_removable) roots_.push_back(entry->second);
    }
    return entry->second;
  }

  const gpu::Catalogue& catalogue_;
  std::unordered_map<std::string, std::size_t> indexes_;
  std::vector<std::size_t> roots_;
  std::vector<std::vector<std::size_t>> targets_;
  std::vector<std::uint64_t> sizes_;
};

/// Returns true if the dependency must stay. Vendor libraries rely on the DT_NEEDED entries added for them and on their
/// dlopen dependencies, and a torch extension always links all of torch. A forwarder has no symbols, and exists only to
/// load its library.
bool is_wanted(const Load& load, const Edge& edge, const gpu::Catalogue& catalogue) {
  const Library& file = load.library(edge.from);
  const bool is_forwarder = file.elf_info().imports.empty() && file.elf_info().exports.size() == 0;
  if (elf::is_stub(file.elf_info())) return true;  // a stub keeps the dependencies of the library that it replaced
  if (elf::is_shim(file.elf_info()) || elf::is_shim(load.library(edge.to).elf_info())) return true;
  if (is_forwarder || catalogue.vendor(file.file_name()) != nullptr || catalogue.is_loader_only(edge.name()) ||
      std::ranges::any_of(catalogue.providers(edge.name()), &gpu::Provider::imported)) {
    return true;
  }
  const resolve::Usage usage = resolve::usage_of(file.elf_info(), *edge.dependency, catalogue);
  if (!usage.certain || !usage.symbols.empty()) return true;
  // The dependency may still be the only path to another library that the file uses but does not list.
  return !load.library(edge.to).linkage().needed.empty() &&
         !resolve::symbols_lost(file, *edge.dependency, {load, edge.from}, {load, edge.from, &edge}, catalogue).empty();
}

/// Returns true if `dependent` imports a symbol that only `library` defines, even though it does not list the library.
bool is_used_indirectly(const Load& load, const Library& dependent, const Library& library) {
  return std::ranges::any_of(dependent.elf_info().imports, [&](const elf::Import& import) {
    const auto defines = [&](const resolve::Node& node) {
      return node.library->elf_info().exports.provides(import.name, import.version);
    };
    return !import.weak && library.elf_info().exports.provides(import.name, import.version) &&
           std::ranges::count_if(load.nodes, defines) == 1;
  });
}

struct UnusedCandidate {
  std::string name;
  Strings files;
  bool wanted = false;
  bool is_in_wheel = false;
};

void mark_indirect_uses(const resolve::Graph& graph, std::map<std::string, UnusedCandidate>& candidates) {
  std::set<const Library*> users;
  for (const Load& load : graph.loads()) {
    std::vector<const Library*> new_users;
    for (const resolve::Node& node : load.nodes) {
      if (node.library->is_own() && users.insert(node.library).second) new_users.push_back(node.library);
    }
    if (new_users.empty()) continue;
    for (const resolve::Node& node : load.nodes) {
      const auto candidate = candidates.find(node.library->location);
      if (candidate == candidates.end() || candidate->second.wanted) continue;
      candidate->second.wanted = std::ranges::any_of(
          new_users, [&](const Library* dependent) { return is_used_indirectly(load, *dependent, *node.library); });
    }
  }
}

}  // namespace

void check_unused(const RuleContext& context, Report& report) {
  std::map<std::string, UnusedCandidate> candidates;
  context.graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    const Library& file = load.library(edge.from);
    if (!edge.has_target() || context.catalogue.is_loader_only(file.file_name())) return;
    UnusedCandidate& candidate = candidates[load.library(edge.to).location];
    if (candidate.wanted || !report.first(file.location, edge.name())) return;
    candidate.wanted = is_wanted(load, edge, context.catalogue);
    candidate.name = edge.name();
    candidate.is_in_wheel = load.library(edge.to).is_own();
    if (file.is_own()) candidate.files.push_back(file.name);
  });
  mark_indirect_uses(context.graph, candidates);
  const MergedGraph merged(context.graph, context.catalogue);
  for (const auto& [location, candidate] : candidates) {
    if (candidate.wanted || candidate.files.empty()) continue;
    const std::uint64_t bytes = merged.bytes_behind(location);
    // A library from another wheel always matters, because it may be the only reason for a requirement.
    const bool is_significant = !candidate.is_in_wheel || bytes * 100 >= context.packing.size;
    const Strings others(candidate.files.begin() + 1, candidate.files.end());
    report
        .add(is_significant ? Severity::warning : Severity::note, candidate.files[0],
             fmt::format("unused dependency `{}`: no symbol is imported from it", candidate.name),
             fmt::format(
                 "unless the library is needed for its constructors, pass `--remove-needed {}` to `wheelfix bundle`",
                 shell_word(gpu::unhashed(candidate.name))))
        .with_note(others.empty() ? "" : "also unused in " + format_list(others, 2))
        .with_note(bytes == 0 ? "" : "leaving the library out would save " + format_size(bytes))
        .about({candidate.name})
        .cause = location;
  }
}

}  // namespace wheelfix::check
