#include "bundle/requirements.hpp"

#include <set>

#include "bundle/warnings.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/plan/metadata_edits.hpp"

namespace wheelfix::bundle {

std::vector<OptionalRequirement> optional_requirements(const wheel::Package& package, const std::string& arch) {
  std::vector<OptionalRequirement> found;
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    if (!requirement || requirement->applies(arch)) continue;
    for (const std::string& extra : requirement->for_extras()) {
      if (wheel::is_valid_name(extra) && requirement->applies(arch, extra) &&
          !matches_any({"test*", "dev*", "doc*", "lint*", "bench*"}, extra))
        found.push_back({*requirement, extra});
    }
  }
  return found;
}

namespace {

/// Returns the requirement's line, narrowed to the minor version of `built`. Bounds within that version are kept.
std::string narrowed(const wheel::Requirement& requirement, const wheel::Version& built) {
  const wheel::Version minor{built.epoch, {built.number(0), built.number(1)}};
  Strings clauses{fmt::format("=={}.*", minor.spelled())};
  for (const wheel::Clause& clause :
       wheel::parse_specifier(requirement.versions).value_or(std::vector<wheel::Clause>{})) {
    const bool is_within = clause.version.number(0) == built.number(0) && clause.version.number(1) == built.number(1);
    if (clause.relation == "===" || (clause.relation == "==" && !clause.wildcard)) clauses.clear();
    if (clause.relation == "===" || (is_within && (clause.version.release.size() > 2 || clauses.empty())))
      add_once(clauses, clause.relation + clause.text);
  }
  const std::string extras = requirement.extras.empty() ? "" : "[" + join(requirement.extras, ",") + "]";
  return requirement.name + extras + join(clauses, ",") + (requirement.marker.empty() ? "" : "; " + requirement.marker);
}

void pin(const std::string& name, const tree::Tree& built_against, wheel::Headers& metadata, Findings& findings) {
  const std::string text = built_against.package().metadata.get("Version");
  const std::optional<wheel::Version> built = wheel::Version::parse(text);
  if (!built) {
    throw refusal_error("cannot apply `--pin {}`: invalid version `{}` in `{}`", name, text, built_against.path())
        .with_hint("set the version range with `--add-requires` instead");
  }
  Strings lines = metadata.all("Requires-Dist");
  Strings pinned;
  Strings others;
  for (std::string& line : lines) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(line);
    if (!requirement || requirement->name != name) continue;
    // If a name has several lines, those that exclude this version are for other Pythons or platforms.
    if (!requirement->url.empty() || !wheel::satisfies_specifier(requirement->versions, *built)) {
      others.push_back(line);
      continue;
    }
    line = narrowed(*requirement, *built);
    pinned.push_back(line);
  }
  if (pinned.empty() && !others.empty()) {
    throw refusal_error("cannot apply `--pin {}`: the wheel requires {}, but version {} was found", name,
                        format_list(others), text)
        .with_note(fmt::format("found in `{}`", built_against.path()))
        .with_hint({"run `bundle` in the environment that built the wheel", "correct the wheel's requirement"});
  }
  metadata.set("Requires-Dist", lines);
  if (pinned.empty()) {
    pinned.push_back(narrowed({name}, *built));
    plan::add_requirement(metadata, pinned.back(), findings);
  }
  findings.push_back(note(Rule::requirement, fmt::format("the wheel now requires {}", format_list(pinned)),
                          "add the same requirement to the release's other wheels")
                         .with_note(fmt::format("the version is that of `{}`", built_against.path())));
}

}  // namespace

plan::Revision pin_requirements(const tree::Tree& wheel, const Strings& names, const ExternalWheels& external_wheels) {
  plan::Revision revision;
  if (names.empty()) return revision;
  wheel::Headers metadata = wheel.package().metadata;
  for (const std::string& given : names) {
    if (!wheel::is_valid_name(given)) {
      throw usage_error("invalid package name in `--pin {}`", given)
          .with_hint("to require a version range, use `--add-requires`");
    }
    const std::string name = wheel::normalise(given);
    const tree::Tree* built_against = external_wheels.find_distribution(name);
    if (built_against == nullptr) {
      throw refusal_error("cannot apply `--pin {}`: the package is not installed", given)
          .with_note("`--pin` uses the installed version as the one that the wheel was built against")
          .with_hint(
              {"run `bundle` in the environment that built the wheel", "pass the package's wheel with `--link`"});
    }
    pin(name, *built_against, metadata, revision.findings);
  }
  revision.put_text(wheel, wheel.package().member("METADATA"), metadata.text());
  return revision;
}

namespace {

using resolve::LibraryPtr;
using Extras = std::set<std::string>;

/// In a set of extras, this represents an installation with no extra.
const std::string kAlways;

class RequirementWriter {
 public:
  RequirementWriter(const tree::Tree& wheel, const Closure& closure, const ExternalWheels& external_wheels,
                    const resolve::ExternalLibraries& external, const Options& options)
      : wheel_(wheel),
        closure_(closure),
        external_wheels_(external_wheels),
        catalogue_(external.catalogue),
        options_(options),
        metadata_(wheel.package().metadata) {
    for (const wheel::Requirement& requirement : wheel.package().requirements(external.platform.arch))
      record_declared(requirement, kAlways);
    for (const OptionalRequirement& requirement : optional_requirements(wheel.package(), external.platform.arch))
      record_declared(requirement.requirement, requirement.extra);
  }

  plan::Revision run() && {
    const std::vector<LibraryPtr> libraries = linked_libraries(closure_);
    providers_ = external_wheels_.catalogue_providers_for(libraries);
    for (const gpu::Provider* provider : providers_) check_declared_versions(*provider);
    // A hashed name changes with each version, so a library that has one determines its distribution's requirement.
    std::map<std::string, LibraryPtr> wanted;
    for (const LibraryPtr& library : libraries) {
      LibraryPtr& first = wanted[library->distribution];
      if (first) require_one_version(*first, *library);
      if (!first || is_renamed(*library)) first = library;
    }
    const std::map<std::string, Extras> needed_with = extras_that_need();
    for (const auto& [name, library] : wanted) {
      const auto extras = needed_with.find(name);
      require(*library, extras == needed_with.end() ? Extras{kAlways} : extras->second);
    }
    for (const gpu::Provider* provider : providers_) {
      check_upper_bound(*provider);
      check_device_code(*provider);
      const std::string& index = catalogue_.group(provider->group).index;
      if (index.empty()) continue;
      add_note(fmt::format("required package `{}` is not on PyPI", provider->name),
               fmt::format("tell users to install it from {}", index));
    }
    if (!added_.empty()) {
      add_note("added requirements: " + format_list(added_, added_.size()),
               "if you publish other wheels of this version, also declare these requirements, with their markers, in "
               "pyproject.toml")
          .with_note(
              "`uv lock` reads only one wheel of each version, so it may miss requirements that the others do not "
              "have");
    }
    revision_.put_text(wheel_, wheel_.package().member("METADATA"), metadata_.text());
    return std::move(revision_);
  }

 private:
  static bool is_renamed(const resolve::Library& library) {
    return library.home && without_hashes(library.file_name()) != library.file_name();
  }

  void require_one_version(const resolve::Library& one, const resolve::Library& other) {
    const auto widest_range = [&](const resolve::Library& library) {
      const ExternalWheels::Versions versions = external_wheels_.versions_for(library);
      return versions.widest.empty() ? versions.range : versions.widest;
    };
    const std::string range = widest_range(one);
    const std::string other_range = widest_range(other);
    if (range.empty() || other_range.empty() || wheel::is_satisfiable(range + "," + other_range)) return;
    report_conflict(one.distribution,
                    fmt::format("`{0}` needs `{2}{3}`, but `{1}` needs `{2}{4}`", one.file_name(), other.file_name(),
                                one.distribution, range, other_range),
                    "pass `--exclude` for the library that users will install themselves");
  }

  /// Throws, or with `--force` warns, because no version of the distribution `name` satisfies all requirements.
  void report_conflict(const std::string& name, const std::string& reason, const Hints& hints,
                       const std::string& detail = "") {
    Finding conflict =
        warning(Rule::requirement, fmt::format("the wheel would have conflicting requirements on `{}`", name), hints);
    conflict.with_note(reason).with_note(detail).cause = reason;
    revision_.findings.push_back(refuse_unless_forced(conflict, options_));
  }

  void record_declared(const wheel::Requirement& requirement, const std::string& extra) {
    declared_[requirement.name].insert(extra);
    lines_.emplace(requirement.name, requirement);
    for (const gpu::Provider* provider : resolve::providers_required_by(requirement, catalogue_))
      declared_[provider->name].insert(extra);
  }

  [[nodiscard]] Extras declared_extras(const std::string& name) const {
    const auto found = declared_.find(name);
    return found == declared_.end() ? Extras{} : found->second;
  }

  /// Returns the extras under which each distribution is needed. A file that depends on an optional distribution is
  /// unusable without that extra, so its other dependencies are optional too.
  [[nodiscard]] std::map<std::string, Extras> extras_that_need() const {
    std::map<std::string, Extras> needed_with;
    if (std::ranges::all_of(declared_, [](const auto& entry) { return entry.second.contains(kAlways); }))
      return needed_with;
    for (ComponentId root = 0; root < closure_.size(); ++root) {
      if (!closure_[root].is_own()) continue;
      std::set<std::string> names;
      Extras extras;
      for (const ComponentId id : closure_.reached_from(root)) {
        if (!closure_[id].is_linked()) continue;
        names.insert(closure_[id].library->distribution);
        Extras own = declared_extras(closure_[id].library->distribution);
        if (!own.contains(kAlways)) extras.merge(own);
      }
      if (extras.empty()) extras.insert(kAlways);
      for (const std::string& name : names) needed_with[name].insert(extras.begin(), extras.end());
    }
    return needed_with;
  }

  /// Reports a requirement that excludes the provider's versions. If a name has several lines, each is for another
  /// Python version or extra, so one compatible line is enough.
  void check_declared_versions(const gpu::Provider& provider) {
    const auto [first, end] = lines_.equal_range(provider.name);
    const auto is_compatible = [&](const auto& line) {
      return contains(resolve::providers_required_by(line.second, catalogue_), &provider);
    };
    if (first != end && std::none_of(first, end, is_compatible)) report_mismatch(first->second, provider.versions);
    const wheel::Requirement* sibling = first == end ? same_version_requirement(provider) : nullptr;
    if (sibling != nullptr && !resolve::major_versions_overlap(sibling->versions, provider.versions))
      report_mismatch(*sibling, provider.versions);
  }

  /// Returns the wheel's requirement on a distribution that must be installed at the same version as `provider`.
  [[nodiscard]] const wheel::Requirement* same_version_requirement(const gpu::Provider& provider) const {
    const gpu::Group& group = catalogue_.group(provider.group);
    if (!group.same_version) return nullptr;
    const auto found = std::ranges::find_if(lines_, [&](const auto& line) {
      return !line.second.versions.empty() &&
             (line.first == group.metapackage || matches_any(group.vendor_distributions, line.first));
    });
    return found == lines_.end() ? nullptr : &found->second;
  }

  /// Warns if the wheel's own requirement lets installers choose a later major version, which has other SONAMEs.
  void check_upper_bound(const gpu::Provider& provider) {
    const auto clauses = wheel::parse_specifier(provider.versions).value_or(std::vector<wheel::Clause>{});
    const auto limit = std::ranges::find(clauses, "<", &wheel::Clause::relation);
    if (limit == clauses.end()) return;
    const auto is_later = [&](const gpu::Provider* other) {
      return wheel::is_satisfiable(fmt::format("{},>={}", other->versions, limit->text));
    };
    Strings specifiers;
    for (auto [line, end] = lines_.equal_range(provider.name); line != end; ++line) {
      const resolve::CatalogueProviders allowed = resolve::providers_required_by(line->second, catalogue_);
      if (!contains(allowed, &provider)) continue;
      if (std::ranges::none_of(allowed, is_later)) return;
      specifiers.push_back(line->second.versions);
    }
    if (specifiers.empty()) return;
    revision_.findings.push_back(
        warning(Rule::requirement,
                fmt::format(
                    "the wheel's libraries need `{0}{1}`, but its requirement `{0}{2}` allows a later major version",
                    provider.name, provider.versions, specifiers.front()),
                fmt::format("limit the requirement with `--add-requires {}`",
                            shell_word(provider.name + provider.versions)))
            .with_note("installers choose the latest version, whose libraries have other names")
            .about({provider.name}));
  }

  /// Adds a note if the provider's GPU code is in packages of its own, and no requirement selects one.
  void check_device_code(const gpu::Provider& provider) {
    if (provider.device_extras.empty()) return;
    const auto selects_device = [&](const auto& line) {
      return matches("*-" + provider.device_extras, line.first) ||
             std::ranges::any_of(line.second.extras,
                                 [&](const std::string& extra) { return matches(provider.device_extras, extra); });
    };
    if (std::ranges::any_of(lines_, selects_device)) return;
    add_note(fmt::format("no requirement installs the GPU code of `{}`", provider.name),
             fmt::format("tell users to install the extra `{}[{}]` that matches their GPU",
                         catalogue_.group(provider.group).metapackage, provider.device_extras))
        .with_note("recent versions have that code in a separate package for each GPU")
        .about({provider.name});
  }

  void report_mismatch(const wheel::Requirement& requirement, const std::string& versions) {
    const Finding finding = warning(
        Rule::requirement,
        fmt::format("the wheel requires `{0}{1}`, but its libraries need `{0}{2}`", requirement.name,
                    requirement.versions, versions),
        {"correct the requirement in the project's metadata",
         fmt::format("to let wheelfix replace the requirement, pass `--remove-requires {}`", requirement.name)});
    revision_.findings.push_back(refuse_unless_forced(finding, options_));
  }

  void require(const resolve::Library& library, const Extras& needed_with) {
    const std::string& name = library.distribution;
    const Extras declared = declared_extras(name);
    if (is_renamed(library)) return require_exact_version(library, declared.empty() ? needed_with : declared);
    if (declared.empty()) return add_range(library, needed_with);
    if (!declared.contains(kAlways)) {
      add_note(fmt::format("`{}` remains optional: the files that use it work only with the extra {}", name,
                           format_list({declared.begin(), declared.end()})));
    } else if (library.home && !contains(options_.link, library.home->path())) {
      add_note(fmt::format("did not bundle `{}`: the required package `{}` provides it", library.file_name(), name))
          .with_note(fmt::format("found in `{}`", library.home->path()))
          .only_if_verbose();
    }
  }

  static const wheel::ActiveRequirement* conflict_with(const std::string& range,
                                                       const ExternalWheels::VersionPins& pins) {
    const auto conflict = std::ranges::find_if(pins.requirements, [&](const wheel::ActiveRequirement& active) {
      return !wheel::is_satisfiable(join(split_nonempty(range + "," + active.requirement.versions, ","), ","));
    });
    return conflict == pins.requirements.end() ? nullptr : &*conflict;
  }

  /// True if this version of a distribution has every library and symbol that the wheel uses from it.
  [[nodiscard]] bool has_all_that_is_used(const tree::Tree& release) const {
    const resolve::Installation installed(tree::Tree(), {release});
    for (const LibraryPtr& linked : linked_libraries(closure_)) {
      if (linked->distribution != release.package().name()) continue;
      const std::string name = linked->file_name();
      const Strings locations = installed.locate(name);
      const LibraryPtr copy = locations.empty() ? nullptr : installed.at(locations.front());
      if (!copy || !copy->is_valid_elf()) return false;
      const Strings prefixes = catalogue_.symbol_prefixes(name);
      const auto is_undefined = [&](const elf::Import& symbol) {
        const bool is_from_library = symbol.file.empty() ? elf::has_prefix(symbol.name, prefixes) : symbol.file == name;
        return is_from_library && !symbol.weak && !copy->elf_info().exports.provides(symbol.name, symbol.version);
      };
      for (const Component& user : closure_.components) {
        if (!user.is_linked() && contains(user.library->linkage().needed, name) &&
            std::ranges::any_of(user.library->elf_info().imports, is_undefined))
          return false;
      }
    }
    return true;
  }

  /// Returns true if the range must, and can, drop its lower bound to satisfy another package's pin, and reports that.
  /// torch pins the CUDA wheels that it was built with, which may be a minor release behind the build host's toolkit.
  bool relax_for_pins(const resolve::Library& library, const ExternalWheels::Versions& versions,
                      const ExternalWheels::VersionPins& pins) {
    const std::string& name = library.distribution;
    if (versions.widest.empty() || versions.widest == versions.range || conflict_with(versions.widest, pins) != nullptr)
      return false;
    const wheel::ActiveRequirement* pin = conflict_with(versions.range, pins);
    if (pin == nullptr && pins.unavailable.empty()) return false;
    const std::string pinned_by = pin != nullptr ? pin->by->name() : pins.unavailable;
    Finding widened = note(
        Rule::requirement,
        fmt::format("widened the requirement to `{}{}` to be compatible with `{}`", name, versions.widest, pinned_by));
    widened.with_note(fmt::format("the wheel was built against `{}`", versions.decided_by));
    widened.with_note(pin != nullptr ? pin->text() : fmt::format("`{}` pins its own version of `{}`", pinned_by, name));
    const tree::Tree* available = pin == nullptr ? nullptr : external_wheels_.find_distribution(name);
    const auto version =
        wheel::Version::parse(available == nullptr ? "" : available->package().metadata.get("Version"));
    if (pin != nullptr && available != nullptr && version &&
        wheel::satisfies_specifier(pin->requirement.versions, *version)) {
      if (!has_all_that_is_used(*available)) return false;
      revision_.findings.push_back(widened.with_note("the pinned version defines every symbol that the wheel uses"));
      return true;
    }
    widened.severity = Severity::warning;
    widened.with_note("the pinned version was not available to check, and may be missing symbols that the wheel uses");
    widened.hints = {"run `bundle` in an environment that has the wheel's requirements installed",
                     "run `wheelfix check --with ENV` on the result, where ENV has the wheel's requirements installed"};
    revision_.findings.push_back(widened);
    return true;
  }

  void add_range(const resolve::Library& library, const Extras& extras) {
    const std::string& name = library.distribution;
    if (const auto provider = std::ranges::find(providers_, name, &gpu::Provider::name); provider != providers_.end()) {
      if (const wheel::Requirement* sibling = same_version_requirement(**provider))
        return add(name, sibling->versions, extras);
    }
    const ExternalWheels::Versions versions = external_wheels_.versions_for(library);
    const ExternalWheels::VersionPins pins = external_wheels_.pins_on(name);
    if (relax_for_pins(library, versions, pins)) return add(name, versions.widest, extras);
    add(name, versions.range, extras);
    if (const wheel::ActiveRequirement* pin = conflict_with(versions.range, pins)) {
      const std::string other = pin->by->name();
      report_conflict(
          name, fmt::format("its libraries need `{}{}`, but {}", name, versions.range, pin->text()),
          {fmt::format("build against the version of `{}` that `{}` requires", name, other),
           "set the version range with `--add-requires`"},
          versions.decided_by.empty() ? "" : fmt::format("the range is based on `{}`", versions.decided_by));
    }
    if (versions.range.empty()) {
      revision_.findings.push_back(warning(Rule::requirement,
                                           fmt::format("the requirement on `{}` has no version bounds", name),
                                           {"pass `--link` with the wheel of the version that was used for the build",
                                            fmt::format("set the bounds with `--add-requires '{}>=A,<B'`", name)})
                                       .with_note("cannot determine which version the wheel was built against"));
    } else if (!versions.decided_by.empty() && !contains(options_.link, versions.decided_by)) {
      add_note(fmt::format("the requirement `{}{}` is based on this system's `{}`", name, versions.range,
                           versions.decided_by),
               "to get the same requirement on every build host, declare it in pyproject.toml");
    }
  }

  void require_exact_version(const resolve::Library& library, const Extras& extras) {
    const std::string full = library.home ? library.home->package().metadata.get("Version") : "";
    const std::string exactly = "==" + full.substr(0, full.find('+'));
    const auto [first, end] = lines_.equal_range(library.distribution);
    const std::optional<wheel::Version> version = wheel::Version::parse(full);
    const auto is_compatible = [&](const auto& line) {
      return !version || wheel::satisfies_specifier(line.second.versions, *version);
    };
    if (first != end && std::none_of(first, end, is_compatible)) return report_mismatch(first->second, exactly);
    if (std::none_of(first, end, [&](const auto& line) { return line.second.versions == exactly; }))
      add(library.distribution, exactly, extras);
    add_note(fmt::format("the wheel requires exactly `{}{}`, which provides `{}`", library.distribution, exactly,
                         library.name))
        .with_note("the library's name contains a hash, which may differ in other versions");
  }

  void add(const std::string& name, const std::string& range, const Extras& extras) {
    for (const std::string& extra : extras.contains(kAlways) ? Extras{kAlways} : extras) {
      const std::string condition = extra.empty() ? "" : fmt::format(R"( and extra == "{}")", extra);
      added_.push_back(fmt::format(R"({}{}; platform_system == "Linux"{})", wheel::normalise(name), range, condition));
      plan::add_requirement(metadata_, added_.back(), revision_.findings);
    }
  }

  Finding& add_note(const std::string& message, const Hints& hints = {}) {
    return revision_.findings.emplace_back(note(Rule::requirement, message, hints));
  }

  const tree::Tree& wheel_;
  const Closure& closure_;
  const ExternalWheels& external_wheels_;
  const gpu::Catalogue& catalogue_;
  const Options& options_;
  wheel::Headers metadata_;
  resolve::CatalogueProviders providers_;   ///< the providers of the linked libraries that only the catalogue knows
  std::map<std::string, Extras> declared_;  ///< the extras under which the wheel requires each distribution
  std::multimap<std::string, wheel::Requirement> lines_;
  Strings added_;
  plan::Revision revision_;
};

}  // namespace

plan::Revision require_linked(const tree::Tree& wheel, const Closure& closure, const ExternalWheels& external_wheels,
                              const resolve::ExternalLibraries& external, const Options& options) {
  return RequirementWriter(wheel, closure, external_wheels, external, options).run();
}

}  // namespace wheelfix::bundle
