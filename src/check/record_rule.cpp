// Whether a distribution has the files that its RECORD lists.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/python/names.hpp"

namespace wheelfix::check {
namespace {

Severity weight_of_gone(const std::string& path, const gpu::Catalogue& catalogue) {
  // Images are made slim by deleting headers, tests and the like, which harms nothing. Nor does losing the
  // `__init__.py` that several distributions share, as uninstalling one of them does.
  if (python::is_test(path) || (python::is_package_file(path) && catalogue.is_shared_package(directory_of(path))))
    return Severity::note;
  // A library that is gone shows in the loads that need it. A module needs nothing to show it.
  if (python::is_named_as_extension(path)) return Severity::error;
  return has(base_name(path), ".so") || path.ends_with(".py") ? Severity::warning : Severity::note;
}

void check_gone(const Subject& subject, Report& report) {
  std::map<Severity, Strings> groups;
  for (const std::string& name : subject.distribution->gone) {
    if (!subject.machine.root.is_directory(subject.tree().location_of(name)))
      groups[weight_of_gone(subject.distribution->path_of(name), subject.catalogue)].push_back(name);
  }
  for (const auto& [severity, files] : groups) {
    const std::string others =
        files.size() == 1 ? "" : fmt::format(", like {}", counted(files.size() - 1, "other file"));
    report.add(severity, files[0], "RECORD lists it, and it is gone" + others, "install it again").about(files);
  }
}

}  // namespace

void check_record(const Subject& subject, Report& report) {
  for (const wheel::RecordFault& fault : subject.packing.record_faults)
    report.error(fault.member, "it " + fault.what,
                 "if the contents are right, mend RECORD with " + subject.command("edit"));
  check_gone(subject, report);
}

}  // namespace wheelfix::check
