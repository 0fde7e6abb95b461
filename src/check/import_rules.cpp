// A package whose libraries all load may still fail on import.
#include "wheelfix/check/causes.hpp"
#include "wheelfix/check/rules.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/tokenizer.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/wheel/requirement.hpp"

namespace wheelfix::check {
namespace {

using resolve::InstalledFile;

/// Finds the modules that a wheel is certain to import from its own packages, and lacks. Python has many ways to supply
/// a module that no file holds, and any sign of one counts in the wheel's favour.
class OwnImports {
 public:
  OwnImports(const Subject& subject, Report& report)
      : subject_(subject), report_(report), modules_(subject.installation.modules()) {}

  void run() {
    const resolve::Distribution& wheel = *subject_.distribution;
    for (const auto& [module, root] :
         modules_.certain_imports(modules_.outermost_of(wheel), &wheel, &subject_.workers)) {
      const std::optional<InstalledFile> source = source_of(module);
      if (!source) continue;
      for (const python::Import& import : modules_.certain_in(source->file)) judge(import, *source);
    }
  }

 private:
  bool makes_modules(const InstalledFile& source) {
    const auto [known, fresh] = makes_modules_.try_emplace(source.file);
    if (!fresh) return known->second;
    const std::string text = text_of(source.file->content());
    known->second =
        has(text, "sys.modules") || has(text, "__path__") || has(text, "meta_path") || has(text, "path_hooks");
    return known->second;
  }

  /// The wheel's own source, unless Python would take a compiled module in its place.
  [[nodiscard]] std::optional<InstalledFile> source_of(const std::string& module) const {
    const std::vector<InstalledFile> files = modules_.find(module);
    const bool is_own_source = files.size() == 1 && files[0].distribution == subject_.distribution &&
                               resolve::is_python_source(*files[0].file);
    return is_own_source ? std::optional(files[0]) : std::nullopt;
  }

  [[nodiscard]] bool exists(const std::string& module) {
    if (!modules_.find(module).empty() || modules_.is_package(module)) return true;
    // Any directory can be imported, even one that holds only data.
    if (directories_.empty()) {
      for (const tree::FilePtr& file : subject_.distribution->files)
        directories_.insert(directory_of(subject_.distribution->path_of(file->name())) + "/");
    }
    const std::string directory = replace_all(module, ".", "/") + "/";
    const auto below = directories_.lower_bound(directory);
    return below != directories_.end() && below->starts_with(directory);
  }

  /// Whether the module would have to be a file of this wheel: it lies in one of its packages, and each package above
  /// it is plain.
  bool is_wheels_to_supply(const std::string& module) {
    bool is_inside = false;
    for (std::string above = python::parent_of(module); !above.empty(); above = python::parent_of(above)) {
      if (modules_.find(above).empty()) continue;
      const std::optional<InstalledFile> source = source_of(above);
      if (!source || !python::is_package_file(source->name()) || makes_modules(*source) ||
          subject_.catalogue.is_shared_package(above))
        return false;
      is_inside = true;
    }
    return is_inside;
  }

  /// Whether the package's own `from . import name` may find an attribute that it has bound.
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
      if (token.is(name) && (last.is("def") || last.is("class") || last.is("as") || next.is("=") || next.is(":")))
        return true;
      last = token;
    }
    return std::ranges::any_of(python::scan_source(text).imports, [&](const python::Import& it) {
      const std::string from = python::absolute_name(it.module, source->path());
      return it.module == name || (from != package && contains(it.names, name));
    });
  }

  /// A compiled module may register others, and a requirement may install into the same package.
  [[nodiscard]] bool may_come_otherwise(const std::string& module) const {
    const std::string top = wheel::normalise(module.substr(0, module.find('.')));
    for (const wheel::Requirement& it : subject_.package().requirements(subject_.graph.platform().arch)) {
      const bool is_related = has(it.name, top) || has(it.name, subject_.distribution->name);
      if (is_related && subject_.installation.package(it.name) == nullptr) return true;
    }
    const std::string as_c_string = module + '\0';
    return std::ranges::any_of(subject_.distribution->libraries, [&](const resolve::LibraryPtr& it) {
      return it->is_extension_module() && mentions(it->file->content(), as_c_string);
    });
  }

  void judge(const python::Import& import, const InstalledFile& importer) {
    const std::string module = python::absolute_name(import.module, importer.path());
    if (module.empty()) return;
    if (!exists(module)) return tell(module, importer);
    const bool is_own_package = python::module_name_of(importer.path()) == module;
    for (const std::string& name : import.names) {
      const std::string below = fmt::format("{}.{}", module, name);
      // Only the package itself is judged: any module that was imported before may have given it an attribute.
      if (is_own_package && !name.starts_with("__") && !exists(below) && !makes_modules(importer) &&
          !may_be_attribute(module, name))
        tell(below, importer);
    }
  }

  void tell(const std::string& module, const InstalledFile& importer) {
    constexpr std::size_t kMostJudged = 100;  // each reads the compiled modules again
    if (!is_wheels_to_supply(module) || makes_modules(importer) || !report_.first(module, "") ||
        ++judged_ > kMostJudged || may_come_otherwise(module))
      return;
    report_
        .error(importer.name(), fmt::format("it imports `{}`, which the wheel lacks", module),
               "find why the build left it out, or import it in a `try` if it is optional")
        .about({module});
  }

  const Subject& subject_;
  Report& report_;
  const resolve::Modules& modules_;
  std::set<std::string> directories_;
  std::map<tree::FilePtr, bool> makes_modules_;
  std::size_t judged_ = 0;
};

/// The requirement that lets an installer choose the generation, if there is one.
std::optional<std::string> requirement_admitting(const Subject& subject, const Causes::Generation& generation) {
  static const toml::table kFile = parse_embedded("metadata.toml");
  const unsigned oldest =
      toml_number(toml_table(kFile, "oldest-python"), generation.distribution + generation.versions);
  const std::string& arch = subject.graph.platform().arch;
  const std::vector<wheel::Requirement> requirements = subject.package().requirements(arch);
  for (const wheel::Python& python : wheel::pythons_of(subject.package())) {
    if (python.minor < oldest) continue;
    bool is_required = false;
    Strings clauses;
    for (const wheel::Requirement& it : requirements) {
      if (it.name != generation.distribution) continue;
      const auto marker = wheel::evaluate_marker(it.marker, {arch, "", python.minor});
      if (marker && !marker->may_hold) continue;
      is_required = true;
      extend(clauses, words(it.versions, ","));
    }
    const std::string required = join(clauses, ",");
    clauses.push_back(generation.versions);
    if (is_required && wheel::can_be_met(join(clauses, ","))) return generation.distribution + required;
  }
  return std::nullopt;
}

}  // namespace

void check_own_imports(const Subject& subject, Report& report) { OwnImports(subject, report).run(); }

void check_admitted_generation(const Subject& subject, Report& report) {
  if (subject.distribution->libraries.empty()) return;
  for (const Causes::Generation& it : known_causes().generations) {
    // Beside a given release of that generation, `check_generation` tells of it. In a set, the given one is all.
    if (const wheel::Package* given = subject.installation.package(it.distribution)) {
      const auto version = wheel::Version::parse(given->metadata.get("Version"));
      if (subject.options.together || (version && wheel::admits(it.versions, *version))) continue;
    }
    const std::optional<std::string> requirement = requirement_admitting(subject, it);
    if (!requirement) continue;
    for (const resolve::LibraryPtr& file : subject.distribution->libraries) {
      const Content& content = file->file->content();
      if (!file->is_extension_module() || python::is_test(file->name) || mentions(content, it.lacks) ||
          !mentions(content, it.holds))
        continue;
      report
          .error(file->name,
                 fmt::format("it was built for `{}`, but the wheel requires `{}`, so installers take {}{}",
                             it.built_for, *requirement, it.distribution, it.versions),
                 fmt::format("rebuild it with {}{}, or require `{}`", it.distribution, it.versions, it.built_for))
          .about({it.built_for})
          .cause = it.built_for;
    }
  }
}

}  // namespace wheelfix::check
