// The references that Python source, entry points and `.pth` files make.
#include "wheelfix/python/entry_points.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/inquiry.hpp"

namespace wheelfix::resolve {
namespace {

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
        file.name().ends_with(".pth") && (!has(file.name(), "/") || directory_of(file.name()).ends_with("-packages"));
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

  void add_strings() {
    for (const auto& [key, namings] : strings_) {
      const auto& [files, distribution, how] = key;
      for (const InstalledFile* file : *files) {
        if (file->distribution->name != distribution) continue;
        for (const auto& [by, naming] : namings) inquiry_.add(*file, naming);
        if (how == How::directory_string) break;  // one file stands for its directory
      }
    }
  }

  /// Parts of strings that name a library, of any distribution.
  void ask_mentions(const python::Mentions& mentions, const InstalledFile& by) {
    const Naming in_string{.how = How::python_string, .by = by.name()};
    for (const std::string& word : mentions.library_names) {
      for (const InstalledFile* it : inquiry_.libraries_called(has(word, ".so") ? word : word + ".so"))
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
  std::mutex mutex_;
  /// By the files that a string may mean, the distribution that holds it and its kind: who has it.
  std::map<std::tuple<const Inquiry::Files*, std::string, How>, std::map<std::string, Naming>> strings_;
  /// By its directory and its top-level package, a file that imports names which cannot be read. Any module below may
  /// be one of them.
  std::map<std::string, std::string> computing_;
};

}  // namespace

void ask_python(Inquiry& inquiry, Workers& workers) { PythonReader(inquiry).run(workers); }

}  // namespace wheelfix::resolve
