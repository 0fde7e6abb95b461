#include "wheelfix/bundle/import_hooks.hpp"

#include "wheelfix/io/limits.hpp"
#include "wheelfix/python/writing.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

/// Every part of a pkgutil-style namespace ships the same `__init__.py`, and the last one installed wins. So does an
/// empty one, if its directory has nothing but other packages.
bool may_be_shared(const std::string& package, const std::string& source, const tree::Tree& wheel) {
  if (has(source, "extend_path") || has(source, "declare_namespace")) return true;
  bool has_subpackage = false;
  for (const tree::FilePtr& file : wheel.files()) {
    if (!file->name().starts_with(package) || file->is_directory() || file->name() == package + "__init__.py") continue;
    if (!has(file->name().substr(package.size()), "/")) return false;
    has_subpackage = has_subpackage || file->name().ends_with("/__init__.py");
  }
  return has_subpackage && python::after_preamble(source) == source.size();
}

std::string source_of(const tree::File& module) {
  limits::kMetadata.enforce(module.size());
  return text_of(module.content());
}

}  // namespace

Packages find_packages(const tree::Tree& wheel) {
  std::set<std::string> packages;
  std::set<std::string> compiled;
  for (const tree::FilePtr& file : wheel.files()) {
    if (!has(file->name(), "/__init__.") || !wheel::in_site_packages(wheel.location_of(file->name()))) continue;
    if (file->name().ends_with("/__init__.py")) packages.insert(directory_of(file->name()) + "/");
    if (matches("__init__*.so", base_name(file->name()))) compiled.insert(directory_of(file->name()) + "/");
  }
  Packages found;
  for (const std::string& package : packages) {
    if (!found.served.empty() && package.starts_with(found.served.back())) continue;
    if (compiled.contains(package)) {
      found.compiled.push_back(package);
    } else if (may_be_shared(package, source_of(*wheel.find(package + "__init__.py")), wheel)) {
      found.shared.push_back(package);
    } else {
      found.served.push_back(package);
    }
  }
  return found;
}

void install_module(const tree::Tree& wheel, const std::string& package, std::string_view name, const std::string& text,
                    plan::Revision& revision) {
  const std::string statement = fmt::format("from . import {}", name);
  revision.put_text(wheel, fmt::format("{}{}.py", package, name), text);
  const std::string source = source_of(*wheel.find(package + "__init__.py"));
  if (has(source, statement)) return;
  revision.put_text(wheel, package + "__init__.py", python::with_first_statement(source, statement));
  // Python may take compiled code without a look at its source.
  for (const tree::FilePtr& file : wheel.files()) {
    if (file->name().starts_with(package + "__pycache__/__init__.")) revision.dropped.push_back(file->name());
  }
}

std::string python_rows(const std::vector<Strings>& rows) {
  std::string text;
  for (const Strings& row : rows) {
    Strings literals;
    for (const std::string& it : row) literals.push_back(python::string_literal(it));
    text += fmt::format("    [{}],\n", join(literals, ", "));
  }
  return text;
}

}  // namespace wheelfix::bundle
