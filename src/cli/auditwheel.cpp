// `show --json` and `lddtree`, which print JSON in auditwheel's format for existing scripts.
#include <set>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/inspect.hpp"
#include "wheelfix/tree/read_disk.hpp"

namespace wheelfix::cli {
namespace {

using Kind = policy::Violation::Kind;
using resolve::DependencyKind;

/// Returns the libraries that `policy` does not provide, with their paths on this system.
std::map<std::string, Json> external_libraries(const policy::Policy& policy, const WheelAnalysis& analysis) {
  std::map<std::string, Json> libraries;
  for (const auto& [name, library] : analysis.libraries) {
    if (library.kind >= DependencyKind::vendor || (library.kind == DependencyKind::platform && !policy.provides(name)))
      libraries[name] = or_null(real_path(library.path));
  }
  return libraries;
}

std::map<std::string, std::set<std::string>> versioned_symbols(const WheelAnalysis& analysis) {
  std::map<std::string, std::set<std::string>> versions;
  std::vector<resolve::LibraryPtr> files = analysis.installation.own();
  // Include the libraries that would be bundled, because `sym_tag` also takes them into account.
  analysis.graph.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    if (edge.has_target() && edge.kind() >= DependencyKind::vendor)
      files.push_back(edge.dependency->resolution.library);
  });
  for (const resolve::LibraryPtr& file : files) {
    for (const elf::VersionNeed& need : file->elf_info().version_needs) {
      if (!policy::is_loader(need.file, policy::Libc::glibc)) versions[need.file].insert(need.version);
    }
  }
  return versions;
}

Json platform_json(const elf::ElfInfo& elf_info) {
  static const std::map<elf::Word, std::string> kMachines{
      {EM_X86_64, "X86_64"}, {EM_386, "386"},   {EM_AARCH64, "AARCH64"}, {EM_ARM, "ARM"},
      {EM_PPC64, "PPC64"},   {EM_S390, "S390"}, {EM_RISCV, "RISCV"},     {elf::kLoongArch, "LOONGARCH"}};
  const auto architecture = [](const std::string& name) {
    return Json(fmt::format("<Architecture.{0}: '{0}'>", name));
  };
  const auto& [format, code] = elf_info.machine;
  const bool known = !policy::arch_of(elf_info).starts_with("machine");
  return {{"_elf_osabi", elf_info.os_abi == ELFOSABI_GNU ? "ELFOSABI_LINUX" : "ELFOSABI_SYSV"},
          {"_elf_class", format.word() * 8},
          {"_elf_little_endian", format.order == std::endian::little},
          {"_elf_machine", kMachines.contains(code) ? Json("EM_" + kMachines.at(code)) : Json(code)},
          {"_base_arch", known ? architecture(policy::arch_of(elf_info)) : Json()},
          {"_ext_arch", elf_info.isa_level > 1 ? architecture(fmt::format("x86_64_v{}", elf_info.isa_level)) : Json()},
          {"_error_msg", or_null(known ? "" : "Unknown architecture")}};
}

int lddtree(Session& session, const std::string& path) {
  const resolve::Graph graph = load_from_disk(session, tree::read_bare_file(OpenFile::open(path)));
  const resolve::Load& load = graph.loads().at(0);
  const resolve::LibraryPtr& root = load.root;
  Json libraries = Json::object();
  for (const resolve::Edge& edge : load.edges) {
    if (edge.need() != resolve::Need::needed || libraries.contains(edge.name())) continue;
    const resolve::LibraryPtr& library = edge.dependency->resolution.library;
    libraries[edge.name()] = {{"soname", edge.name()},
                              {"path", or_null(library ? library->name : "")},
                              {"realpath", or_null(library ? real_path(library->location) : "")},
                              {"platform", library ? platform_json(library->elf_info()) : Json()},
                              {"needed", library ? library->linkage().needed : Strings{}}};
  }
  const elf::Linkage& linkage = root->linkage();
  Strings directories;
  for (const std::string& entry : split_nonempty(linkage.search_path(), ":")) {
    const std::string directory = join_path("", resolve::expand_origin(entry, root->directory()));
    if (is_directory(directory)) add_once(directories, directory);
  }
  const std::optional<policy::Libc> libc = policy::libc_of(root->elf_info(), policy::Libc::glibc);
  print_json(
      session.console,
      {{"interpreter", or_null(linkage.interpreter.value_or(""))},
       {"libc", libc ? Json(libc == policy::Libc::musl ? "<Libc.MUSL: 'musl'>" : "<Libc.GLIBC: 'glibc'>") : Json()},
       {"path", path},
       {"realpath", path},
       {"platform", platform_json(root->elf_info())},
       {"needed", linkage.needed},
       {"rpath", linkage.runpath ? Strings{} : directories},
       {"runpath", linkage.runpath ? directories : Strings{}},
       {"libraries", libraries}});
  return 0;
}

}  // namespace

void print_auditwheel_show(Session& session, const WheelAnalysis& analysis) {
  const bool check_isa = !session.options.bundle.disable_isa_check;
  const auto policies = resolve::candidate_policies(analysis.graph.platform(), analysis.package().platforms());
  std::string symbol_tag;
  Json upgrades = Json::object();
  std::vector<resolve::PolicyViolation> violations;
  bool is_more_compatible = true;
  for (const policy::Policy& policy : policies) {
    violations = resolve::find_policy_violations(analysis.graph, policy, check_isa);
    if (symbol_tag.empty() && !analysis.is_for_another_platform() &&
        std::ranges::none_of(violations, [](const auto& found) { return found.violation.kind == Kind::version; }))
      symbol_tag = policy.tag;
    is_more_compatible = is_more_compatible && policy.tag != analysis.tag();
    if (!is_more_compatible) continue;
    for (const auto& [name, path] : external_libraries(policy, analysis))
      upgrades[policy.tag]["libs_to_eliminate"].push_back(name);
    for (const resolve::PolicyViolation& violation : violations) {
      for (const std::string& symbol :
           violation.violation.kind == Kind::symbol ? violation.violation.symbols : Strings{}) {
        Json& list = upgrades[policy.tag]["blacklisted_symbols"][violation.violation.library];
        if (const std::string name = symbol.substr(0, symbol.find('@')); !contains(list, name)) list.push_back(name);
      }
    }
  }
  const auto any = [&](Kind kind, std::string_view text) {
    return std::ranges::any_of(violations, [&](const auto& found) {
      return found.violation.kind == kind && (text.empty() || has(join(found.violation.symbols, " "), text));
    });
  };
  print_json(
      session.console,
      {{"version", kJsonVersion},
       {"wheel", base_name(analysis.package().path)},
       {"pure", false},
       {"overall_tag", analysis.tag()},
       {"sym_tag", symbol_tag.empty() ? "linux_" + analysis.graph.platform().arch : symbol_tag},
       {"pyfpe", any(Kind::python, "PyFPE_")},
       {"ucs2", any(Kind::python, "UCS2_")},
       {"unsupported_isa", any(Kind::isa, "")},
       {"versioned_symbols", versioned_symbols(analysis)},
       {"external_libs", policies.empty() ? Json::object() : Json(external_libraries(policies.front(), analysis))},
       {"policy_upgrades", upgrades}});
}

int run_lddtree(Session& session) {
  return session.for_each(session.options.inputs, [&](const std::string& path) { return lddtree(session, path); });
}

}  // namespace wheelfix::cli
