#include "wheelfix/check/rules.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::check {
namespace {

/// A file name as Python takes it apart: `ext.cpython-312-x86_64-linux-gnu.so`, `ext.abi3.so` or `ext.so`.
struct ModuleName {
  std::string stem;
  std::string abi{};  ///< as in a wheel's tags: "cp312", "cp313t", "abi3", or "" if any Python tries it
  std::string triplet{};

  static std::optional<ModuleName> parse(const std::string& name) {
    const Strings parts = split(base_name(name), ".");
    if (parts.size() < 2 || parts.size() > 3 || parts.back() != "so") return std::nullopt;
    if (parts.size() == 2) return ModuleName{parts[0]};
    if (parts[1].starts_with("abi3")) return ModuleName{parts[0], "abi3"};
    const Strings fields = split(parts[1], "-");
    if (fields.size() < 2 || fields[0] != "cpython") return std::nullopt;
    return ModuleName{parts[0], "cp" + fields[1], join({fields.begin() + 2, fields.end()}, "-")};
  }

  [[nodiscard]] bool is_for_one_release() const { return abi.starts_with("cp"); }
};

struct Variant {
  tree::FilePtr file;
  ModuleName name;
};

bool suits_machine(const ModuleName& name, const policy::Platform& platform) {
  static const std::map<std::string, std::string> kCpus{
      {"i686", "i386"}, {"armv7l", "arm"}, {"armv6l", "arm"}, {"ppc64le", "powerpc64le"}, {"ppc64", "powerpc64"}};
  if (name.triplet.empty() || platform.arch.empty()) return true;
  const std::string cpu = kCpus.contains(platform.arch) ? kCpus.at(platform.arch) : platform.arch;
  return name.triplet.starts_with(cpu + "-linux");
}

void check_contents(const Subject& subject, const Variant& it, Report& report) {
  const tree::File& file = *it.file;
  if (!file.facts()) {
    report.error(file.name(), "it is named as an extension module, but is no ELF library",
                 "rebuild the wheel; a Git LFS pointer or an unfinished build may have been packed");
    return;
  }
  // With no init function at all it is a plain library, which build tools often give such a name.
  const Strings& modules = file.facts()->modules;
  const std::string wanted = it.name.stem == "__init__" ? base_name(directory_of(file.name())) : it.name.stem;
  if (modules.empty() || contains(modules, wanted) || file.facts()->exports.provides("PyInit_" + wanted)) return;
  // A package may hold several builds of one module, and choose among them by path.
  const auto is_imported_by_path = [&](const std::string& module) {
    return subject.installation.evidence().imports_by_path(subject.tree().package().name(), module);
  };
  if (std::ranges::any_of(modules, is_imported_by_path)) return;
  report.error(file.name(),
               fmt::format("Python would seek `PyInit_{}` in it, and it has only `PyInit_{}`", wanted, modules.front()),
               "give the file and the module one name");
}

/// `variants` are the files for one module.
void check_suffixes(const std::vector<Variant>& variants, const wheel::FileName& tags, const policy::Platform& platform,
                    Report& report) {
  const std::string& file = variants.front().file->name();
  Strings claims = tags.abis;
  if (contains(tags.abis, "none") &&
      std::ranges::all_of(tags.pythons, [](const auto& it) { return it.starts_with("cp"); }))
    claims = tags.pythons;
  Strings releases;
  for (const Variant& it : variants) {
    if (suits_machine(it.name, platform)) add_once(releases, it.name.abi);
  }
  if (releases.empty()) {
    report.error(file, fmt::format("its name is not one that Python on {} seeks", platform.arch),
                 "set the suffix of the target's Python when cross-compiling");
    return;
  }
  for (const std::string& claim : claims) {
    const bool is_open_ended = claim == "abi3" || claim == "none";
    const bool served = contains(releases, "") || contains(releases, claim) || contains(releases, claim + "m") ||
                        (contains(releases, "abi3") && !(claim.starts_with("cp") && claim.ends_with('t')));
    if (served || (!is_open_ended && !claim.starts_with("cp"))) continue;
    // A wheel may hold a file for each release that it supports, and say so with Requires-Python.
    const bool is_deliberate = claim == "none" || (is_open_ended && releases.size() > 1);
    const std::string message =
        fmt::format("only {} can import it, but the wheel is tagged `{}`", listed(releases), claim);
    report.add(is_deliberate ? Severity::warning : Severity::error, file, message,
               "tag the wheel for the Python that it was built with, or build it for the stable ABI");
  }
  const auto is_for_glibc = [](const Variant& it) {
    return has(it.name.triplet, "linux-gnu") && it.name.abi >= "cp311" && it.name.abi.size() > 4;
  };
  if (platform.libc == policy::Libc::musl && std::ranges::all_of(variants, is_for_glibc))
    report.warning(file, "its name says `gnu`, and Pythons for musl now seek `musl` there",
                   "build it with a Python for musl");
}

std::optional<wheel::Version> abi3_floor(const wheel::FileName& tags) {
  std::optional<wheel::Version> floor;
  for (const std::string& python : tags.pythons) {
    const auto version = python.starts_with("cp3") ? wheel::Version::parse("3." + python.substr(3)) : std::nullopt;
    if (version && (!floor || version < floor)) floor = version;
  }
  return contains(tags.abis, "abi3") ? floor : std::nullopt;
}

/// Libraries have symbols that look like Python's, as PySide's do for what the stable ABI leaves out.
class Lookalikes {
 public:
  explicit Lookalikes(const Subject& subject) {
    for (const resolve::LibraryPtr& it : subject.installation.own()) libraries_.insert(it.get());
    subject.for_each_dependency([&](const resolve::Load& load, const resolve::Edge& edge) {
      if (edge.has_target()) libraries_.insert(&load.library(edge.to));
      if (edge.is_missing() || edge.kind() == resolve::DependencyKind::excluded)
        beside_unseen_.insert(edge.dependency->by.get());
    });
  }

  [[nodiscard]] bool account_for(const std::string& symbol, const resolve::Library& user) const {
    const auto defines = [&](const resolve::Library* it) { return it->facts().exports.provides(symbol); };
    return std::ranges::any_of(libraries_, defines) ||
           (beside_unseen_.contains(&user) && !policy::any_python_exports(symbol));
  }

 private:
  std::set<const resolve::Library*> libraries_;
  std::set<const resolve::Library*> beside_unseen_;  ///< the files that need a library which cannot be seen
};

bool is_unstable_torch(const std::string& symbol) {
  return contains(Strings{"at::", "c10::", "torch::"}, elf::owner_of(symbol)) && !has(symbol, "5torch6stable") &&
         !has(symbol, "5torch10headeronly");
}

/// The minor releases of torch 2 that a specifier admits, by their number.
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

}  // namespace

void check_module(const Subject& subject, Report& report) {
  const wheel::FileName tags = subject.tree().package().claimed_name();
  if (std::ranges::none_of(tags.platforms, [](const std::string& it) { return has(it, "linux"); })) return;
  std::map<std::string, std::vector<Variant>> modules;
  for (const tree::FilePtr& file : subject.tree().files()) {
    const std::optional<ModuleName> name = ModuleName::parse(file->name());
    const std::string location = subject.tree().location_of(file->name());
    if (!name || !wheel::in_site_packages(location) || file->listing().symlink || !file->body().damage.empty())
      continue;
    const bool is_for_another_system = !name->triplet.empty() && !has(name->triplet, "linux");
    if (!name->abi.empty() && !is_for_another_system) check_contents(subject, {file, *name}, report);
    if (file->facts() && !file->facts()->modules.empty())
      modules[directory_of(location) + "/" + name->stem].push_back({file, *name});
  }
  for (const auto& [path, variants] : modules) {
    const bool has_fallback = subject.tree().find(wheel::shown(path) + ".py") != nullptr;
    if (!has_fallback) check_suffixes(variants, tags, subject.graph.platform(), report);
  }
}

void check_abi3(const Subject& subject, Report& report) {
  const std::optional<wheel::Version> floor = abi3_floor(subject.tree().package().claimed_name());
  if (!floor) return;
  const std::string requires_python = subject.tree().package().metadata.get("Requires-Python");
  const Lookalikes lookalikes(subject);
  for (const resolve::LibraryPtr& file : subject.installation.own()) {
    const bool for_one_release = ModuleName::parse(file->name).value_or(ModuleName{}).is_for_one_release();
    if (file->facts().program || for_one_release || std::ranges::any_of(file->linkage().needed, policy::is_libpython))
      continue;
    Strings absent;
    Strings unpromised;
    std::set<unsigned> failing;
    for (const elf::Import& import : file->facts().imports) {
      if (import.weak || !(import.name.starts_with("Py") || import.name.starts_with("_Py"))) continue;
      const std::optional<wheel::Version> first = wheel::Version::parse(policy::first_abi3_with(import.name));
      if (first ? *first <= *floor : lookalikes.account_for(import.name, *file)) continue;
      // Many a function was there long before the stable ABI promised it.
      std::vector<unsigned> minors = policy::pythons_without(import.name, static_cast<unsigned>(floor->number(1)));
      std::erase_if(minors, [&](unsigned it) { return !wheel::admits(requires_python, {.release = {3, it, 99}}); });
      (minors.empty() ? unpromised : absent).push_back(import.name);
      failing.insert(minors.begin(), minors.end());
    }
    const std::string hint = "build it with `Py_LIMITED_API` set to the release in the tag, or change the tag";
    if (!absent.empty()) {
      report
          .error(file->name,
                 fmt::format("it needs {}, which Python 3.{} lacks, though the tag admits that", listed(absent, 3),
                             *failing.begin()),
                 hint)
          .about_symbols(absent);
    }
    if (!unpromised.empty()) {
      Finding& finding = report.warning(file->name,
                                        fmt::format("it needs {}, which the stable ABI of Python {} does not promise",
                                                    listed(unpromised, 3), floor->spelled()),
                                        hint);
      finding.about_symbols(unpromised);
      finding.cause = "unpromised";
    }
  }
}

void check_torch_abi(const Subject& subject, Report& report) {
  Strings specifiers;
  for (const wheel::Requirement& it : subject.tree().package().requirements(subject.graph.platform().arch)) {
    if (it.name == "torch") specifiers.push_back(it.versions);
  }
  if (specifiers.size() != 1) return;
  const std::string requirement = "torch" + specifiers.front();
  const std::vector<std::uint64_t> admitted = admitted_releases(specifiers.front());
  for (const resolve::LibraryPtr& file : subject.installation.own()) {
    bool unstable = false;
    Strings too_new;
    std::uint64_t needed = 0;
    for (const elf::Import& import : file->facts().imports) {
      unstable = unstable || (!import.weak && is_unstable_torch(import.name));
      const auto first = import.weak ? std::nullopt : wheel::Version::parse(policy::first_torch_with(import.name));
      if (!first || admitted.empty() || first->number(1) <= admitted.front()) continue;
      too_new.push_back(import.name);
      needed = std::max(needed, first->number(1));
    }
    if (unstable && admitted.size() > 1) {
      report.warning(
          file->name,
          fmt::format(
              "it uses torch's C++ interface, which changes with each minor release, but the wheel requires `{}`",
              requirement),
          "require the release that it was built against, as in `torch==2.11.*`");
    } else if (!too_new.empty()) {
      Finding& finding = report.warning(file->name,
                                        fmt::format("it needs {}, of torch 2.{} and later, but the wheel requires `{}`",
                                                    listed(too_new, 3), needed, requirement),
                                        fmt::format("require `torch>=2.{}`", needed));
      finding.cause = "floor";
      finding.about_symbols(too_new);
    }
  }
}

}  // namespace wheelfix::check
