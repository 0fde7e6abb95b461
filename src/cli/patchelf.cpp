#include "cli/patchelf.hpp"

#include <iostream>
#include <set>

#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "wheelfix/elf/edit.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/strip.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/write/write.hpp"

namespace wheelfix::cli {
namespace {

constexpr std::string_view kVersion = "0.19.3";

/// Returns each option with its number of values.
const std::map<std::string, std::size_t>& known_options() {
  static const std::map<std::string, std::size_t> kOptions = [] {
    std::map<std::string, std::size_t> options{{"--replace-needed", 2}};
    for (const char* name : {"--set-interpreter", "--interpreter", "--set-os-abi", "--set-soname", "--set-rpath",
                             "--add-rpath", "--allowed-rpath-prefixes", "--add-needed", "--remove-needed",
                             "--clear-symbol-version", "--rename-dynamic-symbols", "--output", "--page-size"})
      options[name] = 1;
    for (const char* name : {"--print-interpreter",
                             "--print-os-abi",
                             "--print-soname",
                             "--print-execstack",
                             "--print-rpath",
                             "--print-needed",
                             "--remove-rpath",
                             "--shrink-rpath",
                             "--force-rpath",
                             "--no-default-lib",
                             "--set-execstack",
                             "--clear-execstack",
                             "--add-debug-tag",
                             "--no-sort",
                             "--no-clobber-old-sections",
                             "--build-resolution-cache",
                             "--debug",
                             "--help",
                             "-h",
                             "--version"})
      options[name] = 0;
    return options;
  }();
  return kOptions;
}

/// A parsed patchelf command line. As in patchelf, any argument that is not a known option is a file name.
class PatchelfArguments {
 public:
  explicit PatchelfArguments(const Strings& arguments) {
    for (auto next = arguments.begin(); next != arguments.end();) {
      const std::string& word = *next++;
      const auto option = known_options().find(word);
      if (option == known_options().end()) {
        files.push_back(word);
        continue;
      }
      Strings& values = values_[word == "--interpreter" ? "--set-interpreter" : word];
      for (std::size_t i = 0; i < option->second; ++i) {
        if (next == arguments.end()) throw usage_error("missing argument to {}", word);
        values.push_back(value_or_file(*next++));
      }
    }
  }

  [[nodiscard]] bool has(const std::string& option) const { return values_.contains(option); }
  [[nodiscard]] bool has_any(const Strings& options) const {
    return std::ranges::any_of(options, [this](const std::string& option) { return has(option); });
  }
  [[nodiscard]] Strings all(const std::string& option) const { return has(option) ? values_.at(option) : Strings{}; }
  [[nodiscard]] std::string last(const std::string& option) const {
    return has(option) ? values_.at(option).back() : "";
  }

  Strings files;

 private:
  std::map<std::string, Strings> values_;
};

/// Returns the RPATH after `--shrink-rpath`. Unlike wheelfix's own flag, this considers only direct dependencies.
std::string shrunk_rpath(const PatchelfArguments& args, const tree::Tree& bare) {
  resolve::SystemLibraries system_libraries{System{}};
  const plan::ShrinkOptions shrinking{args.last("--allowed-rpath-prefixes"), false};
  return join(plan::shrunk_path(bare.files().front(), shrinking, resolve::Installation(bare), gpu::Catalogue(),
                                system_libraries),
              ":");
}

/// Applies at most one RPATH edit. The order of precedence is shrink, remove, add, set.
void change_path(const PatchelfArguments& args, const tree::Tree& bare, elf::Linkage& linkage) {
  if (!args.has_any({"--shrink-rpath", "--remove-rpath", "--set-rpath", "--add-rpath"})) return;
  const std::string old = linkage.search_path();
  const bool had_path = linkage.rpath || linkage.runpath;
  linkage.rpath.reset();
  linkage.runpath.reset();
  std::string path = args.last("--set-rpath");
  if (args.has("--shrink-rpath")) {
    path = shrunk_rpath(args, bare);
  } else if (args.has("--remove-rpath")) {
    return;
  } else if (args.has("--add-rpath")) {
    path = old + (old.empty() ? "" : ":") + args.last("--add-rpath");
  }
  if (had_path || !path.empty()) (args.has("--force-rpath") ? linkage.rpath : linkage.runpath) = path;
}

void change_needed(const PatchelfArguments& args, elf::Changes& changes) {
  Strings& needed = changes.linkage.needed;
  std::erase_if(needed, [&](const std::string& name) { return contains(args.all("--remove-needed"), name); });
  const Strings pairs = args.all("--replace-needed");
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    if (contains(needed, pairs[i])) changes.renamed[pairs[i]] = pairs[i + 1];
  }
  for (std::string& name : needed) {
    if (changes.renamed.contains(name)) name = changes.renamed.at(name);
  }
  const Strings added = args.all("--add-needed");
  const std::set<std::string> sorted(added.begin(), added.end());
  needed.insert(needed.begin(), sorted.begin(), sorted.end());
  if (contains(needed, "") && (sorted.contains("") || contains(pairs, "")))
    throw usage_error("a needed library's name cannot be empty");
}

elf::Changes changes_for(const PatchelfArguments& args, const tree::Tree& bare) {
  const tree::File& file = *bare.files().front();
  const elf::ElfInfo& elf_info = *file.elf_info();
  elf::Changes changes{elf_info.linkage};
  elf::Linkage& linkage = changes.linkage;
  if (args.has("--set-os-abi")) changes.os_abi = elf::parse_os_abi(args.last("--set-os-abi"));
  if (elf::is_debug_file(file.content(), elf_info)) return changes;
  const bool is_non_pie_executable = elf::read_image(*file.content().open()).header.type == ET_EXEC;
  if (args.has("--set-soname") && !is_non_pie_executable) linkage.soname = args.last("--set-soname");
  if (!args.last("--set-interpreter").empty()) linkage.interpreter = args.last("--set-interpreter");
  if (!args.has("--print-execstack") && args.has_any({"--clear-execstack", "--set-execstack"}))
    linkage.stack = args.has("--clear-execstack") ? elf::Stack::plain : elf::Stack::executable;
  change_path(args, bare, linkage);
  change_needed(args, changes);
  changes.unversioned = args.all("--clear-symbol-version");
  linkage.no_default_lib = linkage.no_default_lib || args.has("--no-default-lib");
  changes.add_debug_tag = args.has("--add-debug-tag");
  if (args.has("--rename-dynamic-symbols"))
    changes.renamed_symbols = read_symbol_map(args.last("--rename-dynamic-symbols"));
  changes.page_size = std::bit_ceil(std::min(parse_number(args.last("--page-size")).value_or(0), kGiB));
  return changes;
}

void edit(const PatchelfArguments& args, const std::string& path, Console& console) {
  Transaction transaction;
  transaction.lock(write::lock_path_for(path), [] {});
  const tree::Tree bare = tree::read_bare_file(OpenFile::open(path));
  const tree::FilePtr& file = bare.files().front();
  const elf::ElfInfo& elf_info = *file->elf_info();
  const bool is_debug_file = elf::is_debug_file(file->content(), elf_info);
  // A static PIE has a dynamic section without an RPATH, so removing its RPATH succeeds and does nothing.
  const bool drops_path_without_table =
      args.has_any({"--remove-rpath", "--shrink-rpath"}) && elf::read_image(*file->content().open()).dynamic.empty();
  if (!elf_info.dynamic && !is_debug_file &&
      (drops_path_without_table || args.has_any({"--print-rpath", "--print-needed", "--set-rpath", "--add-rpath",
                                                 "--remove-needed", "--replace-needed", "--clear-symbol-version"}))) {
    throw refusal_error("cannot find section '.dynamic'. The input file is most likely statically linked");
  }
  if (args.has("--print-interpreter") && !elf_info.linkage.interpreter)
    throw refusal_error("cannot find section '.interp'");
  for (const std::string what : {"interpreter", "os-abi", "soname", "execstack", "rpath", "needed"}) {
    if (!args.has("--print-" + what) || (is_debug_file && what == "rpath")) continue;
    for (const std::string& line : printed_value(what, elf_info)) console.print(line);
  }
  const elf::Edited edited = elf::edit(file->content(), file->elf_info(), changes_for(args, bare));
  if (edited.content.is(file->content()) && !args.has("--output")) return;
  const std::string output = args.has("--output") ? args.last("--output") : path;
  Workers workers(1);
  write::write_bare_file(*file->with_body({edited.content, edited.elf_info}), output, workers, transaction);
  transaction.commit();
}

void print_usage() {
  std::cerr << "syntax: patchelf [OPTION...] FILENAME...\nThis is wheelfix, standing in for patchelf " << kVersion
            << ". Its options:\n";
  for (const auto& [name, count] : known_options()) std::cerr << "  " << name << (count == 0 ? "\n" : " ...\n");
}

void run(const PatchelfArguments& args) {
  Console console;
  if (args.has("--version")) {
    console.print(fmt::format("patchelf {}", kVersion));
    return;
  }
  if (args.has("--build-resolution-cache")) throw usage_error("--build-resolution-cache is not supported");
  if (args.has("--page-size") && parse_number(args.last("--page-size")).value_or(0) == 0)
    throw usage_error("invalid argument to --page-size");
  if (args.files.empty()) throw usage_error("missing filename");
  if (args.has("--output") && args.files.size() > 1)
    throw usage_error("--output option only allowed with single input file");
  if (args.has("--set-rpath") && args.has("--add-rpath"))
    throw usage_error("--set-rpath option not allowed with --add-rpath");
  for (const std::string& path : args.files) with_context(path, [&] { edit(args, path, console); });
  Console::flush();
}

}  // namespace

int run_as_patchelf(const Strings& arguments) {
  try {
    const PatchelfArguments args(arguments);
    if (arguments.empty() || args.has_any({"--help", "-h"})) {
      print_usage();
      return arguments.empty() ? 1 : 0;
    }
    run(args);
    return 0;
  } catch (const std::exception& error) {
    const auto* const ours = dynamic_cast<const Error*>(&error);
    std::cerr << "patchelf: " << escape_ci_commands(printable(ours != nullptr ? ours->full_text() : error.what()))
              << "\n";
    return 1;
  }
}

Strings printed_value(const std::string& what, const elf::ElfInfo& elf_info) {
  const elf::Linkage& linkage = elf_info.linkage;
  if (what == "needed") return linkage.needed;
  if (what == "rpath") return {linkage.search_path()};
  if (what == "os-abi") return {elf::name_of_os_abi(elf_info.os_abi)};
  if (what == "execstack")
    return {fmt::format("execstack: {}", std::string_view("?-X").at(static_cast<std::size_t>(linkage.stack)))};
  const std::optional<std::string>& value = what == "soname" ? linkage.soname : linkage.interpreter;
  return value && !value->empty() ? Strings{*value} : Strings{};
}

}  // namespace wheelfix::cli
