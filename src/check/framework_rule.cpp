// `torch-abi`: whether the requirement on a framework admits only releases that have the symbols used. The catalogue
// says which distributions are frameworks.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::check {
namespace {

/// "5torch6stable" for "torch::stable", as it stands in a symbol.
std::string mangled(const std::string& name_space) {
  std::string text;
  for (const std::string& part : words(name_space, ":")) text += fmt::format("{}{}", part.size(), part);
  return text;
}

bool is_unstable(const std::string& symbol, const gpu::Supplier& framework) {
  return contains(framework.unstable_namespaces, elf::owner_of(symbol)) &&
         std::ranges::none_of(framework.stable_namespaces,
                              [&](const std::string& it) { return has(symbol, mangled(it)); });
}

/// The minor releases of major version 2 that a specifier admits, by their number.
std::vector<std::uint64_t> admitted_releases(const std::string& specifier) {
  constexpr std::uint64_t kFarAhead = 99;
  const std::vector<wheel::Clause> clauses = wheel::parse_specifier(specifier).value_or(std::vector<wheel::Clause>{});
  std::vector<std::uint64_t> minors;
  for (std::uint64_t minor = 0; minor <= kFarAhead; ++minor) {
    std::vector<wheel::Version> samples{{.release = {2, minor, 0}}, {.release = {2, minor, kFarAhead}}};
    for (const wheel::Clause& clause : clauses) {
      if (clause.version.number(1) == minor) samples.push_back(clause.version);
    }
    if (std::ranges::any_of(samples, [&](const wheel::Version& it) { return wheel::admits(specifier, it); }))
      minors.push_back(minor);
  }
  return minors;
}

void check_framework(const Subject& subject, const gpu::Supplier& framework, const std::string& specifier,
                     Report& report) {
  const std::string& name = framework.name;
  const std::string requirement = name + specifier;
  const std::vector<std::uint64_t> admitted = admitted_releases(specifier);
  for (const resolve::LibraryPtr& file : subject.distribution->libraries) {
    bool unstable = false;
    Strings too_new;
    std::uint64_t needed = 0;
    for (const elf::Import& import : file->facts().imports) {
      if (import.weak) continue;
      unstable = unstable || is_unstable(import.name, framework);
      const auto first = wheel::Version::parse(policy::first_release_with(name, import.name));
      if (!first || admitted.empty() || first->number(1) <= admitted.front()) continue;
      too_new.push_back(import.name);
      needed = std::max(needed, first->number(1));
    }
    if (unstable && admitted.size() > 1) {
      report
          .warning(file->name,
                   fmt::format(
                       "it uses {}'s C++ interface, which changes with each minor release, but the wheel requires `{}`",
                       name, requirement),
                   fmt::format("require only the minor release that it was built against; `bundle --pin {}` does that",
                               name))
          .about({requirement});
    } else if (!too_new.empty()) {
      report
          .warning(file->name,
                   fmt::format("it needs {}, of {} 2.{} and later, but the wheel requires `{}`", listed(too_new, 3),
                               name, needed, requirement),
                   fmt::format("require `{}>=2.{}`", name, needed))
          .about_symbols(too_new)
          .cause = "floor";
    }
  }
}

}  // namespace

void check_torch_abi(const Subject& subject, Report& report) {
  if (subject.distribution->libraries.empty()) return;
  for (const gpu::Supplier& framework : subject.catalogue.all_suppliers()) {
    if (framework.unstable_namespaces.empty()) continue;
    Strings specifiers;
    for (const wheel::Requirement& it : subject.package().requirements(subject.graph.platform().arch)) {
      if (it.name == framework.name) specifiers.push_back(it.versions);
    }
    if (specifiers.size() == 1) check_framework(subject, framework, specifiers.front(), report);
  }
}

}  // namespace wheelfix::check
