#include "cli/flags.hpp"

#include <pwd.h>

#include <array>

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/plan/identity.hpp"
#include "wheelfix/plan/members.hpp"
#include "wheelfix/plan/metadata_edits.hpp"
#include "wheelfix/plan/tags.hpp"

namespace wheelfix::cli {
namespace {

/// Returns the option that `word` names, or null. For combined short options such as `-vj`, returns the last, which is
/// the only one that can use the next argument as its value.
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

/// Throws if `value` looks like an unrelated argument, which suggests that the real value was omitted.
void require_not_next_argument(const std::string& key, const std::string& value, const CLI::App& command) {
  const auto explained = [&](const Error& error) {
    return error.with_note("an unset shell variable can cause this")
        .with_hint({fmt::format("add the missing value after `--{}`", key),
                    fmt::format("if the next argument really is the value, write `--{}=VALUE`", key)});
  };
  if (option_named(value, command) != nullptr)
    throw explained(usage_error("`--{}` requires a value, but the next argument is the option `{}`", key, value));
  const bool accepts_wheels = contains(Strings{"from", "link", "with", "output", "merge"}, key);
  if (!accepts_wheels && value.ends_with(".whl") && is_file(value))
    throw explained(usage_error("`--{}` requires a value, but the next argument is the wheel `{}`", key, value));
}

}  // namespace

void require_nonempty(const std::string& key, const std::string& value) {
  if (value.empty() && !contains(Strings{"set-rpath", "allowed-rpath-prefixes", "ldpaths", "lib-sdir", "cache"}, key))
    throw usage_error("`--{}` requires a non-empty value", key);
}

bool is_path(const std::string& key, const std::string& value) {
  if (key == "link") return value.ends_with(".whl");
  return contains(Strings{"from", "with", "cache", "catalogue", "wheel-dir", "output", "config", "baseline", "root",
                          "profile", "split-debug", "rename-dynamic-symbols", "merge"},
                  key);
}

std::string value_or_file(const std::string& value) {
  std::string text = value.starts_with('@') ? read_text(value.substr(1)) : value;
  while (text.ends_with('\n') || text.ends_with('\r')) text.pop_back();
  if (text.find('\0') != std::string::npos)
    throw usage_error("invalid value `{}`: the file contains a NUL byte", value)
        .with_hint("pass a plain text file after `@`");
  return text;
}

std::map<std::string, std::string> read_symbol_map(const std::string& path) {
  std::map<std::string, std::string> names;
  for (const std::string& line : split_nonempty(read_text(path), "\r\n")) {
    const Strings pair = split_nonempty(line, " \t");
    if (pair.empty()) continue;
    if (pair.size() != 2 || line.find_first_of(std::string_view("@\0", 2)) != std::string::npos)
      throw usage_error("invalid line `{}` in the symbol map `{}`", line, path)
          .with_hint("write each line as `OLD NEW`, without `@VERSION` suffixes");
    if (!names.emplace(pair[0], pair[1]).second)
      throw usage_error("the symbol map `{}` renames `{}` more than once", path, pair[0]);
  }
  return names;
}

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::string first = path.substr(0, path.find('/'));
  std::string home = first == "~" ? environment("HOME") : "";
  if (const passwd* user = first == "~" ? nullptr : getpwnam(first.c_str() + 1)) home = user->pw_dir;
  if (home.empty())
    throw usage_error("cannot expand `{}`: home directory not found", first)
        .with_hint({"write the full path", fmt::format("if the file name starts with `~`, write `./{}`", path)});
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

/// Adds flags under one heading of `--help`.
class Group {
 public:
  Group(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  CLI::Option* flag(const std::string& name, auto& into, const std::string& help) {
    return app_.add_flag(name, into, help)->group(heading_);
  }

  /// Adds an option with one value. If the option is repeated, the last value is used.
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

  /// Adds a repeatable option. Values are stored verbatim, because CLI11 would parse a glob such as `[a,b]` as a list.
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

  /// Adds a repeatable option with two values. `kind` names them, as in "OLD NEW".
  void pairs(const std::string& name, const std::string& kind,
             std::function<void(const std::string&, const std::string&)> store, const std::string& help) {
    const auto store_all = [name, kind, store = std::move(store)](const Strings& values) {
      if (values.size() % 2 != 0 || contains(values, ""))
        throw usage_error("`{}` requires two values: {}", name, replace_all(kind, " ", " and "));
      for (std::size_t i = 0; i < values.size(); i += 2) store(values[i], values[i + 1]);
    };
    list(name, kind, store_all, help)->type_size(2);
  }

  /// Adds one of patchelf's options, whose value may be `@FILE`.
  void edit(const std::string& name, const std::string& kind, Strings& into, const std::string& help) {
    list(
        name, kind,
        [&into, name](const Strings& values) {
          std::ranges::transform(values, std::back_inserter(into), value_or_file);
          if (contains(into, "")) throw usage_error("`{}` requires a non-empty value", name);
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
  group.text("-z,--zip-compression-level", "0-12", level, "Recompress every file in the wheel at this level")
      ->check(CLI::Range(0, 12))
      ->envname(app.get_name() == "bundle" ? "AUDITWHEEL_ZIP_COMPRESSION_LEVEL" : "");
  group.flag("--trust-record", options.trust_record, "Do not verify the RECORD hashes of unchanged files");
  group.value("--cache", "DIR", options.cache, "Cache compressed libraries and GPU code in DIR for later runs");
  group.value("--cache-size", "SIZE", options.cache_size, "Maximum size of the cache (default: 10GiB)");
}

void add_print_flags(CLI::App& app, Options& options) {
  constexpr std::array<std::pair<const char*, const char*>, 6> kPrintFlags{
      {{"interpreter", "Print the ELF interpreter (dynamic loader)"},
       {"os-abi", "Print the OS ABI in the ELF header"},
       {"soname", "Print DT_SONAME"},
       {"execstack", "Print whether the stack is executable"},
       {"rpath", "Print the RPATH or RUNPATH"},
       {"needed", "Print the DT_NEEDED entries"}}};
  for (const auto& [name, help] : kPrintFlags) {
    const std::string what = name;
    app.add_flag_callback(
           "--print-" + what, [&options, what] { options.prints.push_back(what); }, help)
        ->group("Printing");
  }
}

void add_ldpaths(Group& group, Options& options) {
  group.text(
      "--ldpaths", "DIRS", [&options](const std::string& value) { options.ldpaths = value; },
      "Search DIRS instead of LD_LIBRARY_PATH and system directories");
}

void add_root_flag(Group& group, Options& options) {
  group.value("--root", "DIR", options.root, "Treat DIR, such as an unpacked image, as the root file system");
}

void add_isa_flag(Group& group, Options& options) {
  group.flag("--disable-isa-ext-check", options.bundle.disable_isa_check,
             "Allow code that requires x86-64-v2 or later");
}

void add_ignore_flag(Group& group, Options& options) {
  group.list("--ignore", "RULE[:GLOB]", options.bundle.ignore,
             "Ignore a rule, or ignore it only for files that match GLOB");
}

void add_preloaded_flag(Group& group, Options& options) {
  group.list("--preloaded", "GLOB", options.bundle.preloaded,
             "Assume that Python code loads these installed libraries first");
}

/// Adds the flags that describe libraries outside the wheel.
void add_external_library_flags(Group& group, Options& options) {
  group.list("--with", "WHEEL|DIR", options.with,
             "Assume that these packages are also installed: a wheel, a directory of wheels, or an environment");
  add_preloaded_flag(group, options);
  group.list("--exclude", "GLOB", options.bundle.exclude, "Assume that users provide these libraries");
}

/// Adds the edits that reduce size.
void add_size_flags(Group& group, plan::Edits& edits) {
  group.flag("--strip", edits.strip, "Remove symbol tables and debug information");
  group.value("--split-debug", "DIR", edits.split_debug, "Strip, and save the debug information in DIR");
  group.list(
      "--keep-arch", "LIST", [&edits](const Strings& values) { edits.keep_arch = gpu::parse_arch_list(values); },
      "Keep GPU code only for these architectures, such as sm_80,sm_90");
  group.flag("--recompress", edits.recompress, "Compress CUDA code with zstd");
  group
      .text(
          "--zstd-level", "1-22", [&edits](const std::string& value) { edits.zstd_level = std::stoi(value); },
          "Compression level for `--recompress` (default: 19)")
      ->check(CLI::Range(1, 22));
  group.value("--driver", "VERSION", edits.driver, "Oldest NVIDIA driver to support, or `none` for no GPU");
  group.list("--remove-file", "GLOB", edits.remove_files, "Remove the files that match GLOB");
  group.list("--stub", "GLOB", edits.stub, "Replace a library with a stub that loads, but whose functions fail");
  group.text(
      "--local-version", "LABEL",
      [&edits](const std::string& value) { edits.package.identity.label = plan::parse_local_label(value); },
      "Append +LABEL to the wheel's version");
}

void add_package_flags(CLI::App& app, plan::PackageEdits& edits) {
  Group group(app, "Edits of a wheel's name, tags, files and metadata");
  group.text(
      "--set-name", "NAME",
      [&edits](const std::string& text) { edits.identity.name = plan::parse_distribution_name(text); },
      "Rename the distribution; its modules keep their names");
  group.text(
      "--set-version", "VERSION",
      [&edits](const std::string& text) { edits.identity.version = plan::parse_distribution_version(text); },
      "Set the version");
  const auto tags = [&](const std::string& name, const std::string& kind, Strings plan::TagEdits::* member,
                        const std::string& help) {
    group.text(
        name, kind, [&edits, member](const std::string& text) { plan::parse_tags(member, text, edits.tags); }, help);
  };
  tags("--python-tag", "LIST", &plan::TagEdits::pythons, "Set the Python tags, such as py3 or cp311.cp312");
  tags("--abi-tag", "LIST", &plan::TagEdits::abis, "Set the ABI tags, such as none or abi3");
  tags("--platform-tag", "LIST|auto", &plan::TagEdits::platforms,
       "Set the platform tags, or find the most compatible one; changes no library");
  group.pairs(
      "--add-file", "SOURCE DEST",
      [&edits](const std::string& source, const std::string& destination) {
        plan::require_member_path("--add-file", destination);
        edits.add_files.emplace_back(source, destination);
      },
      "Add or replace a file, or the contents of a directory");
  group.pairs(
      "--move-file", "OLD NEW",
      [&edits](const std::string& from, const std::string& to) {
        for (const std::string& path : {from, to}) plan::require_member_path("--move-file", path);
        edits.move_files.emplace_back(from, to);
      },
      "Move a file or a directory inside the wheel");
  group.list("--merge", "WHEEL", edits.merge, "Add the files that only WHEEL has");
  group.list(
      "--set-metadata", "FIELD=VALUE",
      [&edits](const Strings& values) {
        std::ranges::transform(values, std::back_inserter(edits.set_metadata), plan::parse_field_to_set);
      },
      "Set a METADATA field, or add a line to one that can repeat");
  group.list(
      "--remove-metadata", "FIELD[=GLOB]",
      [&edits](const Strings& values) {
        std::ranges::transform(values, std::back_inserter(edits.remove_metadata), plan::parse_field_to_remove);
      },
      "Remove a METADATA field, or only its values that match GLOB");
  group.list("--add-requires", "REQUIREMENT", edits.add_requires, "Add a Requires-Dist line to METADATA");
  group.list("--remove-requires", "GLOB", edits.remove_requires,
             "Remove the Requires-Dist lines whose package matches GLOB");
}

void add_override_flags(Group& group, plan::Edits& edits) {
  group.flag("--force", edits.force, "Apply the edits even if they fail the safety check");
  group.flag("--missing-ok", edits.missing_ok, "Warn instead of failing if a name or glob matches nothing");
  group.flag("--modify-vendor", edits.modify_vendor, "Also edit vendor libraries, such as CUDA's");
}

}  // namespace

void add_edit_flags(CLI::App& app, plan::Edits& edits) {
  Group group(app, "Edits");
  group.edit("--remove-needed", "LIB", edits.remove_needed, "Remove a DT_NEEDED entry; fail if LIB's symbols are used");
  group.edit("--add-needed", "LIB", edits.add_needed, "Add a DT_NEEDED entry");
  group.pairs(
      "--replace-needed", "OLD NEW",
      [&edits](const std::string& from, const std::string& to) {
        edits.replace_needed.emplace_back(value_or_file(from), value_or_file(to));
      },
      "Replace a DT_NEEDED entry");
  group.edit("--set-soname", "NAME", edits.soname, "Set DT_SONAME");
  group.edit("--set-rpath", "PATH", edits.set_rpath, "Set the RPATH or RUNPATH");
  group.edit("--add-rpath", "PATH", edits.add_rpath, "Append to the RPATH or RUNPATH");
  group.flag("--remove-rpath", edits.remove_rpath, "Remove the RPATH and RUNPATH");
  group.flag("--shrink-rpath", edits.shrink_rpath, "Remove absolute RPATH entries that contain no required library");
  group.text(
      "--allowed-rpath-prefixes", "LIST",
      [&edits](const std::string& value) { edits.allowed_rpath_prefixes = value_or_file(value); },
      "With `--shrink-rpath`, also remove entries outside these paths");
  group.flag("--force-rpath", edits.force_rpath, "Use DT_RPATH rather than DT_RUNPATH");
  group.flag("--no-default-lib", edits.no_default_lib, "Stop ld.so from searching the default library directories");
  group.edit("--set-interpreter,--interpreter", "PATH", edits.interpreter,
             "Set an executable's ELF interpreter (dynamic loader)");
  group.flag("--set-execstack", edits.set_execstack, "Mark the stack as executable");
  group.flag("--clear-execstack", edits.clear_execstack, "Mark the stack as non-executable");
  group.edit("--clear-symbol-version", "SYMBOL", edits.clear_symbol_version, "Remove the version from a symbol");
  group.text(
      "--rename-dynamic-symbols", "FILE",
      [&edits](const std::string& path) { edits.rename_symbols = read_symbol_map(path); },
      "Rename dynamic symbols; each line of FILE is `OLD NEW`");
  group.text(
      "--set-os-abi", "ABI",
      [&edits](const std::string& name) { edits.os_abi = elf::parse_os_abi(value_or_file(name)); },
      "Set the OS ABI in the ELF header");
  group.flag("--add-debug-tag", edits.add_debug_tag, "Add a DT_DEBUG entry");
  app.add_flag("--no-sort,--no-clobber-old-sections", "Ignored; accepted for compatibility with patchelf")
      ->group("Edits");
  group.value("--page-size", "BYTES", edits.page_size, "Minimum alignment of new segments");
  group.list("--optional", "LIB", edits.optional, "Let the files load without LIB, and use LIB where it is installed");
  add_size_flags(group, edits);
  group.list("--only", "GLOB", edits.only, "Edit only the files that match GLOB");
  add_override_flags(group, edits);
  add_package_flags(app, edits.package);
}

void add_shared_flags(CLI::App& app, Options& options, const Strings& formats) {
  Group group(app, "General");
  group.value("-j,--jobs", "N", options.jobs, "Number of threads (default: one per core)")->check(CLI::Range(0, 1024));
  group.flag("-q,--quiet", options.quiet, "Print only results and errors");
  app.add_flag_function(
         "-v,--verbose,--debug", [&options](std::int64_t count) { options.verbosity = count; },
         "Print more detail and timings; `-vv` also traces library searches")
      ->group("General");
  group.flag("--dry-run", options.dry_run, "Print what would be done without writing anything");
  group.value("--format", join(formats, "|"), options.format, "Output format (default: text)")
      ->check(CLI::IsMember(formats));
  group.value("--config", "FILE", options.config, "Read options from FILE instead of pyproject.toml");
  group.list("--catalogue", "FILE", options.catalogues, "Extend or override the built-in catalogue of known libraries");
}

void add_edit_command_flags(CLI::App& app, Options& options) {
  add_edit_flags(app, options.edits);
  add_print_flags(app, options);
  add_output_flags(app, options, "Write edited copies to DIR instead of editing in place");
  Group(app, "Output").value("--output", "FILE", options.output, "Write the result to FILE (one input only)");
}

void add_bundle_command_flags(CLI::App& app, Options& options) {
  bundle::Options& bundle = options.bundle;
  Group libraries(app, "Libraries");
  libraries.list("--from", "DIR|WHEEL", bundle.from, "Search this directory or wheel for libraries first");
  libraries.list("--link", "nvidia|NAME|WHEEL", bundle.link,
                 "Depend on these wheels instead of bundling their libraries");
  libraries.list("--pin", "NAME", bundle.pin, "Pin package NAME to the minor version used for the build");
  libraries.value("--cuda", "N", bundle.cuda, "CUDA major version, if the library names do not determine it");
  libraries.list("--include", "LIB", bundle.include,
                 "Also bundle LIB, such as a system library or one opened with dlopen");
  libraries.list("--exclude", "GLOB", bundle.exclude, "Do not bundle these libraries");
  libraries.list("--keep-name", "GLOB", bundle.keep_name, "Do not add a hash to the names of these libraries");
  libraries.value("--lib-dir", "PATH", bundle.lib_dir, "Directory in the wheel for libraries (default: <name>.libs)");
  libraries.value("-L,--lib-sdir", "SUFFIX", bundle.lib_suffix, "Put libraries in <name>SUFFIX");
  libraries.flag("--preload", bundle.preload, "Load the bundled libraries when the package is imported");
  add_ldpaths(libraries, options);
  libraries
      .text(
          "--patcher", "NAME", [&bundle](const std::string& value) { bundle.may_patch = value != "none"; },
          "`none` forbids editing ELF files; other values are ignored")
      ->envname("AUDITWHEEL_PATCHER");

  Group tags(app, "Tags");
  tags.value("--plat", "TAG", bundle.plat, "Target platform tag; fail if the wheel does not comply")
      ->envname("AUDITWHEEL_PLAT");
  tags.flag("--only-plat", bundle.only_plat, "Use only the `--plat` tag, even if a more compatible one applies");
  tags.flag("--no-update-tags", bundle.no_update_tags, "Do not change the wheel's platform tags");
  add_isa_flag(tags, options);
  tags.flag("--allow-pure-python-wheel", options.allow_pure, "Copy a wheel that has no ELF files instead of failing");

  Group checks(app, "Checks");
  add_preloaded_flag(checks, options);
  add_ignore_flag(checks, options);

  add_output_flags(app, options, "Output directory (default: wheelhouse)");
  add_edit_flags(app, options.edits);
}

void add_check_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Checks");
  add_external_library_flags(group, options);
  add_isa_flag(group, options);
  group.flag("--together", options.together, "Check the wheels as if installed in one environment");
  group.value("--plat", "TAG", options.bundle.plat, "Also fail if the wheel does not comply with this platform tag");
  group.list("--gpu-arch", "LIST", options.gpu_archs, "GPU architectures to support, such as sm_80,sm_90");
  group.value("--driver", "VERSION", options.driver,
              "Oldest NVIDIA driver to support, or `none` if the import must work without one");
  group.value("--baseline", "FILE", options.baseline, "Ignore the findings in this earlier `--format json` report");
  group.value("--max-size", "SIZE", options.max_size, "Fail if the wheel is larger than SIZE, such as 300MiB");
  check::Contents& contents = options.contents;
  group.list("--require-file", "GLOB", contents.required_files, "Fail unless a file matches GLOB");
  group.list("--forbid-file", "GLOB", contents.forbidden_files, "Fail if a file matches GLOB");
  group.list("--forbid-needed", "GLOB", contents.forbidden_needed, "Fail if a DT_NEEDED entry matches GLOB");
  group.list("--forbid-export", "GLOB", contents.forbidden_exports, "Fail if an exported symbol matches GLOB");
  add_ignore_flag(group, options);
  group.flag("--strict", options.strict, "Also fail on warnings");
}

void add_doctor_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Checks");
  add_root_flag(group, options);
  group.text(
      "--ldpaths", "DIRS", [&options](const std::string& value) { options.ldpaths = value; },
      "LD_LIBRARY_PATH to assume inside `--root`");
  group.list("--package", "GLOB", options.packages, "Check only the packages that match GLOB");
  group.list("--import", "GLOB", options.imports, "Also import the matching modules, which runs their code");
  group.value("--import-timeout", "SECONDS", options.import_timeout, "Time limit for each import (default: 120)");
  group.list("--gpu-arch", "LIST", options.gpu_archs, "GPU architectures to support, such as sm_80,sm_90");
  group.value("--driver", "VERSION", options.driver, "Check against this NVIDIA driver instead of the installed one");
  add_preloaded_flag(group, options);
  group.list("--exclude", "GLOB", options.bundle.exclude, "Assume that these libraries are available at run time");
  add_ignore_flag(group, options);
  group.flag("--strict", options.strict, "Also fail on warnings");
}

void add_record_command_flags(CLI::App& app, Options& options) {
  Group(app, "Output")
      .value("--profile", "FILE", options.profile, "Profile to create or extend (default: wheelfix-profile.json)");
}

void add_slim_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Slimming");
  group.value("--profile", "FILE", options.profile,
              "Stub large GPU libraries that were never called in this profile from `wheelfix record`");
  group.list(
      "--drop", "KIND",
      [&options](const Strings& values) {
        for (const std::string& name : split_nonempty(join(values, ","), ", "))
          options.drop.insert(slim::kind_named(name));
      },
      "Remove files by kind: headers, static, tests or bytecode");
  group.list("--keep", "GLOB", options.edits.keep, "Do not change or remove the files that match GLOB");
  add_root_flag(group, options);
  Group edits(app, "Edits");
  add_size_flags(edits, options.edits);
  add_override_flags(edits, options.edits);
  add_output_flags(app, options, "Write the slimmed wheel to DIR instead of editing in place");
}

void add_variants_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Variants");
  group.list("--gpu-arch", "LIST", options.gpu_archs,
             "GPU architectures to make variants for (default: all that the wheel has compiled code for)");
  group.flag("--modify-vendor", options.edits.modify_vendor,
             "Also remove GPU code from vendor libraries, such as CUDA's");
  add_output_flags(app, options, "Output directory (default: wheelhouse)");
}

void add_show_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Analysis");
  add_external_library_flags(group, options);
  add_isa_flag(group, options);
  add_ldpaths(group, options);
  add_root_flag(group, options);
  group.flag("--json", options.auditwheel_json, "Print JSON in auditwheel's format");
  group.flag("--allow-pure-python-wheel", options.allow_pure, "Accept a wheel that has no ELF files");
}

void add_diff_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Checks");
  group.value("--max-growth", "SIZE|N%", options.max_growth,
              "Fail if the wheel grew by more than this, such as 20MiB or 5%");
  group.flag("--fail-on-loss", options.fail_on_loss,
             "Fail if NEW drops a platform, Python version, GPU, module or symbol");
  group.list("--allow-loss", "KIND[:GLOB]", options.allow_loss,
             "Allow an intended loss of support, such as python:3.9");
}

void add_tree_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Analysis");
  add_external_library_flags(group, options);
  add_ldpaths(group, options);
  add_root_flag(group, options);
  group.value("--why", "GLOB", options.why, "Show only what depends on or refers to this library or file");
  group.flag("--dot", options.dot, "Print a Graphviz graph");
}

void add_lddtree_command_flags(CLI::App& app, Options& options) {
  Group group(app, "Analysis");
  add_ldpaths(group, options);
}

}  // namespace wheelfix::cli
