// Distributions that each work alone, and not beside one another.
#include "wheelfix/check/causes.hpp"
#include "wheelfix/check/rules.hpp"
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

void judge_order(const Subject& subject, const Claim& claim, const Claim& rival, const std::vector<Claim>& all,
                 Report& report) {
  const std::string& name = claim.edge->name();
  const Strings lacking = lacking_in(rival.library(), claim);
  if (lacking.empty() || !report.first(claim.distribution(), name)) return;
  const bool fails_both_ways = std::ranges::any_of(all, [&](const Claim& it) {
    return it.distribution() == rival.distribution() && !lacking_in(claim.library(), it).empty();
  });
  const std::string hint = fails_both_ways
                               ? fmt::format("no order works: use {} and {} in separate processes",
                                             claim.distribution(), rival.distribution())
                               : fmt::format("import {} before {}", claim.distribution(), rival.distribution());
  Finding& finding = report.warning(
      claim.load->root->name,
      fmt::format("it fails after {} is imported, since `{}` is then `{}`, which lacks {}",
                  subject.installation.describe(rival.distribution()), name, rival.library().name, listed(lacking, 2)),
      hint);
  finding.about({name, rival.distribution()}).at = subject.at(*claim.load, 0);
}

}  // namespace

void check_import_order(const Subject& subject, Report& report) {
  // Hundreds of packages may each carry a library of one name. The first few copies show the clash.
  constexpr std::size_t kMostRivals = 8;
  if (!subject.is_installed()) return;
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
    for (const resolve::LibraryPtr& file : subject.distribution->libraries) {
      const Content& content = file->file->content();
      if (!file->is_extension_module() || python::is_test(file->name) || !mentions(content, it.holds) ||
          mentions(content, it.lacks))
        continue;
      Finding& finding = report.error(
          file->name,
          fmt::format("it was built for `{}`, and cannot be imported with {}", it.built_for,
                      subject.installation.describe(it.distribution)),
          fmt::format("rebuild it with {}{}, or require `{}`", it.distribution, it.versions, it.built_for));
      finding.about({it.built_for}).cause = it.built_for;
    }
  }
}

}  // namespace wheelfix::check
