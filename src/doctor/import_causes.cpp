#include "doctor/import_causes.hpp"

#include <ranges>

#include "wheelfix/check/causes.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::Distribution;

/// How directly a fact explains a failure, from the most direct. The first fact in this order gives the hints.
enum class Link : std::uint8_t {
  two_versions,       ///< a package in the traceback is installed twice, which explains any error in it
  named_finding,      ///< Python's message names the file, library or symbol of a finding
  missing_driver,     ///< Python's message says that a library of the GPU driver was not found
  named_file,         ///< a file in the traceback or the message is not the one that its package installed
  absent_module,      ///< the module that was not found belongs to a requirement
  static_error,       ///< a package in the traceback has an error
  named_requirement,  ///< a requirement on a package in the traceback is not met
  overwritten,        ///< another package overwrote some file of a package in the traceback
  // These are only mentioned if there is nothing else.
  static_warning,
  other_requirement,
  changed,
};

struct Cause {
  Link link;
  Strings notes;
  Hints hints;
  bool is_error = false;  ///< among equally direct findings, errors come first
};

/// Returns true if the file's size or hash differs from its row in RECORD. Only the size of a large file is compared.
bool differs_from_record(const tree::File& file, const Strings& row) {
  constexpr std::string_view kAlgorithm = "sha256=";
  if (row.size() != 3 || !row[1].starts_with(kAlgorithm)) return false;
  if (const auto size = parse_number(row[2]); size && size != file.size()) return true;
  // Debian's RECORDs have hexadecimal hashes.
  const std::string expected = row[1].substr(kAlgorithm.size());
  if (file.size() > 16 * kMiB) return false;
  const Bytes hash = hash_of(file.content());
  return expected != base64url(hash) && expected != hex(hash);
}

std::string spelled(const wheel::Requirement& requirement) {
  const std::string extras = requirement.extras.empty() ? "" : "[" + join(requirement.extras, ",") + "]";
  return requirement.name + extras +
         (requirement.url.empty() ? requirement.versions : " @ " + without_secrets(requirement.url));
}

/// Returns true if a distribution's name suggests that it provides the module.
bool seems_to_provide(const std::string& distribution, const std::string& module) {
  const check::Causes& causes = check::known_causes();
  for (const auto* known : {&causes.imported_as, &causes.imported_by_c}) {
    const auto found = known->find(distribution);
    if (found != known->end() && (has(found->second + ".", module + ".") || module.starts_with(found->second + ".")))
      return true;
  }
  const std::string name = wheel::normalise(module);
  return contains(Strings{name, "py" + name, "python-" + name}, distribution);
}

class CauseFinder {
 public:
  CauseFinder(const ImportResult& result, const CauseContext& context)
      : result_(result),
        context_(context),
        installation_(context.fixes.installation),
        installer_(context.fixes.installer),
        message_(join(result.traceback.lines, "\n")),
        missing_(missing_module_of(result.traceback)) {
    for (const std::string& word : split_nonempty(message_, " \t\n'\"`(),:;<>=!~[]")) words_.insert(word);
    find_involved();
  }

  Explanation run() && {
    constexpr std::size_t kMostCauses = 3;
    for (const StaticFinding& entry : context_.findings) add_static(entry);
    for (const std::string& name : involved_) add_changed_files(*installation_.distribution(name));
    add_missing_driver();
    add_unrecorded_file();
    add_requirements();
    std::ranges::stable_sort(causes_, {}, [](const Cause& cause) { return std::pair(cause.link, !cause.is_error); });

    const bool is_explained = !causes_.empty() && causes_.front().link < Link::static_warning;
    if (!is_explained && !missing_.empty()) return for_missing_module();
    if (causes_.empty()) return without_evidence();
    Explanation explanation{.hints = causes_.front().hints, .involved = involved_};
    if (involves_python_) explanation.involved.emplace_back();
    std::set<Hints> shown;
    for (const Cause& cause : causes_) {
      const bool is_relevant = !is_explained || cause.link < Link::static_warning;
      if (!is_relevant || shown.size() == kMostCauses || !shown.insert(cause.hints).second) continue;
      for (const std::string& note : cause.notes) add_once(explanation.notes, note);
    }
    if (!is_explained && !culprit_.empty()) explanation.hints.add(as_alternative(installer_.upgrade({culprit_})));
    return explanation;
  }

 private:
  void involve(const Strings& distributions) {
    for (const std::string& name : distributions) add_once(involved_, name);
  }

  void involve_file(const std::string& path) {
    for (const resolve::InstalledFile& file : context_.modules.owners_of_file(path)) {
      add_once(involved_, file.distribution->name);
      named_files_.push_back(file);
    }
  }

  void find_involved() {
    for (const std::string& word : words_) {
      if (word.starts_with('/')) involve_file(word);
    }
    for (const Frame& frame : std::views::reverse(result_.traceback.frames)) {
      involve_file(frame.file);
      const std::vector<resolve::InstalledFile> owners = context_.modules.owners_of_file(frame.file);
      if (culprit_.empty() && frame.is_module_level && !owners.empty()) culprit_ = owners[0].distribution->name;
    }
    involve(context_.modules.owners_of_module(result_.module));
    // Python quotes a module's name, as in "module 'numpy' has no attribute 'float_'".
    const Strings parts = split(message_, "'");
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const bool is_module = parts[i - 1].ends_with("module ") || parts[i - 1].ends_with(" from ") ||
                             parts[i - 1].ends_with("module named ");
      if (is_module) involve(context_.modules.owners_of_module(parts[i]));
    }
    // Nothing can be reinstalled or upgraded for a file that no distribution installed.
    if (!culprit_.empty() && installation_.package(culprit_)->path.empty()) culprit_.clear();
  }

  [[nodiscard]] bool names_distribution(const std::string& name) const {
    return contains(involved_, name) ||
           std::ranges::any_of(words_, [&](const std::string& word) { return wheel::normalise(word) == name; });
  }

  /// Returns true if Python's message names what the finding is about.
  [[nodiscard]] bool is_named(const StaticFinding& entry) const {
    const Finding& finding = entry.finding;
    const auto is_in_message = [&](const std::string& subject) {
      const std::string module = python::module_name_of(subject);
      const std::string name = subject.substr(0, subject.find('@'));
      if (finding.rule == Rule::record && !module.empty())
        return missing_ == module ||
               has(message_, fmt::format("name '{}' from", base_name(replace_all(module, ".", "/"))));
      return words_.contains(name) || words_.contains(base_name(name));
    };
    const auto is_path_of_file = [&](const std::string& word) { return word.ends_with("/" + finding.file); };
    return std::ranges::any_of(finding.subjects, is_in_message) ||
           (is_library_name(finding.file) && std::ranges::any_of(words_, is_path_of_file));
  }

  [[nodiscard]] std::optional<Link> link_of(const StaticFinding& entry) const {
    const Finding& finding = entry.finding;
    // `add_requirements` and `add_changed_files` see more than the rule `requirement` reports.
    if (finding.rule == Rule::requirement || !predicts_import_failure(finding, installation_)) return std::nullopt;
    if (entry.distribution.empty()) {
      const bool stops_python = finding.severity == Severity::error && !is_library_name(finding.file);
      return stops_python || is_named(entry) ? std::optional(Link::named_finding) : std::nullopt;
    }
    if (!contains(involved_, entry.distribution)) return std::nullopt;
    if (finding.rule == Rule::record && finding.library == entry.distribution) return Link::two_versions;
    if (is_named(entry)) return Link::named_finding;
    if (finding.severity == Severity::note) return std::nullopt;
    return finding.severity == Severity::error ? Link::static_error : Link::static_warning;
  }

  void add_static(const StaticFinding& entry) {
    const std::optional<Link> link = link_of(entry);
    if (!link) return;
    const Finding& finding = entry.finding;
    involves_python_ = involves_python_ || entry.distribution.empty();
    const std::string owner = entry.distribution.empty() ? "Python" : installation_.describe(entry.distribution);
    const std::string note = finding.file.empty()
                                 ? fmt::format("in {}: {}", owner, finding.message)
                                 : fmt::format("in `{}` of {}: {}", finding.file, owner, finding.message);
    causes_.push_back({*link, {note}, finding.hints, finding.severity == Severity::error});
  }

  /// The static checks assume that the driver will be present, so they have no finding for its absence.
  void add_missing_driver() {
    const auto driver = std::ranges::find_if(words_, [&](const std::string& word) {
      return context_.fixes.catalogue.is_driver(word) && has(message_, word + ": cannot open shared object file");
    });
    if (driver == words_.end()) return;
    Cause cause{Link::missing_driver,
                {fmt::format("`{}` is part of the GPU driver, which no Python package installs", *driver)},
                "install the GPU driver, or start the container with access to the GPU"};
    // `--optional` cannot help with a library that the code opens by name.
    if (is_linked(*driver)) {
      cause.hints.add(fmt::format("to import without a GPU, repair the package's wheel with `wheelfix --optional {}`",
                                  shell_word(*driver)));
    }
    causes_.push_back(std::move(cause));
  }

  /// Returns true if a package in the traceback has a DT_NEEDED entry for the library.
  [[nodiscard]] bool is_linked(const std::string& library) const {
    const auto links = [&](const resolve::LibraryPtr& file) { return contains(file->linkage().needed, library); };
    return std::ranges::any_of(involved_, [&](const std::string& name) {
      return std::ranges::any_of(installation_.distribution(name)->libraries, links);
    });
  }

  [[nodiscard]] bool is_in_traceback(const tree::FilePtr& file) const {
    return std::ranges::count(named_files_, file, &resolve::InstalledFile::file) != 0;
  }

  /// Looks for code that differs from the distribution's RECORD.
  void add_changed_files(const Distribution& distribution) {
    if (distribution.package->path.empty()) return;
    std::set<Link> reported;
    for (const Strings& row :
         tree::InstalledDist(distribution.package->path, context_.fixes.system.root).record_rows()) {
      const bool is_code = row[0].ends_with(".py") || is_library_name(row[0]);
      const tree::FilePtr file = is_code && !python::is_test(row[0]) ? distribution.tree.find(row[0]) : nullptr;
      if (!file || !differs_from_record(*file, row)) continue;
      Strings owners;
      for (const resolve::InstalledFile& listed :
           context_.modules.owners_of_file(distribution.tree.location_of(row[0])))
        add_once(owners, listed.distribution->name);
      // conda relocates files after their RECORD was written, and many packages share a namespace's `__init__.py`.
      const bool is_shared = owners.size() > 1;
      if (!is_shared && installer_.conda().is_prefix() && !is_in_traceback(file)) continue;
      Link link = is_shared && !python::is_package_file(row[0]) ? Link::overwritten : Link::changed;
      if (is_in_traceback(file)) link = Link::named_file;
      if (reported.insert(link).second) causes_.push_back(for_changed_file(link, distribution.name, row[0], owners));
    }
  }

  [[nodiscard]] Cause for_changed_file(Link link, const std::string& distribution, const std::string& file,
                                       const Strings& owners) const {
    const std::string package = installation_.describe(distribution);
    if (owners.size() < 2)
      return {link,
              {fmt::format("`{}` was changed after {} installed it", file, package)},
              installer_.reinstall(distribution)};
    const std::string& other = owners[0] == distribution ? owners[1] : owners[0];
    return {link,
            {fmt::format("{} overwrote files of {}, such as `{}`", installation_.describe(other), package, file)},
            context_.fixes.for_shared_file(owners, file)};
  }

  /// Looks for a file in the traceback that Python takes in place of an installed one, or that an old version left.
  void add_unrecorded_file() {
    for (const resolve::InstalledFile& file : named_files_) {
      const Distribution& owner = *file.distribution;
      if (!owner.is_unrecorded(file.name()) || owner.package->path.empty() || file.name().ends_with(".pyc") ||
          !tree::InstalledDist(owner.package->path, context_.fixes.system.root).has_record())
        continue;
      causes_.push_back({Link::named_file,
                         {fmt::format("{} did not install `{}`; an earlier version may have left it",
                                      installation_.describe(owner.name), file.name())},
                         fmt::format("`mv {0} {0}.old`", shell_word(file.location()))});
      return;
    }
  }

  /// Adds one cause for requirements, whose command installs them all. `wanted` is not empty.
  void add_unmet(Link link, const std::vector<wheel::ActiveRequirement>& wanted) {
    constexpr std::size_t kMostShown = 3;
    Cause cause{link, {}, {}};
    Strings requirements;
    for (const wheel::ActiveRequirement& active : wanted) {
      const std::string& name = active.requirement.name;
      const std::string by = installation_.describe(active.by->name());
      const std::string text = spelled(active.requirement);
      add_once(requirements, text);
      if (cause.notes.size() == kMostShown) continue;
      add_once(cause.notes, is_installed(name) ? fmt::format("{} requires `{}`, but {} is installed", by, text,
                                                             installation_.describe(name))
                                               : fmt::format("{} requires `{}`, which is not installed", by, text));
    }
    cause.hints = is_installed(wanted[0].requirement.name)
                      ? installer_.install(requirements)
                      : installer_.install_absent(requirements, wanted[0].by->name());
    causes_.push_back(std::move(cause));
  }

  [[nodiscard]] bool is_installed(const std::string& name) const {
    const wheel::Package* package = installation_.package(name);
    return package != nullptr && !package->path.empty();
  }

  [[nodiscard]] bool is_met(const wheel::Requirement& requirement) const {
    if (!is_installed(requirement.name)) return false;
    const auto version = wheel::Version::parse(installation_.package(requirement.name)->metadata.get("Version"));
    return !version || wheel::satisfies_specifier(requirement.versions, *version);
  }

  void add_requirements() {
    std::vector<const wheel::Package*> roots;
    for (const std::string& name : involved_) roots.push_back(installation_.package(name));
    const auto find = [&](const std::string& name) { return installation_.package(name); };
    std::vector<wheel::ActiveRequirement> absent;
    std::vector<wheel::ActiveRequirement> named;
    std::vector<wheel::ActiveRequirement> others;
    for (const wheel::ActiveRequirement& active : wheel::active_requirements(roots, find, context_.markers)) {
      const std::string& name = active.requirement.name;
      if (is_met(active.requirement)) continue;
      if (!is_installed(name)) {
        absent.push_back(active);
      } else {
        (names_distribution(name) ? named : others).push_back(active);
      }
    }
    if (!named.empty()) add_unmet(Link::named_requirement, named);
    if (!others.empty()) add_unmet(Link::other_requirement, others);
    if (!absent.empty()) add_absent(std::move(absent));
  }

  /// Python stops at the first requirement that is absent, so the command installs the others too.
  void add_absent(std::vector<wheel::ActiveRequirement> absent) {
    const auto is_named = [&](const wheel::ActiveRequirement& active) {
      const std::string& name = active.requirement.name;
      return names_distribution(name) || (!missing_.empty() && seems_to_provide(name, missing_));
    };
    std::ranges::stable_partition(absent, is_named);
    const bool is_likely =
        is_named(absent[0]) || (!missing_.empty() && context_.modules.owners_of_module(missing_).empty() &&
                                !check::known_causes().once_present.contains(missing_) &&
                                !check::known_causes().standard_library.contains(missing_));
    add_unmet(is_likely ? Link::absent_module : Link::other_requirement, absent);
  }

  /// Returns the requirement of an extra that seems to provide the missing module.
  [[nodiscard]] std::optional<wheel::ActiveRequirement> optional_requirement() const {
    for (const std::string& name : involved_) {
      const wheel::Package* package = installation_.package(name);
      for (const std::string& text : package->metadata.all("Requires-Dist")) {
        const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
        if (requirement && !is_installed(requirement->name) && seems_to_provide(requirement->name, missing_))
          return wheel::ActiveRequirement{package, *requirement};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] Explanation for_missing_module() const {
    const check::Causes& known = check::known_causes();
    const auto explained = [&](const std::string& note, const Hints& hints) {
      return Explanation{{note}, hints, involved_};
    };
    if (known.standard_library.contains(missing_)) {
      return explained(fmt::format("this Python was built or installed without the standard library's `{}`", missing_),
                       fmt::format("recreate the environment with a Python that can import `{}`",
                                   known.standard_library.at(missing_)));
    }
    if (known.once_present.contains(missing_)) {
      const std::string& requirement = known.once_present.at(missing_);
      return explained(
          fmt::format("`{}` is no longer part of every environment; `{}` provides it", missing_, requirement),
          installer_.install({requirement}));
    }
    if (const auto optional = optional_requirement()) {
      const std::string text = spelled(optional->requirement);
      return explained(fmt::format("{} has the optional requirement `{}`, which is not installed",
                                   installation_.describe(optional->by->name()), text),
                       installer_.install({text}));
    }
    if (!context_.modules.owners_of_module(missing_).empty()) return without_evidence();
    // A package of the module's name may be a stranger's, so there is no command that installs one.
    Explanation explanation = explained(fmt::format("no installed package provides or requires `{}`", missing_),
                                        fmt::format("install the package that provides `{}`", missing_));
    if (!culprit_.empty()) explanation.hints.add(as_alternative(installer_.upgrade({culprit_})));
    return explanation;
  }

  /// With intact files and met requirements, the usual cause is a package that is older than one that it uses.
  [[nodiscard]] Explanation without_evidence() const {
    Explanation explanation{.involved = involved_};
    if (culprit_.empty() || result_.end == ImportResult::End::timeout) return explanation;
    const std::string culprit = installation_.describe(culprit_);
    const auto is_used = [&](const std::string& name) { return name != culprit_ && is_installed(name); };
    const Strings& callees = result_.end == ImportResult::End::exception ? involved_ : Strings{};
    const auto used = std::ranges::find_if(callees, is_used);
    const bool is_callee = used != callees.end() && (used < std::ranges::find(callees, culprit_) || is_quoted(*used));
    explanation.hints.add(installer_.upgrade({culprit_}));
    if (!is_callee) {
      explanation.notes.push_back(fmt::format("the files show no cause; the code that failed is in {}", culprit));
      return explanation;
    }
    explanation.notes.push_back(
        fmt::format("the files show no cause; {} may be incompatible with {}", culprit, installation_.describe(*used)));
    explanation.hints.add(fmt::format("alternatively, install a version of {} that {} supports", *used, culprit));
    return explanation;
  }

  /// Returns true if the distribution is involved through Python's message, rather than as a caller.
  [[nodiscard]] bool is_quoted(const std::string& name) const {
    return std::ranges::any_of(words_, [&](const std::string& word) {
      return has(message_, "'" + word + "'") && contains(context_.modules.owners_of_module(word), name);
    });
  }

  const ImportResult& result_;
  const CauseContext& context_;
  const resolve::Installation& installation_;
  const Installer& installer_;
  std::string message_;
  std::string missing_;  ///< the module that was not found, if that is the failure
  std::set<std::string> words_;
  Strings involved_;
  std::string culprit_;  ///< the distribution whose module-level code was running, innermost
  std::vector<resolve::InstalledFile> named_files_;
  std::vector<Cause> causes_;
  bool involves_python_ = false;
};

}  // namespace

std::string missing_module_of(const Traceback& traceback) {
  constexpr std::string_view kStart = "ModuleNotFoundError: No module named '";
  for (const std::string& line : std::views::reverse(traceback.exceptions)) {
    if (line.starts_with(kStart)) return line.substr(kStart.size(), line.find('\'', kStart.size()) - kStart.size());
  }
  return "";
}

bool predicts_import_failure(const Finding& finding, const resolve::Installation& installation) {
  // An unmet version is an error only for a library whose version is checked at its first call.
  if (finding.rule == Rule::requirement)
    return !finding.library.empty() && installation.package(finding.library) == nullptr;
  return contains(std::array{Rule::unresolved, Rule::symbol, Rule::elf, Rule::execstack, Rule::static_tls, Rule::module,
                             Rule::numpy_abi, Rule::sanitizer, Rule::symlink, Rule::record, Rule::stub, Rule::tag,
                             Rule::import_order, Rule::interpreter},
                  finding.rule);
}

Explanation explain_failure(const ImportResult& result, const CauseContext& context) {
  return CauseFinder(result, context).run();
}

}  // namespace wheelfix::doctor
