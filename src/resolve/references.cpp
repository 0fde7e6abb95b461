// The dependency graph shows one kind of reference to a file: DT_NEEDED. An installation has many more kinds, and no
// single place lists them. This file finds them by scanning everything that could contain a name.
//
// That means every Python source, and for a library every ELF file. So the search is run only for files that are about
// to be removed (the targets), and for all of them at once. The targets are indexed by each name that can refer to
// them, and one pass over the installation looks up each name that it meets. So the cost does not grow with the number
// of targets.
//
// A reference is certain if something that works now must fail without the file. Consider this package:
//
//     demo/__init__.py    from . import core
//                         def plot(): from . import charts
//     demo/core.py        ctypes.CDLL(here / "libcore.so")
//     demo/charts.py      from . import palette
//     demo/libcore.so     DT_NEEDED libmath.so; holds the string "libjit.so"
//
//     core.py      certain    `import demo` runs the statement
//     libcore.so   certain    `import demo` runs core.py, which opens it
//     libmath.so   certain    the loader requires it
//     charts.py    uncertain  only a caller of `plot` needs it
//     palette.py   uncertain  the statement is unconditional, but nothing is certain to import charts.py
//     libjit.so    uncertain  the string may be for `dlopen`, or for a message
//
// Nearly every module of a large package is imported by some other, as palette.py is. If that counted as certain,
// nothing could ever be removed. So certainty starts where users do: at the outermost packages, entry points and `.pth`
// files.
//
// To add a kind of reference, give it a `ReferenceKind` and a text, and report it from the function that scans that
// kind of file.
#include "wheelfix/resolve/references.hpp"

#include <map>
#include <mutex>

#include "wheelfix/elf/stub.hpp"
#include "wheelfix/python/entry_points.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/tree/mentions.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::resolve {
namespace {

// The state of one call of `find_references`: the targets, indexed by each name that can refer to them, and the
// references found so far.

class ReferenceSearch {
 public:
  using Files = std::vector<const InstalledFile*>;

  ReferenceSearch(const std::vector<InstalledFile>& targets, const Installation& installed,
                  const gpu::Catalogue& gpu_catalogue);

  /// Returns the targets with this base name.
  [[nodiscard]] const Files& files_named(const std::string& name) const;
  [[nodiscard]] const Files& files_of_module(const std::string& module) const;
  /// Returns the target libraries that `name` may refer to. A longer or shorter version suffix also matches, unless
  /// some file has exactly that name.
  [[nodiscard]] Files libraries_named(const std::string& name) const;
  /// Returns the targets in a directory of this name, if removing them leaves the directory empty.
  [[nodiscard]] const Files& in_directory_named(const std::string& name) const;

  /// Whether the installation has a library of this name that is not a target.
  [[nodiscard]] bool has_other_library(const std::string& name) const;
  [[nodiscard]] bool has_other_module(const std::string& module) const;
  /// Whether the distribution owns one of the targets, so that its own code could refer to it.
  [[nodiscard]] bool concerns(const Distribution& distribution) const { return owners_.contains(distribution.name); }

  /// Records a reference, unless a file refers to itself. Thread-safe.
  void add(const InstalledFile& file, FileReference reference);
  [[nodiscard]] bool is_referenced(const InstalledFile& file) const { return referenced_.contains(&file); }
  std::vector<FileReference> finish() &&;

  const std::vector<InstalledFile>& files;
  const Installation& installation;
  const gpu::Catalogue& catalogue;
  Files libraries;
  bool has_modules = false;

 private:
  using Index = std::map<std::string, Files>;

  void index_directories();

  Index by_name_;
  Index by_module_;
  Index by_stem_;
  Index by_directory_;
  std::set<std::string> locations_;
  std::set<std::string> owners_;
  std::set<std::string> other_libraries_;

  std::mutex mutex_;
  std::vector<FileReference> references_;
  std::set<const InstalledFile*> referenced_;
};

const ReferenceSearch::Files& look_up(const std::map<std::string, ReferenceSearch::Files>& index,
                                      const std::string& key) {
  static const ReferenceSearch::Files kNone;
  const auto found = index.find(key);
  return found == index.end() ? kNone : found->second;
}

ReferenceSearch::ReferenceSearch(const std::vector<InstalledFile>& targets, const Installation& installed,
                                 const gpu::Catalogue& gpu_catalogue)
    : files(targets), installation(installed), catalogue(gpu_catalogue) {
  for (const InstalledFile& file : files) {
    const std::string name = base_name(file.name());
    by_name_[name].push_back(&file);
    locations_.insert(file.location());
    owners_.insert(file.distribution->name);
    const elf::ElfInfoPtr& elf_info = file.file->elf_info();
    const bool is_plain_library = elf_info && elf_info->modules.empty() && !python::is_named_as_extension(name);
    if (const std::string module = python::module_name_of(file.path()); !module.empty() && !is_plain_library)
      by_module_[module].push_back(&file);
    if (!elf_info || elf_info->program) continue;
    libraries.push_back(&file);
    by_stem_[LibraryName(name).stem].push_back(&file);
  }

  for (const LibraryPtr& library : installation.all()) {
    if (!locations_.contains(library->location)) other_libraries_.insert(library->file_name());
  }
  index_directories();
  has_modules = !by_module_.empty();
}

void ReferenceSearch::index_directories() {
  std::set<std::string> remaining;
  for (const Distribution& distribution : installation.distributions()) {
    if (!concerns(distribution)) continue;
    for (const tree::FilePtr& file : distribution.files) {
      if (!locations_.contains(distribution.tree.location_of(file->name())))
        remaining.insert(directory_of(file->name()) + "/");
    }
  }
  for (const InstalledFile& file : files) {
    if (python::is_test(file.name())) continue;
    // Find the outermost directory that removing the targets leaves empty.
    for (std::size_t end = file.name().find('/'); end != std::string::npos; end = file.name().find('/', end + 1)) {
      const std::string directory = file.name().substr(0, end + 1);
      if (const auto below = remaining.lower_bound(directory);
          below != remaining.end() && below->starts_with(directory))
        continue;
      by_directory_[base_name(file.name().substr(0, end))].push_back(&file);
      // Even without an `__init__.py`, the directory could be imported as a namespace package.
      const std::string module = python::module_name_of(file.distribution->path_of(directory + "__init__.py"));
      if (!module.empty() && !installation.modules().is_package(module)) by_module_.try_emplace(module, Files{&file});
      break;
    }
  }
}

const ReferenceSearch::Files& ReferenceSearch::files_named(const std::string& name) const {
  return look_up(by_name_, name);
}

const ReferenceSearch::Files& ReferenceSearch::files_of_module(const std::string& module) const {
  return look_up(by_module_, module);
}

const ReferenceSearch::Files& ReferenceSearch::in_directory_named(const std::string& name) const {
  return look_up(by_directory_, name);
}

ReferenceSearch::Files ReferenceSearch::libraries_named(const std::string& name) const {
  Files found = look_up(by_stem_, LibraryName(name).stem);
  const bool has_exact = has_other_library(name) || !files_named(name).empty();
  std::erase_if(found, [&](const InstalledFile* file) {
    const std::string own = base_name(file->name());
    const bool differs_in_version = own.starts_with(name + ".") || name.starts_with(own + ".");
    return own != name && (!differs_in_version || has_exact);
  });
  return found;
}

bool ReferenceSearch::has_other_library(const std::string& name) const { return other_libraries_.contains(name); }

bool ReferenceSearch::has_other_module(const std::string& module) const {
  return std::ranges::any_of(installation.modules().find(module),
                             [&](const InstalledFile& file) { return !locations_.contains(file.location()); });
}

void ReferenceSearch::add(const InstalledFile& file, FileReference reference) {
  if (reference.by == file.name()) return;
  reference.file = file.name();
  const std::scoped_lock lock(mutex_);
  references_.push_back(std::move(reference));
  referenced_.insert(&file);
}

std::vector<FileReference> ReferenceSearch::finish() && {
  const auto rank = [](const FileReference& reference) {
    return std::tuple(std::string_view(reference.file), !reference.is_certain, reference.how,
                      std::string_view(reference.by), std::string_view(reference.detail));
  };
  std::ranges::sort(references_, {}, rank);
  references_.erase(std::ranges::unique(references_, {}, rank).begin(), references_.end());
  return std::move(references_);
}

// References from executables and libraries.

void scan_needed(ReferenceSearch& search, const Library& library) {
  for (const std::string& entry : library.linkage().needed) {
    const std::string name = base_name(entry);
    // If another copy remains, only the loader simulation can determine which one is loaded.
    if (search.has_other_library(name)) continue;
    for (const InstalledFile* file : search.libraries_named(name)) {
      if (base_name(file->name()) == name || file->file->elf_info()->linkage.soname == name)
        search.add(*file, {.how = ReferenceKind::needed, .by = library.name, .is_certain = true, .detail = entry});
    }
  }
}

void scan_vendor_library(ReferenceSearch& search, const Library& library, const gpu::VendorLibrary& vendor) {
  for (const auto& [glob, need] : companion_patterns(library, search.catalogue)) {
    for (const InstalledFile* file : search.libraries) {
      const std::string name = base_name(file->name());
      const std::string soname = file->file->elf_info()->linkage.soname.value_or(name);
      if (!matches(glob, name) || search.has_other_library(soname)) continue;
      search.add(*file, {.how = ReferenceKind::companion, .by = library.name, .is_certain = need == Need::companion});
    }
  }
  for (const std::string& data : vendor.data) {
    const std::string top = join_path(library.directory(), data);
    for (const InstalledFile& file : search.files) {
      if ((file.location() + "/").starts_with(top + "/"))
        search.add(file, {.how = ReferenceKind::data, .by = library.name});
    }
  }
}

void scan_library_names(ReferenceSearch& search, const Library& library) {
  tree::MentionScanner scanner(tree::MentionScanner::Names::partial);
  const Content& content = library.file->content();
  content.open()->stream({0, content.size()}, [&](ByteView piece) { scanner.feed(piece); });
  const Strings mentioned = scanner.names();
  const Strings& unlisted = library.file->body().unlisted;
  for (const std::string& name : mentioned) {
    // One occurrence is the DT_NEEDED string, which stays in the string table even after the entry is removed.
    const bool is_in_table = contains(library.linkage().needed, name) || contains(unlisted, name);
    if ((is_in_table && std::ranges::count(mentioned, name) == 1) || name == library.linkage().soname) continue;
    for (const InstalledFile* file : search.libraries_named(name))
      search.add(*file, {.how = ReferenceKind::elf_string, .by = library.name});
  }
}

/// Calls `visit` with each C string that could be a name or a path.
void for_each_string(const Content& content, const std::function<void(const std::string&)>& visit) {
  constexpr std::size_t kShortest = 4;
  constexpr std::size_t kLongest = 256;
  std::string text;
  content.open()->stream({0, content.size()}, [&](ByteView piece) {
    for (const char letter : as_text(piece)) {
      if (letter > ' ' && letter <= '~' && text.size() < kLongest) {
        text += letter;
        continue;
      }
      if (letter == '\0' && text.size() >= kShortest) visit(text);
      text.clear();
    }
  });
}

/// Adds the references from a library's strings to modules, by dotted name, and to the executables and data files of
/// its own distribution.
void scan_other_names(ReferenceSearch& search, const Library& library) {
  // Source file names appear in assertions and tracebacks, so they do not count as references.
  static const Strings kSources{"*.h", "*.hpp", "*.cuh", "*.c", "*.cc", "*.cpp", "*.cu", "*.py", "*.pyx", "*.px[di]"};
  for_each_string(library.file->content(), [&](const std::string& text) {
    for (const InstalledFile* file : search.files_of_module(text))
      search.add(*file, {.how = ReferenceKind::elf_string, .by = library.name});
    for (const InstalledFile* file : search.files_named(base_name(text))) {
      if (file->distribution->name == library.distribution && !is_library_name(text) && !matches_any(kSources, text))
        search.add(*file, {.how = ReferenceKind::elf_string, .by = library.name});
    }
  });
}

bool imports_modules(const Library& library) {
  return std::ranges::any_of(library.elf_info().imports,
                             [](const elf::Import& import) { return import.name.starts_with("PyImport_"); });
}

/// Adds the references from DT_NEEDED, the catalogue's companions and data, and strings.
void scan_elf_files(ReferenceSearch& search, Workers& workers) {
  // Larger files are mostly GPU code, and scanning all of their strings would take many seconds.
  constexpr std::uint64_t kLargestForStrings = 32 * kMiB;
  const std::vector<LibraryPtr>& libraries = search.installation.own();
  const bool has_other_files = search.libraries.size() < search.files.size();
  workers.for_each(libraries.size(), [&](std::size_t i) {
    const Library& library = *libraries[i];
    scan_needed(search, library);
    if (elf::is_stub(library.elf_info())) return;
    if (const gpu::VendorLibrary* vendor = search.catalogue.vendor(library.name))
      scan_vendor_library(search, library, *vendor);
    if (!search.libraries.empty()) scan_library_names(search, library);
    const bool is_related = search.concerns(search.installation.distribution_of(library));
    const bool may_name_file = has_other_files && is_related && library.file->size() <= kLargestForStrings;
    if (may_name_file || (search.has_modules && imports_modules(library))) scan_other_names(search, library);
  });
}

// References from Python sources, entry points and `.pth` files.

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

/// Adds the references from imports, strings and entry points. It must run last, because its fallbacks apply to targets
/// that nothing else refers to.
void scan_python(ReferenceSearch& search, Workers& workers) { PythonScanner(search).run(workers); }

void scan_catalogue(ReferenceSearch& search) {
  for (const gpu::Provider& provider : search.catalogue.all_providers()) {
    if (provider.import_loads.empty() || search.installation.modules().find(provider.name).empty()) continue;
    for (const InstalledFile* file : search.libraries) {
      if (file->distribution->name == provider.name && matches_any(provider.import_loads, base_name(file->name())))
        search.add(*file, {.how = ReferenceKind::loaded_on_import, .by = provider.name, .is_certain = true});
    }
  }
}

std::vector<FileReference> find_in_one_environment(const std::vector<InstalledFile>& files,
                                                   const Installation& installation, const gpu::Catalogue& catalogue,
                                                   Workers& workers) {
  ReferenceSearch search(files, installation, catalogue);
  scan_catalogue(search);
  scan_elf_files(search, workers);
  scan_python(search, workers);
  return std::move(search).finish();
}

}  // namespace

std::string FileReference::text() const {
  switch (how) {
    case ReferenceKind::needed:
      return fmt::format("`{}` depends on", by);
    case ReferenceKind::companion:
      return is_certain ? fmt::format("`{}` loads with dlopen", by) : fmt::format("`{}` may load with dlopen", by);
    case ReferenceKind::loaded_on_import:
      return fmt::format("importing {} loads", by);
    case ReferenceKind::entry_point:
      return fmt::format("the entry point `{}` in `{}` refers to", detail, by);
    case ReferenceKind::import:
      if (detail.empty()) return fmt::format("`{}` imports", by);
      return fmt::format("`{}` imports whenever `{}` is imported", by, detail);
    case ReferenceKind::read:
      return fmt::format("`{}` reads when it is imported", by);
    case ReferenceKind::opened:
      return fmt::format("`{}` loads with ctypes whenever `{}` is imported", by, detail);
    case ReferenceKind::data:
      return fmt::format("`{}` reads", by);
    case ReferenceKind::python_string:
      return fmt::format("`{}` mentions in a string literal", by);
    case ReferenceKind::elf_string:
      return fmt::format("`{}` mentions in an embedded string", by);
    case ReferenceKind::directory_string:
      return fmt::format("`{}` may read through the directory name `{}`", by, detail);
    case ReferenceKind::by_python:
      return "Python itself reads";
    case ReferenceKind::by_users:
      return fmt::format("`import {}` runs", detail);
    case ReferenceKind::computed_import:
      break;
  }
  return fmt::format("`{}` may import by a computed name", by);
}

std::vector<FileReference> find_references(const std::vector<InstalledFile>& files, const Installation& installation,
                                           const gpu::Catalogue& catalogue, Workers& workers) {
  if (files.empty()) return {};
  const std::map<std::string, tree::Tree> environments = tree::split_environments(installation.tree());
  if (environments.size() == 1) return find_in_one_environment(files, installation, catalogue, workers);
  // A file of the same name in another environment neither replaces a file nor refers to it.
  std::map<std::string, std::vector<InstalledFile>> by_environment;
  for (const InstalledFile& file : files) {
    std::string directory = file.name();
    while (!environments.contains(directory)) directory = directory_of(directory);
    by_environment[directory].push_back(file);
  }
  std::vector<FileReference> references;
  for (const auto& [directory, own] : by_environment)
    extend(references, find_in_one_environment(own, Installation(environments.at(directory)), catalogue, workers));
  std::ranges::stable_sort(references, {}, &FileReference::file);
  return references;
}

}  // namespace wheelfix::resolve
