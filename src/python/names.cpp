#include "wheelfix/python/names.hpp"

namespace wheelfix::python {

namespace {

/// Python 3.15 introduced the export hook, `abi3t`, and stable ABI suffixes that include a platform triplet.
bool is_3_15_or_later(const std::string& python) {
  const std::string digits = python.substr(0, python.find_last_of("0123456789") + 1);
  return digits.starts_with("cp3") && parse_number(digits.substr(3)) >= 15;
}

}  // namespace

bool calls_export_hook(const std::string& python) { return is_3_15_or_later(python); }

bool ExtensionName::is_importable_by(const std::string& python) const {
  if (abi.empty()) return true;
  if (is_version_specific()) return abi == python || abi == python + "m";
  if (abi == "abi3t") return is_3_15_or_later(python);
  return abi == "abi3" && !python.ends_with('t') && (triplet.empty() || is_3_15_or_later(python));
}

std::optional<ExtensionName> ExtensionName::parse(const std::string& path) {
  if (!path.ends_with(".so")) return std::nullopt;
  const Strings parts = split(base_name(path), ".");
  if (parts.size() == 2) return ExtensionName{parts[0]};
  const Strings fields = split(parts[1], "-");
  if (parts.size() != 3 || fields.empty()) return std::nullopt;
  if (fields[0].starts_with("abi3"))
    return ExtensionName{parts[0], fields[0], join({fields.begin() + 1, fields.end()}, "-")};
  if (fields.size() < 2 || fields[0] != "cpython") return std::nullopt;
  return ExtensionName{parts[0], "cp" + fields[1], join({fields.begin() + 2, fields.end()}, "-")};
}

bool is_named_as_extension(const std::string& path) {
  const std::optional<ExtensionName> name = ExtensionName::parse(path);
  return name && (!name->abi.empty() || name->stem == "lib" || !name->stem.starts_with("lib"));
}

std::string init_name_of(const std::string& path) {
  const std::string name = base_name(path);
  return is_package_file(path) ? base_name(directory_of(path)) : name.substr(0, name.find('.'));
}

bool is_package_file(const std::string& path) { return base_name(path).starts_with("__init__."); }

std::string module_name_of(const std::string& path) {
  const std::string name = base_name(path);
  const std::string stem = name.substr(0, name.find('.'));
  const bool is_module = name == stem + ".py" || name == stem + ".pyc" || ExtensionName::parse(name);
  const std::string directory = directory_of(path);
  if (!is_module || stem.empty() || has(directory, ".") || path.starts_with('/')) return "";
  std::string package = replace_all(directory, "/", ".");
  if (stem == "__init__") return package;
  return package.empty() ? stem : package + "." + stem;
}

std::string parent_of(const std::string& module) {
  const std::size_t dot = module.rfind('.');
  return dot == std::string::npos ? "" : module.substr(0, dot);
}

std::string absolute_name(const std::string& module, const std::string& path) {
  const std::size_t dots = std::min(module.find_first_not_of('.'), module.size());
  if (dots == 0) return module;
  std::string package = replace_all(directory_of(path), "/", ".");
  for (std::size_t i = 1; i < dots; ++i) package = parent_of(package);
  return package.empty() || dots == module.size() ? package : package + "." + module.substr(dots);
}

bool is_bytecode(const std::string& path) {
  return path.ends_with(".pyc") && base_name(directory_of(path)) == "__pycache__";
}

bool is_test(const std::string& path) { return has("/" + path, "/test/") || has("/" + path, "/tests/"); }

}  // namespace wheelfix::python
