// The `show` command: prints a one-screen summary of a wheel, directory or ELF file, or the full details as JSON.
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/inspect.hpp"
#include "cli/session.hpp"
#include "wheelfix/check/variant.hpp"
#include "wheelfix/resolve/devices.hpp"
#include "wheelfix/resolve/load_models.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/size/sizes.hpp"

namespace wheelfix::cli {
namespace {

constexpr std::size_t kTableWidth = 100;

/// Prints `label` and then the first `most` of `items`. A list that is wider than the table continues on further lines,
/// aligned with its first item.
void print_list(Console& console, Span label, Strings items, std::size_t most, Colour colour = Colour::none) {
  if (items.size() > most) {
    const std::size_t omitted = items.size() - most;
    items.resize(most);
    items.push_back(fmt::format("and {} more", omitted));
  }
  const std::size_t indent = label.text.size();
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::string item = i + 1 < items.size() ? items[i] + "," : items[i];
    if (!text.empty() && indent + text.size() + 1 + item.size() > kTableWidth)
      console.print({std::exchange(label, Span{std::string(indent, ' ')}), {std::exchange(text, ""), colour}});
    text += text.empty() ? item : " " + item;
  }
  if (!text.empty()) console.print({label, {text, colour}});
}

/// Prints a table row with a bar that shows `size` as a share of `total`.
void print_share(Console& console, std::uint64_t size, std::uint64_t total, const std::string& name) {
  const double share = static_cast<double>(size) / static_cast<double>(std::max<std::uint64_t>(total, 1));
  console.print({{"  " + bar(share, 20), Colour::cyan},
                 {fmt::format(" {:3.0f}% {:>10}  {}", share * 100, format_size(size), name)}});
}

void print_shares(Console& console, const std::string& title, const size::Sizes& sizes, std::uint64_t total) {
  constexpr std::size_t kMostShares = 12;
  std::vector<std::pair<std::string, size::Size>> rows(sizes.begin(), sizes.end());
  std::ranges::stable_sort(rows, std::greater{}, [](const auto& row) { return row.second.installed; });
  if (!rows.empty()) console.print({{title, Colour::bold}});
  std::uint64_t rest = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i < kMostShares) print_share(console, rows[i].second.installed, total, rows[i].first);
    if (i >= kMostShares) rest += rows[i].second.installed;
  }
  if (rows.size() > kMostShares) print_share(console, rest, total, fmt::format("{} more", rows.size() - kMostShares));
}

void print_duplicates(Console& console, const std::vector<size::Duplicate>& duplicates) {
  constexpr std::size_t kMostDuplicates = 8;
  if (!duplicates.empty()) console.print({{"duplicate libraries", Colour::bold}, {" (size of the extra copies)"}});
  for (std::size_t i = 0; i < std::min(duplicates.size(), kMostDuplicates); ++i) {
    const size::Duplicate& duplicate = duplicates[i];
    const std::string_view kind = duplicate.identical ? "identical" : "differing";
    print_list(console, {fmt::format("  {:>10}  {}  ", format_size(duplicate.wasted), kind)}, duplicate.files, 3);
  }
  if (duplicates.size() > kMostDuplicates)
    console.print(fmt::format("  and {} more", duplicates.size() - kMostDuplicates));
}

/// Finds unused CUDA toolkits, but only under `--root`. On the running system, other software may use them.
std::vector<size::UnusedToolkit> unused_toolkits(Session& session, const tree::Tree& tree) {
  if (session.system_libraries.system().root.is_real_root()) return {};
  const resolve::Installation installation(tree);
  const resolve::ExternalLibraries external{session.catalogue, resolve::platform_of(tree)};
  std::vector<resolve::LibraryPtr> modules = installation.own();
  std::erase_if(modules, [](const resolve::LibraryPtr& library) { return !library->is_extension_module(); });
  return size::find_unused_toolkits(
      resolve::load_in_python(installation, modules, external, session.system_libraries, ""),
      session.system_libraries.system(), session.catalogue);
}

Json installed_sizes(const size::Sizes& sizes) {
  Json json = Json::object();
  for (const auto& [name, size] : sizes) json[name] = size.installed;
  return json;
}

void print_savings(Console& console, const std::vector<size::Saving>& savings) {
  if (!savings.empty())
    console.print_wrapped({{"possible savings", Colour::bold}, {" (estimated for each option on its own)"}});
  for (const size::Saving& saving : savings)
    console.print(fmt::format("  {:<21}{}", saving.option, replace_all(size::describe(saving), "`", "")));
}

Json savings_json(const std::vector<size::Saving>& savings) {
  Json list = Json::array();
  for (const size::Saving& saving : savings) {
    list.push_back({{"option", saving.option},
                    {"size", saving.own.installed},
                    {"compressed_size", saving.own.packed},
                    {"vendor_size", saving.vendor.installed},
                    {"vendor_compressed_size", saving.vendor.packed}});
  }
  return list;
}

void print_stubs(Console& console, const tree::Tree& tree) {
  if (const Strings optional = size::optional_libraries_of(tree); !optional.empty())
    print_list(console, {"optional   ", Colour::bold}, optional, optional.size(), Colour::none);
  Strings names = size::stubs_in(tree);
  std::ranges::transform(names, names.begin(), base_name);
  print_list(console, {"stubs      ", Colour::bold}, names, names.size(), Colour::yellow);
}

/// Prints the output of `show` for a directory or a single ELF file.
void show_sizes(Session& session, const tree::Tree& whole) {
  Console& console = session.console;
  const tree::Tree tree = size::without_duplicate_hard_links(whole, session.system_libraries.system().root);
  const std::vector<resolve::DeviceFile> devices = resolve::read_device_files(tree.files(), session.workers);
  const size::Sizes distributions = size::sizes_by_distribution(tree);
  const size::Sizes archs = size::sizes_by_arch(tree, devices);
  const std::vector<size::Duplicate> duplicates = size::find_duplicates(tree);
  const std::vector<size::Saving> savings = size::estimate_savings(tree, devices, session.catalogue, session.workers);
  const std::string driver =
      resolve::oldest_driver(resolve::driver_needs(tree.files(), devices, {}, session.catalogue)).version;
  const std::vector<size::UnusedToolkit> toolkits = unused_toolkits(session, tree);
  if (session.options.json()) {
    Json json{{"version", kJsonVersion},
              {"path", tree.path()},
              {"size", tree.size()},
              {"oldest_driver", or_null(driver)},
              {"distributions", installed_sizes(distributions)},
              {"architectures", installed_sizes(archs)},
              {"stubs", size::stubs_in(whole)},
              {"optional", size::optional_libraries_of(whole)},
              {"duplicates", Json::array()},
              {"savings", savings_json(savings)}};
    for (const size::Duplicate& duplicate : duplicates)
      json["duplicates"].push_back(
          {{"files", duplicate.files}, {"identical", duplicate.identical}, {"wasted", duplicate.wasted}});
    for (const auto& [directory, size] : toolkits)
      json["idle_toolkits"].push_back({{"directory", directory}, {"size", size}});
    print_json(console, json);
    return;
  }
  console.print({{tree.path(), Colour::bold},
                 {fmt::format(": {} in {}", format_size(tree.size()), pluralize(tree.files().size(), "file"))}});
  if (!driver.empty())
    console.print({{"driver     ", Colour::bold}, {fmt::format("NVIDIA {} or later", driver), Colour::green}});
  print_shares(console, "packages", distributions, tree.size());
  print_shares(console, "GPU code", archs, tree.size());
  print_stubs(console, whole);
  print_duplicates(console, duplicates);
  if (!toolkits.empty())
    console.print_wrapped(
        {{"unused system CUDA libraries", Colour::bold}, {" (no extension module in this directory loads them)"}});
  for (const auto& [directory, size] : toolkits)
    console.print(fmt::format("  {:>10}  {}", format_size(size), directory));
  print_savings(console, savings);
}

using resolve::DependencyKind;
using Devices = std::vector<resolve::DeviceFile>;

constexpr std::size_t kMostRows = 8;

/// Returns the C library version that a platform tag requires, such as "glibc 2.17", or "" if it names none.
std::string libc_of_tag(const std::string& text) {
  const std::optional<policy::Tag> tag = policy::Tag::parse(text);
  if (!tag || !tag->libc) return "";
  if (tag->libc == policy::Libc::android) return fmt::format("Android API level {}", tag->major);
  return fmt::format("{} {}.{}", policy::name_of(*tag->libc), tag->major, tag->minor);
}

/// Returns true if the wheel complies with `tag`. Ignores missing libraries, which its requirements may provide.
bool complies_with(const std::string& tag, const WheelAnalysis& analysis, bool check_isa) {
  if (analysis.is_for_another_platform()) return false;
  if (tag == "linux_" + analysis.graph.platform().arch) return true;
  const std::optional<policy::Policy> claim = policy::policy_for(tag);
  return claim && claim->parsed.arch == analysis.graph.platform().arch &&
         resolve::find_policy_violations(analysis.graph, *claim, check_isa).empty();
}

/// Prints the tag that the wheel is consistent with. Scripts search this output for auditwheel's sentence, or only for
/// the tag that they want. So it never contains a tag that the wheel does not comply with, even as part of the file
/// name.
void print_tag(Console& console, const WheelAnalysis& analysis, bool check_isa) {
  const wheel::Package& package = analysis.package();
  const bool complies = std::ranges::all_of(
      package.platforms(), [&](const std::string& tag) { return complies_with(tag, analysis, check_isa); });
  const Strings missing = analysis.missing_libraries();
  const bool may_be_named = complies && (missing.empty() || package.platforms() == Strings{analysis.tag()});
  console.print({{may_be_named ? base_name(package.path) : package.name(), Colour::bold},
                 {" is consistent with the following platform tag: "},
                 {"\"" + analysis.tag() + "\"", Colour::green},
                 {"."}});
  if (!complies) {
    console.print_wrapped(
        {{"  The wheel does not comply with one of its own tags. Run `wheelfix check` to see why.", Colour::yellow}});
  }
  if (!missing.empty()) {
    console.print_wrapped(
        {{fmt::format("  These required libraries are not in the wheel: {}.", format_list(missing))}});
    if (const std::string libc = libc_of_tag(analysis.symbol_tag()); !libc.empty())
      console.print_wrapped({{fmt::format("  After `wheelfix bundle`, the wheel would need {} or later.", libc)}});
  }
  if (const auto& violations = analysis.verdict.violations; !violations.empty()) {
    const std::string more =
        violations.size() > 1 ? fmt::format(" (and {})", pluralize(violations.size() - 1, "more reason")) : "";
    console.print_wrapped({{fmt::format("  The wheel is incompatible with {}: {}{}.",
                                        libc_of_tag(analysis.verdict.next), violations[0].text(), more)}});
  }
}

void print_variant(Console& console, const tree::Tree& wheel) {
  const std::optional<wheel::Variant> variant = check::variant_of(wheel);
  if (!variant) return;
  console.print({{"variant    ", Colour::bold}, {variant->label, Colour::green}});
  for (const std::string& claim : variant->claims()) console.print("  " + claim);
}

void print_libraries(Console& console, const WheelAnalysis& analysis) {
  std::map<DependencyKind, Strings> classes;
  for (const auto& [name, dependency] : analysis.libraries) classes[dependency.kind].push_back(name);
  if (!classes.empty()) console.print({{"libraries", Colour::bold}});
  for (const auto& [kind, names] : classes) {
    const std::string label = std::string(name_of(kind)) +
                              (kind == DependencyKind::vendor || kind == DependencyKind::other ? ", not bundled" : "");
    print_list(console,
               {fmt::format("  {:<21}", label), kind >= DependencyKind::vendor ? Colour::yellow : Colour::none}, names,
               kMostRows);
  }
}

void print_devices(Console& console, const Devices& devices) {
  if (!devices.empty()) console.print({{"GPU code", Colour::bold}});
  for (const auto& [name, code, toolkit] : devices) {
    if (gpu::is_standalone_device_file(name) && devices.size() > kMostRows) continue;
    console.print("  " + name + (code.unrecognised ? " (some GPU code is in an unrecognised format)" : ""));
    for (const bool relocatable : {false, true}) {
      Strings parts;
      for (const auto& [arch, bytes] : code.bytes_by_arch(relocatable))
        parts.push_back(arch.name() + " " + format_size(bytes));
      print_list(console, {relocatable ? "    relocatable: " : "    "}, parts, parts.size());
    }
  }
}

gpu::DriverNeed oldest_driver(const WheelAnalysis& analysis, const Devices& devices) {
  return resolve::oldest_driver(
      resolve::driver_needs(analysis.input.tree.files(), devices, {}, analysis.external.catalogue));
}

void print_gpu_requirements(Console& console, const WheelAnalysis& analysis, const Devices& devices) {
  if (const gpu::DriverNeed need = oldest_driver(analysis, devices); !need.version.empty())
    console.print_wrapped({{"driver     ", Colour::bold},
                           {fmt::format("NVIDIA {} or later", need.version), Colour::green},
                           {" (" + need.why + ")"}});
  Strings opened;
  for (const auto& [library, files] : resolve::find_dlopens(analysis.installation, analysis.external.catalogue))
    opened.push_back(library);
  print_list(console, {"may dlopen ", Colour::bold}, opened, kMostRows);
}

void print_sizes(Console& console, const tree::PackedTree& wheel) {
  const std::uint64_t total = wheel.packing.size;
  console.print({{"size       ", Colour::bold},
                 {fmt::format("{} in {}", format_size(total), pluralize(wheel.tree.files().size(), "file"))}});
  std::uint64_t rest = total;
  for (const tree::FilePtr& member : wheel.tree.largest(kMostRows)) {
    print_share(console, member->listing().packed_size, total, member->name());
    rest -= member->listing().packed_size;
  }
  print_share(console, rest, total, "other files and zip headers");
}

Json device_json(const gpu::DeviceCode& code, bool relocatable) {
  Json archs = Json::object();
  for (const auto& [arch, bytes] : code.bytes_by_arch(relocatable)) archs[arch.name()] = bytes;
  return archs;
}

Json member_json(const tree::File& member, const Devices& devices) {
  Json json{{"name", member.name()}, {"size", member.size()}, {"compressed_size", member.listing().packed_size}};
  if (!member.elf_info()) return json;
  const elf::Linkage& linkage = member.elf_info()->linkage;
  const auto optional = [](const std::optional<std::string>& text) { return text ? Json(*text) : Json(); };
  json["elf"] = {{"architecture", policy::arch_of(*member.elf_info())},
                 {"program", member.elf_info()->program},
                 {"soname", optional(linkage.soname)},
                 {"needed", linkage.needed},
                 {"rpath", optional(linkage.rpath)},
                 {"runpath", optional(linkage.runpath)},
                 {"interpreter", optional(linkage.interpreter)},
                 {"debug_bytes", member.elf_info()->debug_bytes}};
  if (const auto found = std::ranges::find(devices, member.name(), &resolve::DeviceFile::name);
      found != devices.end()) {
    json["device_code"] = {{"containers", found->code.containers.size()},
                           {"architectures", device_json(found->code, false)},
                           {"relocatable", device_json(found->code, true)}};
  }
  return json;
}

Json wheel_json(const WheelAnalysis& analysis, const Devices& devices) {
  const wheel::Package& package = analysis.package();
  Json json{{"version", kJsonVersion},
            {"wheel", package.path},
            {"name", package.name()},
            {"size", analysis.input.packing.size},
            {"claimed_tags", package.platforms()},
            {"tag", analysis.tag()},
            {"tag_once_bundled", analysis.symbol_tag()},
            {"next_tag", or_null(analysis.verdict.next)},
            {"obstacles", Json::array()},
            {"requires", package.metadata.all("Requires-Dist")},
            {"oldest_driver", or_null(oldest_driver(analysis, devices).version)},
            {"may_dlopen", resolve::find_dlopens(analysis.installation, analysis.external.catalogue)},
            {"stubs", size::stubs_in(analysis.input.tree)},
            {"optional", size::optional_libraries_of(analysis.input.tree)},
            {"libraries", Json::array()},
            {"members", Json::array()}};
  if (const std::optional<wheel::Variant> variant = check::variant_of(analysis.input.tree))
    json["variant"] = {{"label", variant->label}, {"claims", variant->claims()}};
  for (const resolve::PolicyViolation& violation : analysis.verdict.violations)
    json["obstacles"].push_back({{"file", violation.file}, {"message", violation.violation.what}});
  for (const auto& [name, library] : analysis.libraries) {
    json["libraries"].push_back({{"name", name},
                                 {"class", name_of(library.kind)},
                                 {"path", or_null(library.path)},
                                 {"needed_by", library.needed_by}});
  }
  for (const tree::FilePtr& member : analysis.input.tree.files())
    json["members"].push_back(member_json(*member, devices));
  return json;
}

void describe(Session& session, const WheelAnalysis& analysis) {
  Console& console = session.console;
  const tree::Tree& wheel = analysis.input.tree;
  const Devices devices = resolve::read_device_files(wheel.files(), session.workers);
  const std::vector<size::Saving> savings = size::estimate_savings(wheel, devices, session.catalogue, session.workers);
  if (session.options.json()) {
    Json json = wheel_json(analysis, devices);
    json["savings"] = savings_json(savings);
    print_json(console, json);
    return;
  }
  print_tag(console, analysis, !session.options.bundle.disable_isa_check);
  print_variant(console, wheel);
  print_libraries(console, analysis);
  print_stubs(console, wheel);
  print_devices(console, devices);
  print_gpu_requirements(console, analysis, devices);
  print_sizes(console, analysis.input);
  print_savings(console, savings);
}

int show(Session& session, const std::string& path) {
  const Options& options = session.options;
  Console& console = session.console;
  if (const std::optional<tree::Tree> on_disk = read_unless_wheel(session, path)) {
    if (options.auditwheel_json)
      throw usage_error("`--json` supports only wheels")
          .with_hint("for a directory or an ELF file, pass `--format json` instead");
    show_sizes(session, *on_disk);
    return 0;
  }
  const WheelAnalysis analysis = analyse_wheel(session, path);
  if (!analysis.input.tree.has_elf()) {
    if (!options.allow_pure) throw tree::pure_python();
    console.summary(path + " is a pure-Python wheel: it has no ELF files");
    if (options.auditwheel_json || options.json())
      print_json(console, {{"version", kJsonVersion}, {"wheel", base_name(path)}, {"pure", true}});
  } else if (options.auditwheel_json) {
    print_auditwheel_show(session, analysis);
  } else {
    describe(session, analysis);
  }
  return 0;
}

}  // namespace

int run_show(Session& session) {
  return session.for_each(
      session.options.inputs, [&](const std::string& path) { return show(session, path); },
      [&](const std::string& path, const Error& error) {
        if (!session.options.auditwheel_json && !session.options.json()) return;
        print_json(session.console,
                   {{"version", kJsonVersion}, {"wheel", base_name(path)}, {"error", error.full_text()}});
      });
}

}  // namespace wheelfix::cli
