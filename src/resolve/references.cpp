// The loader's graph knows one way in which a file is wanted: DT_NEEDED. An installation has many more, and none of
// them is written down in one place. This finds them all, by reading whatever could hold a name.
//
// That means every Python source, and for a library every ELF file, so it is asked only of files that are about to go,
// and of all of them at once. The files are indexed by each name that they answer to, and one pass over
// the installation looks each name up. So the cost does not grow with their number.
//
// A reference is sure if something that works now must fail without the file. Take this package:
//
//     demo/__init__.py    from . import core
//                         def plot(): from . import charts
//     demo/core.py        ctypes.CDLL(here / "libcore.so")
//     demo/charts.py      from . import palette
//     demo/libcore.so     DT_NEEDED libmath.so; holds the string "libjit.so"
//
//     core.py      sure      `import demo` runs the statement
//     libcore.so   sure      `import demo` runs core.py, which opens it
//     libmath.so   sure      the loader wants it
//     charts.py    unsure    only a caller of `plot` misses it
//     palette.py   unsure    the statement is certain to run, but nothing is certain to import charts.py
//     libjit.so    unsure    a string may be for `dlopen`, or for a message
//
// Nearly every module of a large package is imported by some other, as palette.py is. If that were sure, nothing could
// ever be removed. So certainty starts where users do: at the outermost packages, entry points and `.pth` files.
//
// To add a kind of reference, give it a `How` and a text, and report it from the function that reads its kind of file.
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

// One call of `who_names`: the files that it asks about, by each name that they answer to, and the answers so far.

class Inquiry {
 public:
  using Files = std::vector<const InstalledFile*>;

  Inquiry(const std::vector<InstalledFile>& asked, const Installation& whole, const gpu::Catalogue& known);

  /// By the last part of its name.
  [[nodiscard]] const Files& called(const std::string& name) const;
  [[nodiscard]] const Files& modules_called(const std::string& module) const;
  /// The libraries that a name may stand for, with more or less of its version, unless another file has just that name.
  [[nodiscard]] Files libraries_called(const std::string& name) const;
  /// Those in a directory of this name, if nothing else is left in that.
  [[nodiscard]] const Files& in_directory_called(const std::string& name) const;

  /// Whether the installation has a library of this name that is not asked about.
  [[nodiscard]] bool has_other_library(const std::string& name) const;
  [[nodiscard]] bool has_other_module(const std::string& module) const;
  /// Whether the distribution's own code could be naming one of the files.
  [[nodiscard]] bool concerns(const Distribution& distribution) const { return owners_.contains(distribution.name); }

  /// Any thread may add. A file that names itself does not count.
  void add(const InstalledFile& file, Naming naming);
  [[nodiscard]] bool is_named(const InstalledFile& file) const { return named_.contains(&file); }
  std::vector<Naming> finish() &&;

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
  std::vector<Naming> namings_;
  std::set<const InstalledFile*> named_;
};

// Each of these adds the references of some kinds.

const Inquiry::Files& look_up(const std::map<std::string, Inquiry::Files>& index, const std::string& key) {
  static const Inquiry::Files kNone;
  const auto found = index.find(key);
  return found == index.end() ? kNone : found->second;
}

Inquiry::Inquiry(const std::vector<InstalledFile>& asked, const Installation& whole, const gpu::Catalogue& known)
    : files(asked), installation(whole), catalogue(known) {
  for (const InstalledFile& it : files) {
    const std::string name = base_name(it.name());
    by_name_[name].push_back(&it);
    locations_.insert(it.location());
    owners_.insert(it.distribution->name);
    const elf::FactsPtr& facts = it.file->facts();
    const bool is_plain_library = facts && facts->modules.empty() && !python::is_named_as_extension(name);
    if (const std::string module = python::module_name_of(it.path()); !module.empty() && !is_plain_library)
      by_module_[module].push_back(&it);
    if (!facts || facts->program) continue;
    libraries.push_back(&it);
    by_stem_[LibraryName(name).stem].push_back(&it);
  }

  for (const LibraryPtr& library : installation.all()) {
    if (!locations_.contains(library->location)) other_libraries_.insert(library->file_name());
  }
  index_directories();
  has_modules = !by_module_.empty();
}

void Inquiry::index_directories() {
  std::set<std::string> staying;
  for (const Distribution& distribution : installation.distributions()) {
    if (!concerns(distribution)) continue;
    for (const tree::FilePtr& file : distribution.files) {
      if (!locations_.contains(distribution.tree.location_of(file->name())))
        staying.insert(directory_of(file->name()) + "/");
    }
  }
  for (const InstalledFile& it : files) {
    if (python::is_test(it.name())) continue;
    // The outermost one that is left empty.
    for (std::size_t end = it.name().find('/'); end != std::string::npos; end = it.name().find('/', end + 1)) {
      const std::string directory = it.name().substr(0, end + 1);
      if (const auto below = staying.lower_bound(directory); below != staying.end() && below->starts_with(directory))
        continue;
      by_directory_[base_name(it.name().substr(0, end))].push_back(&it);
      // Even without an `__init__.py` it could be imported, as a namespace.
      const std::string module = python::module_name_of(it.distribution->path_of(directory + "__init__.py"));
      if (!module.empty() && !installation.modules().is_package(module)) by_module_.try_emplace(module, Files{&it});
      break;
    }
  }
}

const Inquiry::Files& Inquiry::called(const std::string& name) const { return look_up(by_name_, name); }

const Inquiry::Files& Inquiry::modules_called(const std::string& module) const { return look_up(by_module_, module); }

const Inquiry::Files& Inquiry::in_directory_called(const std::string& name) const {
  return look_up(by_directory_, name);
}

Inquiry::Files Inquiry::libraries_called(const std::string& name) const {
  Files found = look_up(by_stem_, LibraryName(name).stem);
  const bool has_exact = has_other_library(name) || !called(name).empty();
  std::erase_if(found, [&](const InstalledFile* it) {
    const std::string own = base_name(it->name());
    const bool differs_in_version = own.starts_with(name + ".") || name.starts_with(own + ".");
    return own != name && (!differs_in_version || has_exact);
  });
  return found;
}

bool Inquiry::has_other_library(const std::string& name) const { return other_libraries_.contains(name); }

bool Inquiry::has_other_module(const std::string& module) const {
  return std::ranges::any_of(installation.modules().find(module),
                             [&](const InstalledFile& it) { return !locations_.contains(it.location()); });
}

void Inquiry::add(const InstalledFile& file, Naming naming) {
  if (naming.by == file.name()) return;
  naming.file = file.name();
  const std::scoped_lock lock(mutex_);
  namings_.push_back(std::move(naming));
  named_.insert(&file);
}

std::vector<Naming> Inquiry::finish() && {
  const auto rank = [](const Naming& it) {
    return std::tuple(std::string_view(it.file), !it.is_sure, it.how, std::string_view(it.by),
                      std::string_view(it.detail));
  };
  std::ranges::sort(namings_, {}, rank);
  namings_.erase(std::ranges::unique(namings_, {}, rank).begin(), namings_.end());
  return std::move(namings_);
}

// The references that programs and libraries make.

void ask_needs(Inquiry& inquiry, const Library& library) {
  for (const std::string& entry : library.linkage().needed) {
    const std::string name = base_name(entry);
    // Which of several copies it loads is for the loader to say.
    if (inquiry.has_other_library(name)) continue;
    for (const InstalledFile* it : inquiry.libraries_called(name)) {
      if (base_name(it->name()) == name || it->file->facts()->linkage.soname == name)
        inquiry.add(*it, {.how = How::needed, .by = library.name, .is_sure = true, .detail = entry});
    }
  }
}

void ask_vendor(Inquiry& inquiry, const Library& library, const gpu::VendorLibrary& vendor) {
  for (const auto& [glob, need] : companion_patterns(library, inquiry.catalogue)) {
    for (const InstalledFile* it : inquiry.libraries) {
      const std::string name = base_name(it->name());
      const std::string soname = it->file->facts()->linkage.soname.value_or(name);
      if (!matches(glob, name) || inquiry.has_other_library(soname)) continue;
      inquiry.add(*it, {.how = How::companion, .by = library.name, .is_sure = need == Need::companion});
    }
  }
  for (const std::string& data : vendor.data) {
    const std::string top = join_path(library.directory(), data);
    for (const InstalledFile& it : inquiry.files) {
      if ((it.location() + "/").starts_with(top + "/")) inquiry.add(it, {.how = How::data, .by = library.name});
    }
  }
}

void ask_library_names(Inquiry& inquiry, const Library& library) {
  tree::MentionScanner scanner(tree::MentionScanner::Names::partial);
  const Content& content = library.file->content();
  content.open()->stream({0, content.size()}, [&](ByteView piece) { scanner.feed(piece); });
  const Strings mentioned = scanner.names();
  const Strings& unlisted = library.file->body().unlisted;
  for (const std::string& name : mentioned) {
    // The dynamic table accounts for one occurrence, and leaves it behind when the entry goes.
    const bool is_in_table = contains(library.linkage().needed, name) || contains(unlisted, name);
    if ((is_in_table && std::ranges::count(mentioned, name) == 1) || name == library.linkage().soname) continue;
    for (const InstalledFile* it : inquiry.libraries_called(name))
      inquiry.add(*it, {.how = How::elf_string, .by = library.name});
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

/// Modules by their dotted names, and the programs and data of its own distribution.
void ask_other_names(Inquiry& inquiry, const Library& library) {
  // Assertions and tracebacks name these.
  static const Strings kSources{"*.h", "*.hpp", "*.cuh", "*.c", "*.cc", "*.cpp", "*.cu", "*.py", "*.pyx", "*.px[di]"};
  for_each_string(library.file->content(), [&](const std::string& text) {
    for (const InstalledFile* it : inquiry.modules_called(text))
      inquiry.add(*it, {.how = How::elf_string, .by = library.name});
    for (const InstalledFile* it : inquiry.called(base_name(text))) {
      if (it->distribution->name == library.distribution && !is_library_name(text) && !matches_any(kSources, text))
        inquiry.add(*it, {.how = How::elf_string, .by = library.name});
    }
  });
}

bool imports_modules(const Library& library) {
  return std::ranges::any_of(library.facts().imports,
                             [](const elf::Import& it) { return it.name.starts_with("PyImport_"); });
}

/// Adds the references from DT_NEEDED, the catalogue's companions and data, and strings.
void ask_elf_files(Inquiry& inquiry, Workers& workers) {
  // Larger files are mostly device code, and looking at each of their strings would take many seconds.
  constexpr std::uint64_t kLargestForStrings = 32 * kMiB;
  const std::vector<LibraryPtr>& libraries = inquiry.installation.own();
  const bool has_other_files = inquiry.libraries.size() < inquiry.files.size();
  workers.for_each(libraries.size(), [&](std::size_t i) {
    const Library& library = *libraries[i];
    ask_needs(inquiry, library);
    if (elf::is_stub(library.facts())) return;
    if (const gpu::VendorLibrary* vendor = inquiry.catalogue.vendor(library.name))
      ask_vendor(inquiry, library, *vendor);
    if (!inquiry.libraries.empty()) ask_library_names(inquiry, library);
    const bool is_related = inquiry.concerns(inquiry.installation.distribution_of(library));
    const bool may_name_file = has_other_files && is_related && library.file->size() <= kLargestForStrings;
    if (may_name_file || (inquiry.has_modules && imports_modules(library))) ask_other_names(inquiry, library);
  });
}

// The references that Python source, entry points and `.pth` files make.

bool is_python_script(const Distribution& distribution, const tree::File& file) {
  constexpr std::uint64_t kLongestFirstLine = 200;
  if (file.size() > python::kLargestSource || !matches("../*bin/*", distribution.path_of(file.name())) || file.facts())
    return false;
  const Bytes start = file.content().open()->read({0, std::min(file.size(), kLongestFirstLine)});
  return as_text(start).starts_with("#!") && has(as_text(start), "python");
}

class PythonReader {
 public:
  explicit PythonReader(Inquiry& inquiry) : inquiry_(inquiry), modules_(inquiry.installation.modules()) {}

  void run(Workers& workers) {
    // Others can name a module or a library. Only its own code knows of a distribution's data.
    const bool is_public = inquiry_.has_modules || !inquiry_.libraries.empty();
    std::vector<InstalledFile> sources;
    for (const Distribution& distribution : inquiry_.installation.distributions()) {
      if (!distribution.is_judged || (!is_public && !inquiry_.concerns(distribution))) continue;
      extend(roots_, modules_.outermost_of(distribution));
      for (const tree::FilePtr& file : distribution.files) {
        if (is_python_source(*file) || is_python_script(distribution, *file)) sources.push_back({&distribution, file});
        if (is_read_by_python(*file)) ask_start_file(*file);
      }
      for (const LibraryPtr& library : distribution.libraries) note_if_compiled(distribution, *library);
    }
    if (is_public) certain_ = modules_.certain_imports(roots_, nullptr, &workers);
    workers.for_each(sources.size(), [&](std::size_t i) { ask_source(sources[i]); });
    add_strings();
    for (const InstalledFile& it : inquiry_.files) add_last_resorts(it);
  }

 private:
  static bool is_read_by_python(const tree::File& file) {
    const bool is_path_file =
        file.name().ends_with(".pth") && (!has(file.name(), "/") || tree::is_named_as_site(directory_of(file.name())));
    return (is_path_file || file.name().ends_with(".dist-info/entry_points.txt")) &&
           file.size() <= python::kLargestSource;
  }

  /// Importing a module runs the packages above it too. Without its `__init__.py`, a directory is still a namespace,
  /// and only an import that `takes_attribute` from it is sure to fail.
  void add_import(const std::string& module, bool takes_attribute, const Naming& naming) {
    for (std::string name = module; !name.empty(); name = python::parent_of(name)) {
      for (const InstalledFile* it : inquiry_.modules_called(name)) {
        const bool still_imports =
            inquiry_.has_other_module(name) || (modules_.is_package(name) && (name != module || !takes_attribute));
        Naming told = naming;
        told.is_sure = naming.is_sure && !still_imports;
        if (!told.is_sure && told.how == How::import) told.detail.clear();
        inquiry_.add(*it, told);
      }
    }
  }

  void ask_start_file(const tree::File& file) {
    const std::string text = text_of(file.content());
    if (file.name().ends_with(".pth")) {
      for (const std::string& module : python::imports_of_path_file(text)) {
        roots_.push_back(module);
        add_import(module, false, {.how = How::import, .by = file.name(), .is_sure = true, .detail = "site"});
      }
      return;
    }
    for (const python::EntryPoint& it : python::parse_entry_points(text)) {
      // A plugin is imported by whoever it is for. A command is run only by those who want it.
      const bool is_for_tests = python::is_test(replace_all(it.module, ".", "/") + "/");
      if (!it.group.ends_with("_scripts") && !is_for_tests) roots_.push_back(it.module);
      add_import(it.module, true,
                 {.how = How::entry_point, .by = file.name(), .is_sure = !is_for_tests, .detail = it.name});
    }
  }

  /// Cython imports by this call, and may have compressed the names.
  void note_if_compiled(const Distribution& distribution, const Library& library) {
    if (std::ranges::count(library.facts().imports, "PyImport_ImportModuleLevelObject", &elf::Import::name) == 0)
      return;
    const std::string path = distribution.path_of(library.name);
    computing_.emplace(path.substr(0, path.find('/')), library.name);
  }

  void ask_source(const InstalledFile& file) {
    const std::string path = file.path();
    const auto reached = certain_.find(python::module_name_of(path));
    const std::string root = reached == certain_.end() ? "" : reached->second;
    if (root.empty() && python::is_test(path)) return;
    const std::string text = text_of(file.file->content());
    const python::Source source = python::scan_source(text);
    for (const python::Import& import : source.imports) {
      const Naming naming{
          .how = How::import, .by = file.name(), .is_sure = import.is_certain && !root.empty(), .detail = root};
      const Strings named = modules_named(import, path);
      bool takes_attribute = false;
      for (std::size_t i = 1; i < named.size(); ++i) {
        takes_attribute = takes_attribute || (modules_.find(named[i]).empty() && !modules_.is_package(named[i]));
        add_import(named[i], false, naming);
      }
      if (!named.empty()) add_import(named[0], takes_attribute, naming);
    }
    if (source.reads_type_stub) {
      for (const InstalledFile* stub : inquiry_.called(base_name(path) + "i")) {
        if (stub->name() == file.name() + "i")
          inquiry_.add(*stub, {.how = How::read, .by = file.name(), .is_sure = true});
      }
    }
    python::Mentions mentions;
    for (const python::Literal& literal : source.literals) {
      ask_literal(literal, file, root);
      if (!inquiry_.libraries.empty()) mentions.add_data(literal.text);
    }
    ask_mentions(mentions, file);
    if (!source.computes_imports && !source.lists_modules && !source.imports_by_path) return;
    const std::scoped_lock lock(mutex_);
    for (const std::string& directory : {directory_of(path), path.substr(0, path.find('/'))}) {
      std::string& importer = computing_[directory];
      if (importer.empty() || file.name() < importer) importer = file.name();
    }
  }

  /// A whole string that is a file's name or path, a module's name, or a directory's.
  void ask_literal(const python::Literal& literal, const InstalledFile& by, const std::string& root) {
    constexpr std::size_t kLongest = 256;
    if (literal.text.empty() || literal.text.size() > kLongest) return;
    const std::string text(literal.text);
    const std::string name = base_name(text);
    const Naming in_string{.how = How::python_string, .by = by.name()};
    if (literal.is_opened && !root.empty() && !inquiry_.has_other_library(name))
      note_string(inquiry_.called(name), by, {.how = How::opened, .by = by.name(), .is_sure = true, .detail = root});
    if (literal.may_be_read && !name.ends_with(".py") && !is_library_name(name))
      note_string(inquiry_.called(name), by, {.how = How::read, .by = by.name(), .is_sure = true});
    if (!python::is_package_file(name)) note_string(inquiry_.called(name), by, in_string);
    note_string(inquiry_.called(name + ".so"), by, in_string);
    note_string(inquiry_.called("lib" + name + ".so"), by, in_string);
    for (const std::string& part : words(text, "/"))
      note_string(inquiry_.in_directory_called(part), by,
                  {.how = How::directory_string, .by = by.name(), .detail = part});
    // In a package's own file a plain word may be a submodule, as in `__all__`.
    const bool is_dotted = has(text, ".");
    if (!inquiry_.has_modules || (!is_dotted && !python::is_package_file(by.name()))) return;
    const std::string module = is_dotted ? text.substr(0, text.find(':')) : "." + text;
    for (const InstalledFile* it : inquiry_.modules_called(python::absolute_name(module, by.path())))
      inquiry_.add(*it, in_string);
  }

  /// A thousand files may be called `config.json`, and a thousand sources say so. A few of those stand for the rest.
  void note_string(const Inquiry::Files& files, const InstalledFile& by, const Naming& naming) {
    constexpr std::size_t kMostKept = 8;
    if (files.empty()) return;
    const std::scoped_lock lock(mutex_);
    std::map<std::string, Naming>& kept = strings_[{&files, by.distribution->name, naming.how}];
    kept.emplace(naming.by, naming);
    if (kept.size() > kMostKept) kept.erase(std::prev(kept.end()));
  }

  bool has_namesake(const InstalledFile& file) {
    const auto [entry, inserted] = name_counts_.try_emplace(file.distribution);
    if (inserted) {
      for (const tree::FilePtr& other : file.distribution->files) ++entry->second[base_name(other->name())];
    }
    return entry->second[base_name(file.name())] > 1;
  }

  void add_strings() {
    for (const auto& [key, namings] : strings_) {
      const auto& [files, distribution, how] = key;
      for (const InstalledFile* file : *files) {
        if (file->distribution->name != distribution) continue;
        // Where several files have the name, the string does not show which one is read.
        const bool is_ambiguous = how == How::read && has_namesake(*file);
        for (const auto& [by, naming] : namings) {
          if (!is_ambiguous || directory_of(by) == directory_of(file->name())) inquiry_.add(*file, naming);
        }
        if (how == How::directory_string) break;  // one file stands for its directory
      }
    }
  }

  /// Parts of strings that name a library, of any distribution.
  void ask_mentions(const python::Mentions& mentions, const InstalledFile& by) {
    const Naming in_string{.how = How::python_string, .by = by.name()};
    for (const std::string& word : mentions.library_names) {
      for (const InstalledFile* it : inquiry_.libraries_called(is_library_name(word) ? word : word + ".so"))
        inquiry_.add(*it, in_string);
    }
    for (const std::string& start : mentions.name_starts) {
      for (const InstalledFile* it : inquiry_.libraries) {
        if (base_name(it->name()).starts_with(start)) inquiry_.add(*it, in_string);
      }
    }
  }

  void add_last_resorts(const InstalledFile& file) {
    if (is_read_by_python(*file.file)) inquiry_.add(file, {.how = How::by_python});
    const std::string path = file.path();
    const std::string module = python::module_name_of(path);
    if (inquiry_.modules_called(module).empty() || python::is_test(path)) return;
    const bool is_top = !has(path, "/") || (python::is_package_file(path) && std::ranges::count(path, '/') == 1);
    if (is_top) inquiry_.add(file, {.how = How::by_users, .detail = module});
    for (std::string above = directory_of(path); !above.empty() && !inquiry_.is_named(file);
         above = directory_of(above)) {
      if (const auto importer = computing_.find(above); importer != computing_.end())
        inquiry_.add(file, {.how = How::computed_import, .by = importer->second});
    }
  }

  Inquiry& inquiry_;
  const Modules& modules_;
  Strings roots_;
  std::map<std::string, std::string> certain_;
  std::map<const Distribution*, std::map<std::string, std::size_t>> name_counts_;
  std::mutex mutex_;
  /// By the files that a string may mean, the distribution that holds it and its kind: who has it.
  std::map<std::tuple<const Inquiry::Files*, std::string, How>, std::map<std::string, Naming>> strings_;
  /// By its directory and its top-level package, a file that imports names which cannot be read. Any module below may
  /// be one of them.
  std::map<std::string, std::string> computing_;
};

/// Adds the references from imports, strings and entry points. It comes last, as it has the last resorts.
void ask_python(Inquiry& inquiry, Workers& workers) { PythonReader(inquiry).run(workers); }

void ask_catalogue(Inquiry& inquiry) {
  for (const gpu::Supplier& supplier : inquiry.catalogue.all_suppliers()) {
    if (supplier.import_loads.empty() || inquiry.installation.modules().find(supplier.name).empty()) continue;
    for (const InstalledFile* it : inquiry.libraries) {
      if (it->distribution->name == supplier.name && matches_any(supplier.import_loads, base_name(it->name())))
        inquiry.add(*it, {.how = How::loaded_on_import, .by = supplier.name, .is_sure = true});
    }
  }
}

std::vector<Naming> find_in_one_environment(const std::vector<InstalledFile>& files, const Installation& installation,
                                            const gpu::Catalogue& catalogue, Workers& workers) {
  Inquiry inquiry(files, installation, catalogue);
  ask_catalogue(inquiry);
  ask_elf_files(inquiry, workers);
  ask_python(inquiry, workers);
  return std::move(inquiry).finish();
}

}  // namespace

std::string Naming::text() const {
  const std::string when = detail.empty() ? "" : fmt::format(" whenever `{}` is imported", detail);
  switch (how) {
    case How::needed:
      return fmt::format("`{}` needs", by);
    case How::companion:
      return fmt::format("`{}` {}", by, is_sure ? "opens" : "may open");
    case How::loaded_on_import:
      return fmt::format("importing {} loads", by);
    case How::entry_point:
      return fmt::format("the entry point `{}` of `{}` names", detail, by);
    case How::import:
      return fmt::format("`{}` imports{}", by, when);
    case How::read:
      return fmt::format("`{}` reads when it is imported", by);
    case How::opened:
      return fmt::format("`{}` opens{}", by, when);
    case How::data:
      return fmt::format("`{}` reads", by);
    case How::python_string:
      return fmt::format("`{}` names in a string", by);
    case How::elf_string:
      return fmt::format("`{}` names among its strings", by);
    case How::directory_string:
      return fmt::format("`{}` may read, as it names the directory `{}`", by, detail);
    case How::by_python:
      return "Python itself reads";
    case How::by_users:
      return fmt::format("`import {}` runs", detail);
    case How::computed_import:
      break;
  }
  return fmt::format("`{}` may import, by a name that does not show", by);
}

std::vector<Naming> who_names(const std::vector<InstalledFile>& files, const Installation& installation,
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
  std::vector<Naming> namings;
  for (const auto& [directory, own] : by_environment)
    extend(namings, find_in_one_environment(own, Installation(environments.at(directory)), catalogue, workers));
  std::ranges::stable_sort(namings, {}, &Naming::file);
  return namings;
}

}  // namespace wheelfix::resolve
