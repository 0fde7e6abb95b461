#include "cli/flags.hpp"

#include <pwd.h>

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/plan/apply_edits.hpp"

namespace wheelfix::cli {
namespace {

constexpr const char* kUnsetHint = "is a variable unset? If this is meant, join the two with `=`";

/// The option that a word names, or null. Of several short ones in a word, only the last can take the next word.
const CLI::Option* option_named(const std::string& word, const CLI::App& command) {
  if (word.size() < 2 || word[0] != '-') return nullptr;
  if (word[1] == '-') return command.get_option_no_throw(word.substr(0, word.find('=')));
  const CLI::Option* option = nullptr;
  for (const char letter : word.substr(1)) {
    if (option != nullptr && option->get_expected_max() != 0) return nullptr;  // the rest of the word is its value
    option = command.get_option_no_throw(std::string{'-', letter});
    if (option == nullptr) break;
  }
  return option;
}

/// For a value that stands as a word of its own, and so may be the next argument.
void require_not_next_argument(const std::string& key, const std::string& value, const CLI::App& command) {
  if (option_named(value, command) != nullptr)
    throw usage_error("`--{}` needs a value, and `{}` is an option", key, value).with_hint(kUnsetHint);
  const bool accepts_wheels = contains(Strings{"from", "link", "with", "output"}, key);
  if (!accepts_wheels && value.ends_with(".whl") && is_file(value))
    throw usage_error("`--{}` needs a value, and `{}` is a wheel", key, value).with_hint(kUnsetHint);
}

}  // namespace

void require_nonempty(const std::string& key, const std::string& value) {
  if (value.empty() && !contains(Strings{"set-rpath", "allowed-rpath-prefixes", "ldpaths", "lib-sdir", "cache"}, key))
    throw usage_error("`--{}` needs a value that is not empty", key);
}

bool is_path(const std::string& key, const std::string& value) {
  if (key == "link") return value.ends_with(".whl");
  return contains(Strings{"from", "with", "cache", "catalogue", "wheel-dir", "output", "config", "baseline", "root",
                          "profile", "split-debug", "rename-dynamic-symbols"},
                  key);
}

std::string value_or_file(const std::string& value) {
  std::string text = value.starts_with('@') ? read_text(value.substr(1)) : value;
  while (text.ends_with('\n') || text.ends_with('\r')) text.pop_back();
  if (text.find('\0') != std::string::npos) throw usage_error("`{}` holds a NUL byte", value);
  return text;
}

std::map<std::string, std::string> read_symbol_map(const std::string& path) {
  std::map<std::string, std::string> names;
  for (const std::string& line : split_nonempty(read_text(path), "\r\n")) {
    const Strings pair = split_nonempty(line, " \t");
    if (pair.empty()) continue;
    if (pair.size() != 2 || line.find_first_of(std::string_view("@\0", 2)) != std::string::npos)
      throw usage_error("`{}` has the line `{}`, which is not two names without versions", path, line);
    if (!names.emplace(pair[0], pair[1]).second) throw usage_error("`{}` renames `{}` twice", path, pair[0]);
  }
  return names;
}

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::string first = path.substr(0, path.find('/'));
  std::string home = first == "~" ? environment("HOME") : "";
  if (const passwd* user = first == "~" ? nullptr : getpwnam(first.c_str() + 1)) home = user->pw_dir;
  if (home.empty())
    throw usage_error("cannot tell which home directory `{}` means", first)
        .with_hint("write `./" + path + "` for a name with `~`");
  return home + path.substr(first.size());
}

Strings normalise_values(const Strings& arguments, const CLI::App& command) {
  Strings normalised;
  auto next = arguments.begin();
  while (next != arguments.end() && *next != "--") {
    const std::string& word = *next++;
    const CLI::Option* option = option_named(word, command);
    if (option == nullptr) {
      normalised.push_back(word);
      continue;
    }
    const std::string key = option->get_lnames().at(0);
    const std::size_t equals = word.find('=');
    int remaining = option->get_expected_max() == 0 ? 0 : option->get_type_size_max();
    const auto checked = [&](const std::string& value) {
      require_nonempty(key, value);
      return is_path(key, value) ? expand_home(value) : value;
    };
    if (equals == std::string::npos) {
      normalised.push_back(word);
    } else if (const std::string value = checked(word.substr(equals + 1)); value.empty()) {
      extend(normalised, {word.substr(0, equals), ""});
      --remaining;
    } else {
      normalised.push_back(word.substr(0, equals + 1) + value);
      --remaining;
    }
    for (; remaining > 0 && next != arguments.end(); --remaining, ++next) {
      require_not_next_argument(key, *next, command);
      normalised.push_back(checked(*next));
    }
  }
  normalised.insert(normalised.end(), next, arguments.end());
  return normalised;
}

namespace {

/// Adds flags under one heading of the help.
class Group {
 public:
  Group(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  CLI::Option* flag(const std::string& name, auto& into, const std::string& help) {
    return app_.add_flag(name, into, help)->group(heading_);
  }

  /// Given twice, the last counts.
  CLI::Option* value(const std::string& name, const std::string& kind, auto& into, const std::string& help) {
    return app_.add_option(name, into, help)
        ->option_text(kind)
        ->group(heading_)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  CLI::Option* text(const std::string& name, const std::string& kind, std::function<void(const std::string&)> store,
                    const std::string& help) {
    return list(
               name, kind, [store = std::move(store)](const Strings& values) { store(values.back()); }, help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  /// Repeatable. The values are taken as they are: CLI11 would read `[a,b]` as a list, and a glob may look like one.
  CLI::Option* list(const std::string& name, const std::string& kind, std::function<void(const Strings&)> store,
                    const std::string& help) {
    const auto callback = [store = std::move(store)](const Strings& values) { return store(values), true; };
    return app_.add_option(name, callback, help)
        ->option_text(kind)
        ->group(heading_)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }

  CLI::Option* list(const std::string& name, const std::string& kind, Strings& into, const std::string& help) {
    return list(name, kind, [&into](const Strings& values) { into = values; }, help);
  }

  /// For patchelf's values.
  void edit(const std::string& name, const std::string& kind, Strings& into, const std::string& help) {
    list(
        name, kind,
        [&into, name](const Strings& values) {
          std::ranges::transform(values, std::back_inserter(into), value_or_file);
          if (contains(into, "")) throw usage_error("`{}` needs a value that is not empty", name);
        },
        help);
  }

  void edit(const std::string& name, const std::string& kind, std::optional<std::string>& into,
            const std::string& help) {
    text(name, kind, [&into](const std::string& value) { into = value_or_file(value); }, help);
  }

 private:
  CLI::App& app_;
  std::string heading_;
};

void add_output_flags(CLI::App& app, Options& options, const std::string& directory_help) {
  Group group(app, "Output");
  group.value("-w,--wheel-dir", "DIR", options.wheel_dir, directory_help);
  const auto level = [&options](const std::string& value) { options.level = std::stoi(value); };
  group.text("-z,--zip-compression-level", "0-12", level, "Compress every member afresh at this level")
      ->check(CLI::Range(0, 12))
      ->envname(app.get_name() == "bundle" ? "AUDITWHEEL_ZIP_COMPRESSION_LEVEL" : "");
  group.flag("--trust-record", options.trust_record, "Keep RECORD's hashes of unchanged members without checking them");
  group.value("--cache", "DIR", options.cache, "Keep compressed libraries and device code here for later runs");
  group.value("--cache-size", "SIZE", options.cache_size, "The most that the cache may hold (default: 10GiB)");
}

void add_print_flags(CLI::App& app, Options& options) {
  for (const std::string what : {"interpreter", "os-abi", "soname", "execstack", "rpath", "needed"}) {
    app.add_flag_callback(
           "--print-" + what, [&options, what] { options.prints.push_back(what); }, "Print it, as patchelf does")
        ->group("Printing");
  }
}

void add_ldpaths(Group& group, Options& options) {
  group.text(
      "--ldpaths", "DIRS", [&options](const std::string& value) { options.ldpaths = value; },
      "Search these instead of LD_LIBRARY_PATH and the system");
}

void add_root_flag(Group& group, Options& options) {
  group.value("--root", "DIR", options.root, "Take this unpacked image as the machine, and paths as its own");
}

void add_isa_flag(Group& group, Options& options) {
  group.flag("--disable-isa-ext-check", options.bundle.disable_isa_check, "Allow code for x86-64-v2 and up");
}

void add_ignore_flag(Group& group, Options& options) {
  group.list("--ignore", "RULE[:GLOB]", options.bundle.ignore, "Drop a rule's findings, or those on some files");
}

void add_preloaded_flag(Group& group, Options& options) {
  group.list("--preloaded", "GLOB", options.bundle.preloaded, "A library of the installation that Python loads first");
}

/// What else there is where the wheel is installed.
void add_external_library_flags(Group& group, Options& options) {
  group.list("--with", "WHEEL|DIR", options.with,
             "What is installed alongside: a wheel, a directory of them, or an environment");
  add_preloaded_flag(group, options);
  group.list("--exclude", "GLOB", options.bundle.exclude, "A library that users will have");
}

/// The edits that save room.
void add_size_flags(Group& group, plan::Edits& edits) {
  group.flag("--strip", edits.strip, "Remove symbol tables and debug information");
  group.value("--split-debug", "DIR", edits.split_debug, "Strip, and keep what is removed here");
  group.list(
      "--keep-arch", "LIST", [&edits](const Strings& values) { edits.keep_arch = gpu::parse_arch_list(values); },
      "Keep only the device code for these GPUs");
  group.flag("--recompress", edits.recompress, "Compress CUDA code with zstd");
  group
      .text(
          "--zstd-level", "1-22", [&edits](const std::string& value) { edits.zstd_level = std::stoi(value); },
          "The level for `--recompress` (default: 19)")
      ->check(CLI::Range(1, 22));
  group.value("--driver", "VERSION", edits.driver,
              "The oldest NVIDIA driver that must work, or `none` if there will be no GPU");
  group.list("--remove-file", "GLOB", edits.remove_files, "Remove members");
  group.list("--stub", "GLOB", edits.stub, "Replace a library by one that loads, and aborts if it is called");
  group.text(
      "--local-version", "LABEL",
      [&edits](const std::string& value) { edits.local_version = plan::parse_local_label(value); },
      "Put +LABEL behind the wheel's version");
}

void add_override_flags(Group& group, plan::Edits& edits) {
  group.flag("--force", edits.force, "Make these edits even if they break something");
  group.flag("--missing-ok", edits.missing_ok, "Only warn if a name matches nothing");
  group.flag("--modify-vendor", edits.modify_vendor, "Edit vendor libraries too");
}

}  // namespace

void add_edit_flags(CLI::App& app, plan::Edits& edits) {
  Group group(app, "Edits");
  group.edit("--remove-needed", "LIB", edits.remove_needed, "Remove a dependency, unless a symbol comes from it");
  group.edit("--add-needed", "LIB", edits.add_needed, "Add a dependency");
  group
      .list(
          "--replace-needed", "OLD NEW",
          [&edits](const Strings& values) {
            if (values.size() % 2 != 0 || contains(values, "")) throw usage_error("`--replace-needed` takes two names");
            for (std::size_t i = 0; i < values.size(); i += 2)
              edits.replace_needed.emplace_back(value_or_file(values[i]), value_or_file(values[i + 1]));
          },
          "Replace a dependency")
      ->type_size(2);
  group.edit("--set-soname", "NAME", edits.soname, "Set DT_SONAME");
  group.edit("--set-rpath", "PATH", edits.set_rpath, "Set the search path");
  group.edit("--add-rpath", "PATH", edits.add_rpath, "Append to the search path");
  group.flag("--remove-rpath", edits.remove_rpath, "Remove the search path");
  group.flag("--shrink-rpath", edits.shrink_rpath, "Drop absolute entries that hold no needed library");
  group.text(
      "--allowed-rpath-prefixes", "LIST",
      [&edits](const std::string& value) { edits.allowed_rpath_prefixes = value_or_file(value); },
      "When shrinking, also drop entries outside these");
  group.flag("--force-rpath", edits.force_rpath, "Use DT_RPATH rather than DT_RUNPATH");
  group.flag("--no-default-lib", edits.no_default_lib, "Forbid a search of the system's directories");
  group.edit("--set-interpreter,--interpreter", "PATH", edits.interpreter, "Set a program's loader");
  group.flag("--set-execstack", edits.set_execstack, "Ask for an executable stack");
  group.flag("--clear-execstack", edits.clear_execstack, "Do not ask for an executable stack");
  group.edit("--clear-symbol-version", "SYMBOL", edits.clear_symbol_version, "Take a symbol's version away");
  group.text(
      "--rename-dynamic-symbols", "FILE",
      [&edits](const std::string& path) { edits.rename_symbols = read_symbol_map(path); },
      "Rename symbols, by lines of `old new`");
  group.text(
      "--set-os-abi", "ABI",
      [&edits](const std::string& name) { edits.os_abi = elf::parse_os_abi(value_or_file(name)); },
      "Set the header's OS ABI");
  group.flag("--add-debug-tag", edits.add_debug_tag, "Add DT_DEBUG");
  app.add_flag("--no-sort,--no-clobber-old-sections", "Accepted for patchelf's sake")->group("Edits");
  group.value("--page-size", "BYTES", edits.page_size, "The least alignment of a new segment");
  add_size_flags(group, edits);
  group.list("--add-requires", "REQUIREMENT", edits.add_requires, "Add a Requires-Dist line");
  group.list("--remove-requires", "GLOB", edits.remove_requires, "Remove Requires-Dist lines by name");
  group.list("--only", "GLOB", edits.only, "Edit only these members");
  add_override_flags(group, edits);
}

void add_shared_flags(CLI::App& app, Options& options, const Strings& formats) {
  Group group(app, "General");
  group.value("-j,--jobs", "N", options.jobs, "Threads to use (default: one for each core)")
      ->check(CLI::Range(0, 1024));
  group.flag("-q,--quiet", options.quiet, "Print only results and errors");
  app.add_flag_function(
         "-v,--verbose,--debug", [&options](std::int64_t count) { options.verbosity = count; },
         "Print each change and the time by phase; twice, each search too")
      ->group("General");
  group.flag("--dry-run", options.dry_run, "Say what would be done, and write nothing");
  group.value("--format", join(formats, "|"), options.format, "How to print results")->check(CLI::IsMember(formats));
  group.value("--config", "FILE", options.config, "Read options from here instead of pyproject.toml");
  group.list("--catalogue", "FILE", options.catalogues, "Add to or override the built-in catalogue");
}

void add_edit_command_flags(CLI::App& app, Options& options) {
  add_edit_flags(app, options.edits);
  add_print_flags(app, options);
  add_output_flags(app, options, "Write copies here, and leave the inputs alone");
  Group(app, "Output").value("--output", "FILE", options.output, "Write the one input's result here");
}

void add_bundle_command_flags(CLI::App& app, Options& options) {
  bundle::Options& bundle = options.bundle;
  Group libraries(app, "Libraries");
  libraries.list("--from", "DIR|WHEEL", bundle.from, "Look for libraries here first");
  libraries.list("--link", "nvidia|NAME|WHEEL", bundle.link, "Depend on other wheels instead of bundling");
  libraries.list("--pin", "NAME", bundle.pin, "Require only the minor release that was built against");
  libraries.value("--cuda", "N", bundle.cuda, "The CUDA major version, if the libraries leave it open");
  libraries.list("--include", "LIB", bundle.include, "Bundle a library that nothing lists, or a system one");
  libraries.list("--exclude", "GLOB", bundle.exclude, "Leave a library out");
  libraries.list("--keep-name", "GLOB", bundle.keep_name, "Do not put a hash in this library's name");
  libraries.value("--lib-dir", "PATH", bundle.lib_dir, "Where libraries go (default: <name>.libs)");
  libraries.value("-L,--lib-sdir", "SUFFIX", bundle.lib_suffix, "Put libraries in <name>SUFFIX");
  libraries.flag("--preload", bundle.preload, "Also load the libraries when the package is imported");
  add_ldpaths(libraries, options);
  libraries
      .text(
          "--patcher", "NAME", [&bundle](const std::string& value) { bundle.may_patch = value != "none"; },
          "`none` forbids editing; others are ignored")
      ->envname("AUDITWHEEL_PATCHER");

  Group tags(app, "Tags");
  tags.value("--plat", "TAG", bundle.plat, "A tag that the wheel must earn")->envname("AUDITWHEEL_PLAT");
  tags.flag("--only-plat", bundle.only_plat, "Add no better tag than that");
  tags.flag("--no-update-tags", bundle.no_update_tags, "Leave the tags as they are");
  add_isa_flag(tags, options);
  tags.flag("--allow-pure-python-wheel", options.allow_pure, "Copy a wheel that has no ELF files");

  Group checks(app, "Judging");
  add_preloaded_flag(checks, options);
  add_ignore_flag(checks, options);

  add_output_flags(app, options, "Where wheels go (default: wheelhouse)");
  add_edit_flags(app, options.edits);
}

void add_check_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Judging");
  add_external_library_flags(group, options);
  add_isa_flag(group, options);
  group.flag("--together", options.together, "Judge the wheels, or directories of them, as one installation");
  group.value("--plat", "TAG", options.bundle.plat, "A tag that must be true too");
  group.list("--gpu-arch", "LIST", options.gpu_archs, "GPUs that there must be code for");
  group.value("--driver", "VERSION", options.driver, "The oldest NVIDIA driver that must work");
  group.value("--baseline", "FILE", options.baseline, "An earlier JSON report, whose findings do not count");
  group.value("--max-size", "SIZE", options.max_size, "The size budget, such as 300MiB");
  add_ignore_flag(group, options);
  group.flag("--strict", options.strict, "Fail on warnings too");
}

void add_doctor_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Judging");
  add_root_flag(group, options);
  group.text(
      "--ldpaths", "DIRS", [&options](const std::string& value) { options.ldpaths = value; },
      "With `--root`, the image's LD_LIBRARY_PATH");
  group.list("--package", "GLOB", options.packages, "Judge only these distributions");
  group.list("--gpu-arch", "LIST", options.gpu_archs, "GPUs that there must be code for");
  group.value("--driver", "VERSION", options.driver, "Judge this NVIDIA driver, and not the machine's");
  add_preloaded_flag(group, options);
  group.list("--exclude", "GLOB", options.bundle.exclude, "A library that will be there when it runs");
  add_ignore_flag(group, options);
  group.flag("--strict", options.strict, "Fail on warnings too");
}

void add_record_command_flags(CLI::App& app, Options& options) {
  Group(app, "Output").value("--profile", "FILE", options.profile, "Add to this file (default: wheelfix-profile.json)");
}

void add_slim_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Slimming");
  group.value("--profile", "FILE", options.profile, "Stub the large libraries that these runs never called");
  group.list(
      "--drop", "KIND",
      [&options](const Strings& values) {
        for (const std::string& name : split_nonempty(join(values, ","), ", "))
          options.drop.insert(slim::kind_named(name));
      },
      "Remove headers, static, tests or bytecode");
  group.list("--keep", "GLOB", options.edits.keep, "Leave these files as they are");
  add_root_flag(group, options);
  Group edits(app, "Edits");
  add_size_flags(edits, options.edits);
  add_override_flags(edits, options.edits);
  add_output_flags(app, options, "Write a wheel's copy here, and leave the wheel alone");
}

void add_variants_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Variants");
  group.list("--gpu-arch", "LIST", options.gpu_archs,
             "The GPUs to make them for (default: all that have machine code)");
  group.flag("--modify-vendor", options.edits.modify_vendor, "Prune vendor libraries too");
  add_output_flags(app, options, "Where wheels go (default: wheelhouse)");
}

void add_show_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Judging");
  add_external_library_flags(group, options);
  add_isa_flag(group, options);
  add_ldpaths(group, options);
  add_root_flag(group, options);
  group.flag("--json", options.auditwheel_json, "Print auditwheel's JSON");
  group.flag("--allow-pure-python-wheel", options.allow_pure, "Accept a wheel that has no ELF files");
}

void add_diff_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Judging");
  group.value("--max-growth", "SIZE|N%", options.max_growth, "Fail if the wheel grew by more");
  group.flag("--fail-on-loss", options.fail_on_loss, "Fail if NEW serves less than OLD");
  group.list("--allow-loss", "KIND[:GLOB]", options.allow_loss, "A loss that is meant, such as python:3.9");
}

void add_tree_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Judging");
  add_external_library_flags(group, options);
  add_ldpaths(group, options);
  add_root_flag(group, options);
  group.value("--why", "GLOB", options.why, "Show only what refers to this library or file");
  group.flag("--dot", options.dot, "Print a Graphviz graph");
}

void add_lddtree_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Judging");
  add_ldpaths(group, options);
}

}  // namespace wheelfix::cli
