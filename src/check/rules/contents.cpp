// The rule on what the user requires a wheel to have, or forbids.
#include "check/rules.hpp"
#include "wheelfix/elf/exports.hpp"
#include "wheelfix/elf/names.hpp"

namespace wheelfix::check {
namespace {

bool matches_file(const std::string& glob, const tree::File& file) {
  return !file.is_directory() && (matches_member(glob, file.name()) || matches_path(glob, file.name()));
}

void check_forbidden_exports(const resolve::Library& library, const Strings& globs, Report& report) {
  if (globs.empty()) return;
  Strings symbols;
  for (const elf::Export& symbol : elf::list_exports(library.file->content()).exports) {
    if (matches_any(globs, symbol.name) ||
        (elf::is_cxx_symbol(symbol.name) && matches_any(globs, elf::demangled(symbol.name))))
      symbols.push_back(symbol.name);
  }
  if (symbols.empty()) return;
  report
      .error(library.name, "exports symbols that `--forbid-export` matches: " + format_list(symbols, 3),
             "hide them with `-fvisibility=hidden`, `-Wl,--exclude-libs,ALL` or a version script")
      .about_symbols(symbols);
}

}  // namespace

void check_contents_policy(const RuleContext& context, Report& report) {
  const Contents& contents = context.options.contents;
  const std::vector<tree::FilePtr>& files = context.tree().files();
  for (const std::string& glob : contents.required_files) {
    if (std::ranges::any_of(files, [&](const tree::FilePtr& file) { return matches_file(glob, *file); })) continue;
    report
        .error("", fmt::format("no file matches `--require-file {}`", glob),
               "add the file in the build, with `wheelfix bundle`, or with `wheelfix --add-file SOURCE DEST`")
        .about({glob});
  }
  for (const std::string& glob : contents.forbidden_files) {
    for (const tree::FilePtr& file : files) {
      if (!matches_file(glob, *file)) continue;
      report
          .error(file->name(), fmt::format("this file matches `--forbid-file {}`", glob),
                 "to remove it, run " + context.command("--remove-file " + shell_word(glob)))
          .about({glob});
    }
  }
  for (const resolve::LibraryPtr& library : context.distribution->libraries) {
    for (const std::string& needed : library->linkage().needed) {
      if (!matches_any(contents.forbidden_needed, needed) &&
          !matches_any(contents.forbidden_needed, gpu::unhashed(base_name(needed))))
        continue;
      report
          .error(library->name, fmt::format("depends on `{}`, which `--forbid-needed` matches", needed),
                 {"link the file without that library",
                  "if no symbol is used from it, run " + context.command("--remove-needed " + shell_word(needed))})
          .about({needed});
    }
    check_forbidden_exports(*library, contents.forbidden_exports, report);
  }
}

}  // namespace wheelfix::check
