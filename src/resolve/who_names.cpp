// The loader's graph knows one way in which a file is wanted: DT_NEEDED. An installation has many more, and none of
// them is written down in one place. This finds them all, by reading whatever could hold a name.
//
// That means every Python source, and for a library every ELF file, so it is asked only of files that are about to go,
// and of all of them at once. The files are indexed by each name that they answer to (inquiry.hpp), and one pass over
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
#include "wheelfix/resolve/who_names.hpp"

#include "wheelfix/resolve/inquiry.hpp"

namespace wheelfix::resolve {
namespace {

void ask_catalogue(Inquiry& inquiry) {
  for (const gpu::Supplier& supplier : inquiry.catalogue.all_suppliers()) {
    if (supplier.import_loads.empty() || inquiry.installation.modules().find(supplier.name).empty()) continue;
    for (const InstalledFile* it : inquiry.libraries) {
      if (it->distribution->name == supplier.name && matches_any(supplier.import_loads, base_name(it->name())))
        inquiry.add(*it, {.how = How::loaded_on_import, .by = supplier.name, .is_sure = true});
    }
  }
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
  Inquiry inquiry(files, installation, catalogue);
  ask_catalogue(inquiry);
  ask_elf_files(inquiry, workers);
  ask_python(inquiry, workers);
  return std::move(inquiry).finish();
}

}  // namespace wheelfix::resolve
