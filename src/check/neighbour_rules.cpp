// Distributions that each work alone, and not beside one another.
#include "wheelfix/check/causes.hpp"
#include "wheelfix/check/rules.hpp"
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::check {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::Load;

/// One way in which a name is loaded, in the first load of some distribution that has it.
struct Claim {
  const Load* load;
  const Edge* edge;

  [[nodiscard]] const Library& library() const { return load->library(edge->to); }
  [[nodiscard]] const std::string& distribution() const { return load->root->distribution; }
};

/// By name, the claims of the names that lead to several files.
std::map<std::string, std::vector<Claim>> find_rival_claims(const resolve::Graph& graph) {
  std::map<std::string_view, std::set<const tree::File*>> files;
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (edge.has_target()) files[edge.name()].insert(load.library(edge.to).file.get());
  });
  std::map<std::string, std::vector<Claim>> claims;
  std::set<std::pair<const resolve::Dependency*, std::string_view>> seen;
  for (const Load& load : graph.loads()) {
    if (load.lacks_library()) continue;
    for (const Edge& edge : load.edges) {
      const bool has_rival = edge.has_target() && edge.need() == resolve::Need::needed && files[edge.name()].size() > 1;
      if (has_rival && seen.emplace(edge.dependency, load.root->distribution).second)
        claims[edge.name()].push_back({&load, &edge});
    }
  }
  return claims;
}

/// What the claim's file takes from its own copy, and would not find in the other or anywhere else.
Strings lacking_in(const Library& other, const Claim& claim) {
  Strings lacking;
  for (const elf::Import& import : claim.edge->dependency->by->facts().imports) {
    const auto provides = [&](const Library& it) { return it.facts().exports.provides(import.name, import.version); };
    const auto stands_in = [&](const resolve::Node& it) {
      return it.library != &claim.library() && provides(*it.library);
    };
    if (!import.weak && provides(claim.library()) && !provides(other) &&
        std::ranges::none_of(claim.load->nodes, stands_in))
      lacking.push_back(import.spelled());
  }
  return lacking;
}

/// What a user would import to load a root: `scipy.fft` for `scipy/fft/_pocketfft/pypocketfft.so`.
std::string public_package_of(const Subject& subject, const Library& root) {
  const std::string module =
      python::module_name_of(subject.installation.distribution(root.distribution)->path_of(root.name));
  if (module.empty()) return root.distribution;
  return has(module, ".") ? module.substr(0, std::min(module.find("._"), module.rfind('.'))) : module;
}

void judge_order(const Subject& subject, const Claim& claim, const Claim& rival, const std::vector<Claim>& all,
                 Report& report) {
  const std::string& name = claim.edge->name();
  const Strings lacking = lacking_in(rival.library(), claim);
  if (lacking.empty() || !report.first(claim.distribution(), name)) return;
  const bool fails_both_ways = std::ranges::any_of(all, [&](const Claim& it) {
    return it.distribution() == rival.distribution() && !lacking_in(claim.library(), it).empty();
  });
  const std::string hint =
      fails_both_ways
          ? fmt::format("no order works: use {} and {} in separate processes", claim.distribution(),
                        rival.distribution())
          : fmt::format("import {} before {}", public_package_of(subject, *claim.load->root), rival.distribution());
  Finding& finding = report.warning(
      claim.load->root->name,
      fmt::format("it fails after {} is imported, since `{}` is then `{}`, which lacks {}",
                  subject.installation.describe(rival.distribution()), name, rival.library().name, listed(lacking, 2)),
      hint);
  finding.about({name, rival.distribution()}).at = subject.at(*claim.load, 0);
}

/// A library that exports some symbol, in the first load of a distribution that has one.
struct Definer {
  const Load* load;
  const Library* library;
};

std::map<std::string, Definer> definers_by_distribution(const resolve::Graph& graph, const std::string& symbol) {
  std::map<std::string, Definer> definers;
  for (const Load& load : graph.loads()) {
    if (definers.contains(load.root->distribution) || load.lacks_library()) continue;
    for (const resolve::Node& node : load.nodes) {
      if (node.library->facts().exports.provides(symbol))
        definers.try_emplace(load.root->distribution, &load, node.library);
    }
  }
  return definers;
}

/// Whether some source of the root's distribution has RTLD_GLOBAL for its imports, or beside the name of the library.
bool is_loaded_globally(const Subject& subject, const Definer& definer) {
  const auto names_it = [&](const python::Literal& it) {
    return has(it.text, definer.library->file_name()) || has(it.text, definer.load->root->file_name());
  };
  const auto loads_it = [&](const tree::FilePtr& file) {
    if (!resolve::is_python_source(*file) || python::is_test(file->name())) return false;
    const std::string text = text_of(file->content());
    if (!has(text, "RTLD_GLOBAL")) return false;
    const python::Source source = python::scan_source(text);
    return source.loads_globally && (source.sets_import_flags || std::ranges::any_of(source.literals, names_it));
  };
  return std::ranges::any_of(subject.installation.distribution(definer.load->root->distribution)->files, loads_it);
}

/// Versioned symbols and `-Bsymbolic` each keep a library to its own copy.
bool would_bind_to(const Library& global, const Library& library, const std::string& symbol) {
  const Strings& versions = library.facts().versions_defined;
  const auto serves = [&](const std::string& version) { return global.facts().exports.provides(symbol, version); };
  return global.file != library.file && (versions.empty() || std::ranges::any_of(versions, serves)) &&
         within(library.name, [&] { return elf::seeks_symbol(library.file->content(), symbol); });
}

/// The code that is built for it may lie in a library that the module needs, as pyarrow's does.
std::vector<resolve::LibraryPtr> modules_built_for(const Causes::Generation& generation,
                                                   const resolve::Distribution& distribution) {
  std::set<std::string> old;
  for (const resolve::LibraryPtr& it : distribution.libraries) {
    const bool may_import = it->is_extension_module() ||
                            std::ranges::count(it->facts().imports, "PyImport_ImportModule", &elf::Import::name) != 0;
    const Content& content = it->file->content();
    if (!may_import || python::is_test(it->name) || !mentions(content, generation.holds) ||
        mentions(content, generation.lacks))
      continue;
    old.insert(it->is_extension_module() ? it->name : it->linkage().soname.value_or(it->file_name()));
  }
  std::vector<resolve::LibraryPtr> modules;
  const auto is_old = [&](const std::string& name) { return old.contains(name); };
  std::ranges::copy_if(distribution.libraries, std::back_inserter(modules), [&](const resolve::LibraryPtr& it) {
    return it->is_extension_module() && !python::is_test(it->name) &&
           (is_old(it->name) || std::ranges::any_of(it->linkage().needed, is_old));
  });
  return modules;
}

}  // namespace

/// Packages share many symbols with no harm, as C++ templates do. So only code that is known not to mix counts.
void check_global_symbols(const Subject& subject, Report& report) {
  if (!subject.is_installed()) return;
  for (const auto& [code, symbol] : known_causes().unmixable) {
    const std::map<std::string, Definer> definers = definers_by_distribution(subject.graph, symbol);
    if (definers.size() < 2) continue;
    for (const auto& [first, global] : definers) {
      if (!is_loaded_globally(subject, global)) continue;
      for (const auto& [second, it] : definers) {
        if (!would_bind_to(*global.library, *it.library, symbol) || !report.first(second, code)) continue;
        report
            .warning(
                it.load->root->name,
                fmt::format("it crashes after {} is imported, which loads `{}` with RTLD_GLOBAL, so that its calls "
                            "reach another build of {}",
                            subject.installation.describe(first), global.library->name, code),
                fmt::format("import {} before {}", public_package_of(subject, *it.load->root), first))
            .about({code, first})
            .at = subject.at(*it.load, 0);
      }
    }
  }
}

void check_import_order(const Subject& subject, Report& report) {
  // Hundreds of packages may each carry a library of one name. The first few copies show the clash.
  constexpr std::size_t kMostRivals = 8;
  if (!subject.is_installed() && !subject.options.together) return;
  for (const auto& [name, claims] : find_rival_claims(subject.graph)) {
    std::vector<Claim> rivals;
    for (const Claim& it : claims) {
      const auto is_same = [&](const Claim& other) { return other.library().file == it.library().file; };
      if (rivals.size() < kMostRivals && std::ranges::none_of(rivals, is_same)) rivals.push_back(it);
    }
    for (const Claim& claim : claims) {
      for (const Claim& rival : rivals) {
        if (rival.distribution() != claim.distribution() && rival.library().file != claim.library().file)
          judge_order(subject, claim, rival, claims, report);
      }
    }
  }
}

void check_generation(const Subject& subject, Report& report) {
  for (const Causes::Generation& it : known_causes().generations) {
    const wheel::Package* given = subject.installation.package(it.distribution);
    const auto version = given == nullptr ? std::nullopt : wheel::Version::parse(given->metadata.get("Version"));
    if (!version || !wheel::admits(it.versions, *version) || subject.distribution->name == it.distribution) continue;
    const bool survives = contains(it.survivors, subject.distribution->name);
    for (const resolve::LibraryPtr& file : modules_built_for(it, *subject.distribution)) {
      Finding& finding =
          report.add(survives ? Severity::warning : Severity::error, file->name,
                     fmt::format("it was built for `{}`, and cannot be {} with {}", it.built_for,
                                 survives ? "used" : "imported", subject.installation.describe(it.distribution)),
                     fmt::format("rebuild it with {}{}, or require `{}`", it.distribution, it.versions, it.built_for));
      finding.about({it.built_for}).cause = it.built_for;
    }
  }
}

}  // namespace wheelfix::check
