// Wheels that an installer cannot put into one environment, or only by having one overwrite another.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::check {
namespace {

using resolve::InstalledFile;
using wheel::Demand;

/// With the Python's version, if the wheels leave only one.
wheel::MarkerEnvironment machine_of(const Subject& subject) {
  wheel::MarkerEnvironment machine{subject.graph.platform().arch};
  std::set<unsigned> minors;
  for (const wheel::Python& it : wheel::pythons_of(subject.installation.tree().package())) {
    if (subject.options.python.empty() || it.abi() == subject.options.python) minors.insert(it.minor);
  }
  if (minors.size() == 1) machine.python = *minors.begin();
  return machine;
}

/// Demands on one name that no version meets, with none to spare, or none if some version meets all.
std::vector<Demand> find_conflict(const std::vector<Demand>& demands) {
  constexpr std::size_t kMostClauses = 200;  // trying them takes the square of their number
  Strings clauses;
  for (const Demand& demand : demands) {
    for (const std::string& clause : words(demand.requirement.versions, ",")) {
      if (clauses.size() < kMostClauses) add_once(clauses, clause);
    }
  }
  if (wheel::can_be_met(join(clauses, ","))) return {};
  std::vector<Demand> conflict = demands;
  conflict.resize(std::min(conflict.size(), kMostClauses));
  // Leave out each one without which the others still conflict.
  for (std::size_t i = conflict.size(); i-- > 0;) {
    Strings others;
    for (std::size_t j = 0; j < conflict.size(); ++j) {
      if (j != i) extend(others, words(conflict[j].requirement.versions, ","));
    }
    if (others.size() <= kMostClauses && !wheel::can_be_met(join(others, ",")))
      conflict.erase(conflict.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return conflict;
}

void tell_conflict(const std::string& name, const std::vector<Demand>& conflict, const wheel::Package& judged,
                   Report& report) {
  Strings texts;
  for (const Demand& it : conflict) texts.push_back(it.text());
  report
      .error(judged.member("METADATA"), fmt::format("no version of {} will do: {}", name, join(texts, ", and ")),
             "widen one of the requirements, or take other releases")
      .about({name});
}

void tell_unmet(const Subject& subject, const Demand& demand, Report& report) {
  const std::string& name = demand.requirement.name;
  report
      .error(demand.by->member("METADATA"),
             fmt::format("it requires `{}{}`, but is installed with {}", name, demand.requirement.versions,
                         subject.installation.describe(name)),
             fmt::format("take a release of {} that it admits, or another of {}", name, demand.by->name()))
      .about({name + demand.requirement.versions});
}

/// A symbol that some file takes from one copy of a library, and that the other lacks. "" if there is none.
std::string symbol_at_stake(const Subject& subject, const tree::File& one, const tree::File& other) {
  if (!one.facts() || !other.facts()) return "";
  const std::string name = base_name(one.name());
  for (const resolve::LibraryPtr& user : subject.installation.own()) {
    if (!contains(user->linkage().needed, name)) continue;
    for (const elf::Import& it : user->facts().imports) {
      if (!it.weak && one.facts()->exports.provides(it.name) != other.facts()->exports.provides(it.name))
        return it.name;
    }
  }
  return "";
}

void tell_shared_path(const Subject& subject, const InstalledFile& first, const InstalledFile& second, Report& report) {
  const std::string& other = first.distribution->name;
  const std::string path = second.path();
  const bool is_code = !python::is_test(path) && (path.ends_with(".py") || has(base_name(path), ".so"));
  const std::string symbol = symbol_at_stake(subject, *first.file, *second.file);
  std::string message = fmt::format("{} has another file at this path, and the one installed last wins",
                                    subject.installation.describe(other));
  if (!symbol.empty()) message += fmt::format("; only one of them has `{}`, which is needed", symbol);
  Finding& finding = report.add(is_code ? Severity::warning : Severity::note, second.name(), message,
                                fmt::format("install only one of {} and {}", other, second.distribution->name));
  if (!symbol.empty()) finding.severity = Severity::error;
  finding.about({other}).cause = other;
}

}  // namespace

void check_demands(const Subject& subject, Report& report) {
  const resolve::Installation& installation = subject.installation;
  std::vector<const wheel::Package*> judged;
  for (const tree::Tree& tree : installation.trees()) judged.push_back(&tree.package());
  std::map<std::string, std::vector<Demand>> by_name;
  const auto find = [&](const std::string& name) { return installation.package(name); };
  for (const Demand& it : wheel::demands_of(judged, find, machine_of(subject))) {
    if (!it.requirement.versions.empty()) by_name[it.requirement.name].push_back(it);
  }
  for (const auto& [name, demands] : by_name) {
    const wheel::Package* given = subject.options.together ? installation.package(name) : nullptr;
    const auto version = given == nullptr ? std::nullopt : wheel::Version::parse(given->metadata.get("Version"));
    if (version) {
      for (const Demand& it : demands) {
        if (!wheel::admits(it.requirement.versions, *version)) tell_unmet(subject, it, report);
      }
    } else if (const std::vector<Demand> conflict = find_conflict(demands); !conflict.empty()) {
      const bool is_judged = contains(judged, conflict.front().by);
      tell_conflict(name, conflict, is_judged ? *conflict.front().by : *judged.front(), report);
    }
  }
}

void check_shared_paths(const Subject& subject, Report& report) {
  std::unordered_map<std::string, InstalledFile> owners;
  for (const resolve::Distribution& distribution : subject.installation.distributions()) {
    if (!distribution.is_judged) continue;
    for (const tree::FilePtr& file : distribution.files) {
      const InstalledFile second{&distribution, file};
      const InstalledFile& first = owners.try_emplace(second.location(), second).first->second;
      if (first.distribution != &distribution && hash_of(first.file->content()) != hash_of(file->content()))
        tell_shared_path(subject, first, second, report);
    }
  }
}

}  // namespace wheelfix::check
