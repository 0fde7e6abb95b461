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
// To add a kind of reference, give it a `ReferenceKind` and a text, and report it from references_elf.cpp or
// references_python.cpp, whichever scans that kind of file.
#include "wheelfix/resolve/references.hpp"

#include "resolve/reference_search.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::resolve {
namespace {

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
