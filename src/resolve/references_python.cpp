// Finds the references that Python sources, entry points and `.pth` files make to other files.
#include "resolve/reference_search.hpp"
#include "wheelfix/python/entry_points.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::resolve {
namespace {

bool is_python_script(const Distribution& distribution, const tree::File& file) {
  constexpr std::uint64_t kLongestFirstLine = 200;
  if (file.size() > python::kLargestSource || !matches("../*bin/*", distribution.path_of(file.name())) ||
      file.elf_info())
    return false;
  const Bytes start = file.content().open()->read({0, std::min(file.size(), kLongestFirstLine)});
  return as_text(start).starts_with("#!") && has(as_text(start), "python");
}

class PythonScanner {
 public:
  explicit PythonScanner(ReferenceSearch& search) : search_(search), modules_(search.installation.modules()) {}

  void run(Workers& workers) {
    // Any distribution can refer to a module or a library, but only a distribution's own code refers to its data.
    const bool is_public = search_.has_modules || !search_.libraries.empty();
    std::vector<InstalledFile> sources;
    for (const Distribution& distribution : search_.installation.distributions()) {
      if (!distribution.is_checked || (!is_public && !search_.concerns(distribution))) continue;
      extend(roots_, modules_.outermost_of(distribution));
      for (const tree::FilePtr& file : distribution.files) {
        if (is_python_source(*file) || is_python_script(distribution, *file)) sources.push_back({&distribution, file});
        if (is_read_by_python(*file)) scan_startup_file(*file);
      }
      for (const LibraryPtr& library : distribution.libraries) record_if_compiled(distribution, *library);
    }
    if (is_public) certain_ = modules_.certain_imports(roots_, nullptr, &workers);
    workers.for_each(sources.size(), [&](std::size_t i) { scan_source_file(sources[i]); });
    add_strings();
    for (const InstalledFile& file : search_.files) add_fallback_references(file);
  }

 private:
  static bool is_read_by_python(const tree::File& file) {
    const bool is_path_file =
        file.name().ends_with(".pth") && (!has(file.name(), "/") || tree::is_named_as_site(directory_of(file.name())));
    return (is_path_file || file.name().ends_with(".dist-info/entry_points.txt")) &&
           file.size() <= python::kLargestSource;
  }

  /// Adds references to a module and to its parent packages, which the import also runs. Without its `__init__.py`, a
  /// directory is still a namespace package, so only an import of an attribute from it is certain to fail.
  void add_import(const std::string& module, bool imports_attribute, const FileReference& reference) {
    for (std::string name = module; !name.empty(); name = python::parent_of(name)) {
      for (const InstalledFile* file : search_.files_of_module(name)) {
        const bool still_imports =
            search_.has_other_module(name) || (modules_.is_package(name) && (name != module || !imports_attribute));
        FileReference reported = reference;
        reported.is_certain = reference.is_certain && !still_imports;
        if (!reported.is_certain && reported.how == ReferenceKind::import) reported.detail.clear();
        search_.add(*file, reported);
      }
    }
  }

  void scan_startup_file(const tree::File& file) {
    const std::string text = text_of(file.content());
    if (file.name().ends_with(".pth")) {
      for (const std::string& module : python::imports_of_path_file(text)) {
        roots_.push_back(module);
        add_import(module, false,
                   {.how = ReferenceKind::import, .by = file.name(), .is_certain = true, .detail = "site"});
      }
      return;
    }
    for (const python::EntryPoint& point : python::parse_entry_points(text)) {
      // A plugin is imported automatically by its host application. A script runs only if the user starts it.
      const bool is_for_tests = python::is_test(replace_all(point.module, ".", "/") + "/");
      if (!point.group.ends_with("_scripts") && !is_for_tests) roots_.push_back(point.module);
      add_import(
          point.module, true,
          {.how = ReferenceKind::entry_point, .by = file.name(), .is_certain = !is_for_tests, .detail = point.name});
    }
  }

  /// Records a library as a dynamic importer if it calls the function that Cython uses for imports. Cython may have
  /// compressed the module names, so scanning the strings can miss them.
  void record_if_compiled(const Distribution& distribution, const Library& library) {
    if (std::ranges::count(library.elf_info().imports, "PyImport_ImportModuleLevelObject", &elf::Import::name) == 0)
      return;
    const std::string path = distribution.path_of(library.name);
    dynamic_importers_.emplace(path.substr(0, path.find('/')), library.name);
  }

  void scan_source_file(const InstalledFile& file) {
    const std::string path = file.path();
    const auto reached = certain_.find(python::module_name_of(path));
    const std::string root = reached == certain_.end() ? "" : reached->second;
    if (root.empty() && python::is_test(path)) return;
    const std::string text = text_of(file.file->content());
    const python::Source source = python::scan_source(text);
    for (const python::Import& import : source.imports) {
      const FileReference reference{.how = ReferenceKind::import,
                                    .by = file.name(),
                                    .is_certain = import.is_certain && !root.empty(),
                                    .detail = root};
      const Strings named = modules_named(import, path);
      bool imports_attribute = false;
      for (std::size_t i = 1; i < named.size(); ++i) {
        imports_attribute = imports_attribute || (modules_.find(named[i]).empty() && !modules_.is_package(named[i]));
        add_import(named[i], false, reference);
      }
      if (!named.empty()) add_import(named[0], imports_attribute, reference);
    }
    if (source.reads_type_stub) {
      for (const InstalledFile* stub : search_.files_named(base_name(path) + "i")) {
        if (stub->name() == file.name() + "i")
          search_.add(*stub, {.how = ReferenceKind::read, .by = file.name(), .is_certain = true});
      }
    }
    python::Mentions mentions;
    for (const python::Literal& literal : source.literals) {
      scan_literal(literal, file, root);
      if (!search_.libraries.empty()) mentions.add_data(literal.text);
    }
    scan_mentions(mentions, file);
    if (!source.computes_imports && !source.lists_modules && !source.imports_by_path) return;
    const std::scoped_lock lock(mutex_);
    for (const std::string& directory : {directory_of(path), path.substr(0, path.find('/'))}) {
      std::string& importer = dynamic_importers_[directory];
      if (importer.empty() || file.name() < importer) importer = file.name();
    }
  }

  /// Adds the references from a string literal that is, as a whole, the name or path of a file, module or directory.
  void scan_literal(const python::Literal& literal, const InstalledFile& by, const std::string& root) {
    constexpr std::size_t kLongest = 256;
    if (literal.text.empty() || literal.text.size() > kLongest) return;
    const std::string text(literal.text);
    const std::string name = base_name(text);
    const FileReference in_string{.how = ReferenceKind::python_string, .by = by.name()};
    if (literal.is_opened && !root.empty() && !search_.has_other_library(name))
      record_string(search_.files_named(name), by,
                    {.how = ReferenceKind::opened, .by = by.name(), .is_certain = true, .detail = root});
    if (literal.may_be_read && !name.ends_with(".py") && !is_library_name(name))
      record_string(search_.files_named(name), by, {.how = ReferenceKind::read, .by = by.name(), .is_certain = true});
    if (!python::is_package_file(name)) record_string(search_.files_named(name), by, in_string);
    record_string(search_.files_named(name + ".so"), by, in_string);
    record_string(search_.files_named("lib" + name + ".so"), by, in_string);
    for (const std::string& part : split_nonempty(text, "/"))
      record_string(search_.in_directory_named(part), by,
                    {.how = ReferenceKind::directory_string, .by = by.name(), .detail = part});
    // In an `__init__.py`, a plain word may name a submodule, as in `__all__`.
    const bool is_dotted = has(text, ".");
    if (!search_.has_modules || (!is_dotted && !python::is_package_file(by.name()))) return;
    const std::string module = is_dotted ? text.substr(0, text.find(':')) : "." + text;
    for (const InstalledFile* file : search_.files_of_module(python::absolute_name(module, by.path())))
      search_.add(*file, in_string);
  }

  /// Records a match for `add_strings`. A thousand files may be called `config.json`, and a thousand sources may
  /// mention that name, so only a few of the sources are kept.
  void record_string(const ReferenceSearch::Files& files, const InstalledFile& by, const FileReference& reference) {
    constexpr std::size_t kMaxKept = 8;
    if (files.empty()) return;
    const std::scoped_lock lock(mutex_);
    std::map<std::string, FileReference>& kept = strings_[{&files, by.distribution->name, reference.how}];
    kept.emplace(reference.by, reference);
    if (kept.size() > kMaxKept) kept.erase(std::prev(kept.end()));
  }

  bool has_duplicate_name(const InstalledFile& file) {
    const auto [entry, inserted] = name_counts_.try_emplace(file.distribution);
    if (inserted) {
      for (const tree::FilePtr& other : file.distribution->files) ++entry->second[base_name(other->name())];
    }
    return entry->second[base_name(file.name())] > 1;
  }

  void add_strings() {
    for (const auto& [key, references] : strings_) {
      const auto& [files, distribution, how] = key;
      for (const InstalledFile* file : *files) {
        if (file->distribution->name != distribution) continue;
        // Where several files have the name, the string does not show which one is read.
        const bool is_ambiguous = how == ReferenceKind::read && has_duplicate_name(*file);
        for (const auto& [by, reference] : references) {
          if (!is_ambiguous || directory_of(by) == directory_of(file->name())) search_.add(*file, reference);
        }
        if (how == ReferenceKind::directory_string) break;  // one file represents its directory
      }
    }
  }

  /// Adds the references from library names inside strings. The library may belong to any distribution.
  void scan_mentions(const python::Mentions& mentions, const InstalledFile& by) {
    const FileReference in_string{.how = ReferenceKind::python_string, .by = by.name()};
    for (const std::string& word : mentions.library_names) {
      for (const InstalledFile* file : search_.libraries_named(is_library_name(word) ? word : word + ".so"))
        search_.add(*file, in_string);
    }
    for (const std::string& start : mentions.name_starts) {
      for (const InstalledFile* file : search_.libraries) {
        if (base_name(file->name()).starts_with(start)) search_.add(*file, in_string);
      }
    }
  }

  void add_fallback_references(const InstalledFile& file) {
    if (is_read_by_python(*file.file)) search_.add(file, {.how = ReferenceKind::by_python});
    const std::string path = file.path();
    const std::string module = python::module_name_of(path);
    if (search_.files_of_module(module).empty() || python::is_test(path)) return;
    const bool is_top = !has(path, "/") || (python::is_package_file(path) && std::ranges::count(path, '/') == 1);
    if (is_top) search_.add(file, {.how = ReferenceKind::by_users, .detail = module});
    for (std::string above = directory_of(path); !above.empty() && !search_.is_referenced(file);
         above = directory_of(above)) {
      if (const auto importer = dynamic_importers_.find(above); importer != dynamic_importers_.end())
        search_.add(file, {.how = ReferenceKind::computed_import, .by = importer->second});
    }
  }

  ReferenceSearch& search_;
  const Modules& modules_;
  Strings roots_;
  std::map<std::string, std::string> certain_;
  std::map<const Distribution*, std::map<std::string, std::size_t>> name_counts_;
  std::mutex mutex_;
  /// The references from string literals, grouped by the targets that match, the referring distribution and the kind.
  /// Each group is keyed by the referring file.
  std::map<std::tuple<const ReferenceSearch::Files*, std::string, ReferenceKind>, std::map<std::string, FileReference>>
      strings_;
  /// Maps a directory or a top-level package to a file in it that imports modules by computed names. Any module below
  /// that directory may be one of them.
  std::map<std::string, std::string> dynamic_importers_;
};

}  // namespace

void scan_python(ReferenceSearch& search, Workers& workers) { PythonScanner(search).run(workers); }

}  // namespace wheelfix::resolve
