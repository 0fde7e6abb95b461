#include "wheelfix/check/rules.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::check {
namespace {

using python::ExtensionName;

struct Variant {
  tree::FilePtr file;
  ExtensionName name;
};

bool suits_machine(const ExtensionName& name, const policy::Platform& platform) {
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
  const std::string wanted = python::init_name_of(file.name());
  if (modules.empty() || contains(modules, wanted) || file.facts()->exports.provides("PyInit_" + wanted)) return;
  // A package may hold several builds of one module, and choose among them by path.
  const auto is_imported_by_path = [&](const std::string& module) {
    return subject.evidence().imports_by_path(subject.package().name(), module);
  };
  if (std::ranges::any_of(modules, is_imported_by_path)) return;
  report
      .error(file.name(),
             fmt::format("Python would seek `PyInit_{}` in it, and it has only `PyInit_{}`", wanted, modules.front()),
             "give the file and the module one name")
      .about({"PyInit_" + wanted});
}

/// What only an installed module can have wrong: its machine, and a leftover that Python takes in its place.
void check_installed(const Subject& subject, const tree::FilePtr& file, Report& report) {
  const resolve::Distribution& distribution = *subject.distribution;
  const std::string module = python::module_name_of(distribution.path_of(file->name()));
  const std::optional<resolve::InstalledFile> taken =
      subject.installation.modules().taken_for(module, subject.options.python);
  if (!taken) return;
  const policy::Platform& here = subject.graph.platform();
  if (taken->file == file && !resolve::belongs(*file, here)) {
    const policy::Platform its = resolve::platform_of(*file);
    report
        .error(file->name(),
               fmt::format("it is built for {} with {}, and Python for {} with {}", its.arch, name_of(its.libc),
                           here.arch, name_of(here.libc)),
               "install it again, on this machine")
        .about({its.arch});
  }
  const bool is_hidden = taken->file != file && taken->distribution->site == distribution.site;
  if (is_hidden && taken->distribution->strays != nullptr && taken->distribution->strays->contains(taken->name()) &&
      !distribution.strays->contains(file->name())) {
    report
        .warning(taken->name(),
                 fmt::format("no RECORD lists it, and Python takes it in the place of `{}`", file->name()),
                 fmt::format("`rm {}`", shell_word(taken->location())))
        .about({file->name()});
  }
}

/// The Pythons that must be able to import its modules, by their ABI tags.
Strings pythons_claimed(const Subject& subject) {
  if (subject.is_installed() || !subject.options.python.empty()) return split(subject.options.python, " ");
  const wheel::FileName tags = subject.package().claimed_name();
  const bool names_releases = std::ranges::all_of(tags.pythons, [](const auto& it) { return it.starts_with("cp"); });
  return contains(tags.abis, "none") && names_releases ? tags.pythons : tags.abis;
}

/// The first Python that a claim stands for, by its ABI tag: "cp39" for `cp39-abi3`. Later ones seek no less.
std::string first_python_of(const Subject& subject, const std::string& claim) {
  if (claim.starts_with("cp")) return claim;
  for (const wheel::Python& it : wheel::pythons_of(subject.package())) {
    if (it.is_free_threaded == (claim == "abi3t")) return it.abi();
  }
  return "";
}

bool has_only_export_hook(const Variant& it) {
  const std::string name = python::init_name_of(it.file->name());
  const elf::Exports& exports = it.file->facts()->exports;
  return exports.provides("PyModExport_" + name) && !exports.provides("PyInit_" + name);
}

/// Who can import it, in words.
std::string importers_of(const Variant& it) {
  if (it.name.is_for_one_release()) return fmt::format("`{}`", it.name.abi);
  if (it.name.abi == "abi3" && it.name.triplet.empty()) return "a Python with the GIL";
  return it.name.abi == "abi3" ? "Python 3.15 and later with the GIL" : "Python 3.15 and later";
}

void check_claim(const Subject& subject, const std::vector<Variant>& variants, const std::string& claim,
                 Report& report) {
  const bool is_open_ended = claim == "abi3" || claim == "abi3t" || claim == "none";
  const std::string python = first_python_of(subject, claim);
  if ((!is_open_ended && !claim.starts_with("cp")) || python.empty()) return;
  const std::string claimed =
      fmt::format("{} `{}`", subject.is_installed() ? "this Python is" : "the wheel is tagged",
                  is_open_ended && claim != "none" ? python.substr(0, python.find('t')) + "-" + claim : claim);
  Strings importers;
  for (const Variant& it : variants) {
    add_once(importers, importers_of(it));
    if (!it.name.is_sought_by(python) || (is_open_ended && it.name.is_for_one_release())) continue;
    if (!has_only_export_hook(it) || python::calls_export_hook(python)) return;
    report
        .error(it.file->name(), "it has only `PyModExport_`, which no Python before 3.15 calls, but " + claimed,
               "define `PyInit_` too, or tag the wheel for Python 3.15")
        .about({claim});
    return;
  }
  // A wheel may hold a file for each release that it supports, and say so with Requires-Python.
  const bool is_deliberate = claim == "none" || (is_open_ended && importers.size() > 1);
  const bool is_stable = std::ranges::none_of(variants, [](const Variant& it) { return it.name.is_for_one_release(); });
  const std::string stable_name = variants.front().name.stem + (python.ends_with('t') ? ".abi3t.so" : ".abi3.so");
  report
      .add(is_deliberate ? Severity::warning : Severity::error, variants.front().file->name(),
           fmt::format("only {} can import it, but {}", join(importers, ", "), claimed),
           is_stable ? fmt::format("build it as `{}`, or tag the wheel for the Pythons that seek its name", stable_name)
                     : "tag the wheel for the Python that it was built with, or build it for the stable ABI")
      .about({claim});
}

/// `variants` are the files for one module.
void check_suffixes(const Subject& subject, const std::vector<Variant>& variants, const Strings& claims,
                    Report& report) {
  const policy::Platform& platform = subject.graph.platform();
  const std::string& file = variants.front().file->name();
  std::vector<Variant> suitable = variants;
  std::erase_if(suitable, [&](const Variant& it) { return !suits_machine(it.name, platform); });
  if (suitable.empty()) {
    report.error(file, fmt::format("its name is not one that Python on {} seeks", platform.arch),
                 "set the suffix of the target's Python when cross-compiling");
    return;
  }
  for (const std::string& claim : claims) check_claim(subject, suitable, claim, report);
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
  return contains(tags.abis, "abi3") || contains(tags.abis, "abi3t") ? floor : std::nullopt;
}

/// Libraries have symbols that look like Python's, as PySide's do for what the stable ABI leaves out.
class Lookalikes {
 public:
  explicit Lookalikes(const Subject& subject) {
    for (const resolve::LibraryPtr& it : subject.distribution->libraries) libraries_.insert(it.get());
    const auto add = [&](const resolve::Load& load, const resolve::Edge& edge) {
      if (edge.has_target()) libraries_.insert(&load.library(edge.to));
      if (edge.is_missing() || edge.kind() == resolve::DependencyKind::excluded)
        beside_unseen_.insert(edge.dependency->by.get());
    };
    if (!subject.is_installed()) subject.for_each_dependency(add);
    for (const resolve::Load* load : subject.loads) {
      for (const resolve::Edge& edge : load->edges) add(*load, edge);
    }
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

}  // namespace

void check_module(const Subject& subject, Report& report) {
  const auto is_linux = [](const std::string& it) { return has(it, "linux"); };
  if (!subject.is_installed() && std::ranges::none_of(subject.package().claimed_name().platforms, is_linux)) return;
  std::map<std::string, std::vector<Variant>> modules;
  for (const tree::FilePtr& file : subject.distribution->files) {
    const std::optional<ExtensionName> name = ExtensionName::parse(file->name());
    if (!name || file->listing().symlink || !file->body().damage.empty()) continue;
    const std::string path = subject.distribution->path_of(file->name());
    if (path.starts_with("../")) continue;
    const bool is_for_another_system = !name->triplet.empty() && !has(name->triplet, "linux");
    if (!name->abi.empty() && !is_for_another_system) check_contents(subject, {file, *name}, report);
    if (!file->facts() || file->facts()->modules.empty()) continue;
    modules[join_path(directory_of(path), name->stem)].push_back({file, *name});
    if (subject.is_installed()) check_installed(subject, file, report);
  }
  for (const auto& [path, variants] : modules) {
    const bool has_fallback = subject.tree().find(path + ".py") != nullptr;
    if (!has_fallback) check_suffixes(subject, variants, pythons_claimed(subject), report);
  }
}

void check_abi3(const Subject& subject, Report& report) {
  const std::optional<wheel::Version> floor = abi3_floor(subject.package().claimed_name());
  if (!floor) return;
  const std::string requires_python = subject.package().metadata.get("Requires-Python");
  const Lookalikes lookalikes(subject);
  for (const resolve::LibraryPtr& file : subject.distribution->libraries) {
    const bool for_one_release = ExtensionName::parse(file->name).value_or(ExtensionName{}).is_for_one_release();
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

}  // namespace wheelfix::check
