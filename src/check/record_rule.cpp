// Whether a distribution has the files that its RECORD lists.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/python/names.hpp"

namespace wheelfix::check {
namespace {

bool is_loaded_on_import(const std::string& path, const Subject& subject, const resolve::OnImport& on_import) {
  const auto loads_it = [&](const gpu::Supplier& it) {
    return it.name == subject.distribution->name && matches_any(it.import_loads, base_name(path));
  };
  const bool is_top = python::is_package_file(path) && std::ranges::count(path, '/') == 1;
  return is_top || on_import.modules.contains(python::module_name_of(path)) ||
         on_import.libraries.contains(base_name(path)) ||
         std::ranges::any_of(subject.catalogue.all_suppliers(), loads_it);
}

Severity weight_of_gone(const std::string& path, const Subject& subject, const Lazy<resolve::OnImport>& on_import) {
  const bool is_code = has(base_name(path), ".so") || path.ends_with(".py");
  // Images are made slim by deleting headers, tests and the like, which harms nothing. Nor does losing the
  // `__init__.py` that several distributions share, as uninstalling one of them does.
  if (!is_code || (python::is_package_file(path) && subject.catalogue.is_shared_package(directory_of(path))))
    return Severity::note;
  if (python::is_test(path))
    return on_import.get().modules.contains(python::module_name_of(path)) ? Severity::error : Severity::note;
  // A library that is gone shows in the loads that need it. A module needs nothing to show it.
  return python::is_named_as_extension(path) || is_loaded_on_import(path, subject, on_import.get()) ? Severity::error
                                                                                                    : Severity::warning;
}

bool has_egg_info(const Subject& subject, const std::string& name) {
  return std::ranges::any_of(
      subject.machine.root.glob(subject.distribution->site, "*.egg-info"), [&](const std::string& it) {
        const std::string file = base_name(it);
        return wheel::normalise(file.substr(0, std::min(file.find('-'), file.rfind('.')))) == name;
      });
}

/// Some recipes for small images delete every dist-info.
void check_own_version(const Subject& subject, const resolve::OnImport& on_import, Report& report) {
  for (const std::string& asked : on_import.versions_asked) {
    const std::string name = wheel::normalise(asked);
    const wheel::Package* package = subject.installation.package(name);
    if ((package != nullptr && !package->dist_info.empty()) || has_egg_info(subject, name) || !report.first(name, ""))
      continue;
    report
        .error("", fmt::format("importing it asks for the version of `{}`, whose dist-info is gone", name),
               "install it again")
        .about({name});
  }
}

void check_gone(const Subject& subject, const Lazy<resolve::OnImport>& on_import, Report& report) {
  std::map<Severity, Strings> groups;
  for (const std::string& name : subject.distribution->gone) {
    if (!subject.machine.root.is_directory(subject.tree().location_of(name)))
      groups[weight_of_gone(subject.distribution->path_of(name), subject, on_import)].push_back(name);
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
    report.add(subject.refused_by_index(), fault.member, "it " + fault.what,
               "if the contents are right, mend RECORD with " + subject.command("edit"));
  if (!subject.is_installed()) return;
  const Lazy<resolve::OnImport> on_import(
      [&] { return subject.installation.modules().on_import(*subject.distribution); });
  check_gone(subject, on_import, report);
  if (subject.package().dist_info.empty()) check_own_version(subject, on_import.get(), report);
}

}  // namespace wheelfix::check
