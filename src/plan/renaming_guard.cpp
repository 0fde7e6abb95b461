#include "wheelfix/plan/renaming_guard.hpp"

#include <set>

#include "wheelfix/io/error.hpp"

namespace wheelfix::plan {
namespace {

std::string init_function_for(const std::string& path) {
  const std::string name = base_name(path);
  const std::string stem = name.substr(0, name.find('.'));
  return "PyInit_" + (stem == "__init__" ? base_name(directory_of(path)) : stem);
}

/// The library that the import will name once the step is done, or nothing if it will name none.
std::string source_after(const Edits& step, const elf::Import& import) {
  if (import.file.empty() || contains(step.clear_symbol_version, import.name) ||
      matches_any(step.remove_needed, import.file))
    return "";
  for (const auto& [glob, replacement] : step.replace_needed) {
    if (matches(glob, import.file)) return replacement;
  }
  return import.file;
}

}  // namespace

void require_safe_renaming(const std::vector<tree::FilePtr>& files, const Edits& step) {
  if (step.rename_symbols.empty() || step.force) return;
  const auto is_renamed = [&](const std::string& symbol) {
    return step.rename_symbols.contains(symbol) && step.rename_symbols.at(symbol) != symbol;
  };
  std::set<std::string> inside;
  for (const tree::FilePtr& file : files)
    inside.insert({base_name(file->name()), file->facts()->linkage.soname.value_or("")});

  for (const tree::FilePtr& file : files) {
    if (!step.selects(file->name())) continue;
    const std::string init = init_function_for(file->name());
    if (is_renamed(init) && file->facts()->exports.provides(init)) {
      throw refused("after the edit, `{}` would lack `{}`, which Python seeks in it", file->name(), init)
          .with_hint("pass `--force` if this is meant");
    }
    for (const elf::Import& import : file->facts()->imports) {
      if (!is_renamed(import.name)) continue;
      const std::string source = source_after(step, import);
      if (source.empty() || inside.contains(source)) continue;
      throw refused("after the edit, `{}` would need `{}@{}` from `{}`, which is not known to have it", file->name(),
                    step.rename_symbols.at(import.name), import.version, source)
          .with_hint("pass `--force` if it has");
    }
  }
}

}  // namespace wheelfix::plan
