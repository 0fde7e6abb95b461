// Rules on packages that fail on import even though all of their libraries load.
#include "check/missing_packages.hpp"
#include "check/rules.hpp"
#include "wheelfix/check/causes.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/tokenizer.hpp"
#include "wheelfix/resolve/constants.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/wheel/requirement.hpp"

namespace wheelfix::check {
namespace {

using resolve::InstalledFile;

/// Finds modules that a wheel imports unconditionally from its own packages, but does not contain. Python has many ways
/// to provide a module without a file, and any sign of one suppresses the finding.
class OwnImports {
 public:
  OwnImports(const RuleContext& context, Report& report)
      : context_(context), report_(report), modules_(context.installation.modules()) {}

  void run() {
    const resolve::Distribution& wheel = *context_.distribution;
    for (const auto& [module, root] :
         modules_.certain_imports(modules_.outermost_of(wheel), &wheel, &context_.workers)) {
      const std::optional<InstalledFile> source = source_of(module);
      if (!source) continue;
      for (const python::Import& import : modules_.unconditional_imports_in(source->file))
        check_import(import, *source);
    }
  }

 private:
  bool makes_modules(const InstalledFile& source) {
    const auto [known, inserted] = makes_modules_.try_emplace(source.file);
    if (!inserted) return known->second;
    const std::string text = text_of(source.file->content());
    // Copying another package's globals replaces `__path__` too.
    known->second =
        std::ranges::any_of(Strings{"sys.modules", "__path__", "meta_path", "path_hooks", "globals().update("},
                            [&](const std::string& sign) { return has(text, sign); });
    return known->second;
  }

  /// Returns the wheel's source file for the module, unless Python might import another file instead.
  [[nodiscard]] std::optional<InstalledFile> source_of(const std::string& module) const {
    const std::vector<InstalledFile> files = modules_.find(module);
    const bool is_own_source = files.size() == 1 && files[0].distribution == context_.distribution &&
                               resolve::is_python_source(*files[0].file);
    return is_own_source ? std::optional(files[0]) : std::nullopt;
  }

  [[nodiscard]] bool exists(const std::string& module) {
    if (!modules_.find(module).empty() || modules_.is_package(module)) return true;
    // Any directory can be imported, even one that contains only data.
    if (directories_.empty()) {
      for (const tree::FilePtr& file : context_.distribution->files)
        directories_.insert(directory_of(context_.distribution->path_of(file->name())) + "/");
    }
    const std::string directory = replace_all(module, ".", "/") + "/";
    const auto below = directories_.lower_bound(directory);
    return below != directories_.end() && below->starts_with(directory);
  }

  /// Returns true if only a file of this wheel could provide the module: it is inside one of the wheel's packages, and
  /// each parent is a regular package that does not alter the import system.
  bool must_be_in_wheel(const std::string& module) {
    bool is_inside = false;
    for (std::string above = python::parent_of(module); !above.empty(); above = python::parent_of(above)) {
      if (modules_.find(above).empty()) continue;
      const std::optional<InstalledFile> source = source_of(above);
      if (!source || !python::is_package_file(source->name()) || makes_modules(*source) ||
          context_.catalogue.is_shared_package(above))
        return false;
      is_inside = true;
    }
    return is_inside;
  }

  /// Returns true if `from . import name` in the package may refer to an attribute instead of a submodule.
  [[nodiscard]] bool may_be_attribute(const std::string& package, const std::string& name) const {
    const std::optional<InstalledFile> source = source_of(package);
    if (!source) return true;
    const std::string text = text_of(source->file->content());
    python::Token last;
    for (python::Tokenizer tokens(text); tokens.current().kind != python::Token::Kind::end_of_file;) {
      const python::Token token = tokens.take();
      const bool binds_any_name = (last.is("import") && token.is("*")) || token.is("__getattr__") ||
                                  token.is("globals") || token.is("locals") || token.is("vars") ||
                                  token.is("setattr") || token.is("exec");
      if (binds_any_name) return true;
      const python::Token& next = tokens.current();
      if (token.is(name) &&
          (last.is("def") || last.is("class") || last.is("as") || next.is("=") || next.is(":") || next.is(":=")))
        return true;
      last = token;
    }
    return std::ranges::any_of(python::scan_source(text).imports, [&](const python::Import& import) {
      const std::string from = python::absolute_name(import.module, source->path());
      return import.module == name || (from != package && contains(import.names, name));
    });
  }

  /// Returns true if an extension module may register the module, or a requirement may install it into the same
  /// package.
  [[nodiscard]] bool may_be_provided_elsewhere(const std::string& module) const {
    const std::string top = wheel::normalise(module.substr(0, module.find('.')));
    for (const wheel::Requirement& requirement : context_.package().requirements(context_.graph.platform().arch)) {
      const bool is_related = has(requirement.name, top) || has(requirement.name, context_.distribution->name);
      if (is_related && context_.installation.package(requirement.name) == nullptr) return true;
    }
    const std::string as_c_string = module + '\0';
    return std::ranges::any_of(context_.distribution->libraries, [&](const resolve::LibraryPtr& library) {
      return library->is_extension_module() && mentions(library->file->content(), as_c_string);
    });
  }

  void check_import(const python::Import& import, const InstalledFile& importer) {
    const std::string module = python::absolute_name(import.module, importer.path());
    if (module.empty()) return;
    if (!exists(module)) return report_missing(module, importer);
    const bool is_own_package = python::module_name_of(importer.path()) == module;
    for (const std::string& name : import.names) {
      const std::string below = fmt::format("{}.{}", module, name);
      // Check only the package's own `__init__.py`. Elsewhere, any module imported earlier may have added the
      // attribute.
      if (is_own_package && !name.starts_with("__") && !exists(below) && !makes_modules(importer) &&
          !may_be_attribute(module, name))
        report_missing(below, importer);
    }
  }

  void report_missing(const std::string& module, const InstalledFile& importer) {
    constexpr std::size_t kMostChecked = 100;  // each check reads the extension modules again
    if (!must_be_in_wheel(module) || makes_modules(importer) || !report_.first(module, "") ||
        ++checked_ > kMostChecked || may_be_provided_elsewhere(module))
      return;
    report_
        .error(importer.name(), fmt::format("imported module `{}` not found in the wheel", module),
               {"add the module to the files that the build packages",
                "if the module is optional, import it in a `try` block"})
        .about({module});
  }

  const RuleContext& context_;
  Report& report_;
  const resolve::Modules& modules_;
  std::set<std::string> directories_;
  std::map<tree::FilePtr, bool> makes_modules_;
  std::size_t checked_ = 0;
};

/// Returns the wheel's requirement on the distribution if it allows an installer to choose the newer ABI.
std::optional<std::string> requirement_allowing(const RuleContext& context, const Causes::Generation& generation) {
  static const toml::table kFile = parse_embedded("metadata.toml");
  const unsigned oldest =
      toml_number(toml_table(kFile, "oldest-python"), generation.distribution + generation.versions);
  const std::string& arch = context.graph.platform().arch;
  const std::vector<wheel::Requirement> requirements = context.package().requirements(arch);
  for (const wheel::Python& python : wheel::pythons_of(context.package())) {
    if (python.minor < oldest) continue;
    bool is_required = false;
    Strings clauses;
    for (const wheel::Requirement& requirement : requirements) {
      if (requirement.name != generation.distribution) continue;
      const auto marker = wheel::evaluate_marker(requirement.marker, {arch, "", python.minor});
      if (marker && !marker->may_hold) continue;
      is_required = true;
      extend(clauses, split_nonempty(requirement.versions, ","));
    }
    const std::string required = join(clauses, ",");
    clauses.push_back(generation.versions);
    if (is_required && wheel::is_satisfiable(join(clauses, ","))) return generation.distribution + required;
  }
  return std::nullopt;
}

/// Maps each distribution that extension modules import from C to the names that they import it by.
std::map<std::string, Strings> modules_imported_by_c() {
  std::map<std::string, Strings> modules;
  for (const auto& [distribution, module] : known_causes().imported_by_c) modules[distribution].push_back(module);
  for (const Causes::Generation& generation : known_causes().generations)
    extend(modules[generation.distribution], {generation.holds, generation.lacks});
  return modules;
}

/// Returns true if installing the wheel installs the distribution, as far as the available metadata shows.
bool is_installed_with_wheel(const RuleContext& context, const std::string& name) {
  const auto find = [&](const std::string& other) { return context.installation.package(other); };
  if (context.distribution->name == name || (context.options.together && find(name) != nullptr)) return true;
  const std::string& arch = context.graph.platform().arch;
  std::vector<wheel::Requirement> requirements = context.package().requirements(arch);
  for (const wheel::ActiveRequirement& active : wheel::active_requirements({&context.package()}, find, {arch})) {
    if (const wheel::Package* required = find(active.requirement.name))
      extend(requirements, required->requirements(arch));
  }
  return std::ranges::count(requirements, name, &wheel::Requirement::name) != 0;
}

/// Returns true if an extra that is meant for users requires the distribution.
bool is_in_extra(const wheel::Package& package, const std::string& name) {
  return std::ranges::any_of(package.metadata.all("Requires-Dist"), [&](const std::string& text) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    return requirement && requirement->name == name &&
           !std::ranges::all_of(requirement->for_extras(), is_development_extra);
  });
}

}  // namespace

void check_imports_from_c(const RuleContext& context, Report& report) {
  for (const auto& [name, modules] : modules_imported_by_c()) {
    if (context.distribution->libraries.empty() || is_installed_with_wheel(context, name)) continue;
    for (const resolve::LibraryPtr& file : context.distribution->libraries) {
      if (!file->is_extension_module() || python::is_test(file->name) ||
          std::ranges::count(file->elf_info().imports, "PyImport_ImportModule", &elf::Import::name) == 0)
        continue;
      const Content constants = resolve::string_constants_of(*file);
      if (std::ranges::none_of(modules, [&](const std::string& module) { return mentions(constants, module); }))
        continue;
      if (is_in_extra(context.package(), name) && !context.installation.loads_on_import(*file, context.catalogue))
        continue;
      report
          .warning(file->name, fmt::format("uses the C API of `{0}`, but the wheel does not require `{0}`", name),
                   fmt::format("add `{}` to the project's dependencies", name))
          .with_note(fmt::format("such a module usually cannot be imported unless `{}` is installed", name))
          .about({name})
          .cause = name;
    }
  }
}

void check_own_imports(const RuleContext& context, Report& report) { OwnImports(context, report).run(); }

void check_allowed_generation(const RuleContext& context, Report& report) {
  if (context.distribution->libraries.empty()) return;
  for (const Causes::Generation& generation : known_causes().generations) {
    // If a version with the newer ABI is installed, `check_generation` reports the problem. With `--together`, only the
    // installed version matters.
    if (const wheel::Package* installed = context.installation.package(generation.distribution)) {
      const auto version = wheel::Version::parse(installed->metadata.get("Version"));
      if (context.options.together || (version && wheel::satisfies_specifier(generation.versions, *version))) continue;
    }
    const std::optional<std::string> requirement = requirement_allowing(context, generation);
    if (!requirement) continue;
    for (const resolve::LibraryPtr& file : context.distribution->libraries) {
      const Content& content = file->file->content();
      if (!file->is_extension_module() || python::is_test(file->name) || mentions(content, generation.lacks) ||
          !mentions(content, generation.holds))
        continue;
      report
          .error(file->name,
                 fmt::format("built for `{}`, but the wheel requires `{}`", generation.built_for, *requirement),
                 {fmt::format("rebuild the module with `{}{}`", generation.distribution, generation.versions),
                  fmt::format("alternatively, change the requirement to `{}`", generation.built_for)})
          .with_note(fmt::format("installers will choose `{}{}`, which is incompatible with the module",
                                 generation.distribution, generation.versions))
          .about({generation.built_for})
          .cause = generation.built_for;
    }
  }
}

}  // namespace wheelfix::check
