#include "wheelfix/policy/policy.hpp"

#include <fmt/format.h>

#include <map>

#include "wheelfix/io/toml.hpp"

namespace wheelfix::policy {

std::string_view name_of(Libc libc) {
  if (libc == Libc::android) return "android";
  return libc == Libc::glibc ? "glibc" : "musl";
}

std::optional<Tag> Tag::parse(std::string_view text) {
  static const std::map<std::string, unsigned> kLegacy{{"manylinux1", 5}, {"manylinux2010", 12}, {"manylinux2014", 17}};
  const Strings fields = split(text, "_");
  const auto number = [&](std::size_t i) { return static_cast<unsigned>(parse_number(fields[i]).value_or(0)); };
  const auto arch_from = [&](std::ptrdiff_t i) { return join({fields.begin() + i, fields.end()}, "_"); };
  if (fields.size() < 2) return std::nullopt;
  if (fields[0] == "linux") return Tag{std::nullopt, 0, 0, arch_from(1)};
  if (kLegacy.contains(fields[0])) return Tag{Libc::glibc, 2, kLegacy.at(fields[0]), arch_from(1)};
  if (fields.size() < 3 || number(1) == 0) return std::nullopt;
  if (fields[0] == "android")
    return Tag{Libc::android, number(1), 0, arch_from(2) == "arm64_v8a" ? "aarch64" : arch_from(2)};
  if (fields.size() < 4 || !parse_number(fields[2]) || (fields[0] != "manylinux" && fields[0] != "musllinux"))
    return std::nullopt;
  return Tag{fields[0] == "manylinux" ? Libc::glibc : Libc::musl, number(1), number(2), arch_from(3)};
}

std::string arch_of(const elf::ElfInfo& elf_info) {
  const auto& [format, code] = elf_info.machine;
  const bool little = format.order == std::endian::little;
  const bool hard_float =
      (elf_info.flags & EF_ARM_EABIMASK) == EF_ARM_EABI_VER5 && (elf_info.flags & EF_ARM_ABI_FLOAT_HARD) != 0;
  if (code == EM_X86_64 && format.wide) return "x86_64";
  if (code == EM_386) return "i686";
  if (code == EM_AARCH64 && format.wide && little) return "aarch64";
  if (code == EM_ARM && little && hard_float) return "armv7l";
  if (code == EM_PPC64) return little ? "ppc64le" : "ppc64";
  if (code == EM_S390 && format.wide) return "s390x";
  if (code == EM_RISCV && format.wide) return "riscv64";
  if (code == elf::kLoongArch && format.wide) return "loongarch64";
  return fmt::format("machine{}_{}bit", code, format.word() * 8);
}

std::optional<Libc> libc_of(const elf::ElfInfo& elf_info, Libc expected) {
  Strings names = elf_info.linkage.needed;
  names.push_back(base_name(elf_info.linkage.interpreter.value_or("")));
  for (const std::string& name : names) {
    if (name == "libc.so.6" || name == "libm.so.6" || is_loader(name, Libc::glibc)) return Libc::glibc;
    if (name.starts_with("libc.musl-") || name.starts_with("ld-musl-")) return Libc::musl;
  }
  if (contains(names, "libc.so")) return expected == Libc::android ? Libc::android : Libc::musl;
  return std::nullopt;
}

std::optional<Libc> libc_in_name(const std::string& name) {
  if (matches("*.*-linux-musl*.so", base_name(name))) return Libc::musl;
  if (matches("*.*-linux-android*.so", base_name(name))) return Libc::android;
  return std::nullopt;
}

bool is_libpython(const std::string& name) {
  // Matches libpython3.so, libpython3.12.so.1.0 and libpython3.13td.so, but not libpython3_bridge.so.
  return matches("libpython[23].*", name) && is_library_name(name) &&
         LibraryName(name).stem.find_first_not_of("0123456789.dmtu", std::string_view("libpython").size()) ==
             std::string::npos;
}

bool is_loader(const std::string& name, Libc libc) {
  if (libc == Libc::glibc) return name.starts_with("ld-linux") || name == "ld64.so.1" || name == "ld64.so.2";
  return libc == Libc::musl &&
         matches_any({"ld-musl-*", "libc.*", "libpthread.*", "librt.*", "libm.*", "libdl.*", "libutil.*", "libxnet.*"},
                     name);
}

bool wants_executable_stack(const elf::ElfInfo& elf_info) {
  if (elf_info.linkage.stack != elf::Stack::unmarked) return elf_info.linkage.stack == elf::Stack::executable;
  return contains(std::vector<elf::Word>{EM_X86_64, EM_386, EM_S390, EM_ARM}, elf_info.machine.code);
}

namespace {

const toml::table& tables() {
  static const toml::table kTables = parse_embedded("policies.toml");
  return kTables;
}

std::string_view family_of(Libc libc) {
  if (libc == Libc::android) return "android";
  return libc == Libc::glibc ? "manylinux" : "musllinux";
}

void accumulate(Policy& policy, const toml::table& table, const std::string& arch) {
  extend(policy.libraries, toml_strings(table, "libraries"));
  for (const std::string& version : toml_strings(toml_table(table, "versions"), arch)) policy.versions.insert(version);
  for (const std::string_view key : {"forbid", "permit"}) {
    for (const auto& [library, node] : toml_table(table, key)) {
      std::set<std::string>& forbidden = policy.forbidden[std::string(library.str())];
      for (const std::string& symbol : toml_strings(toml_table(table, key), library.str())) {
        if (key == "forbid") forbidden.insert(symbol);
        if (key == "permit") forbidden.erase(symbol);
      }
    }
  }
}

Strings symbols_where(const elf::ElfInfo& elf_info, const auto& test) {
  Strings symbols;
  for (const elf::Import& import : elf_info.imports) {
    if (!import.copied && test(import)) symbols.push_back(import.spelled());
  }
  return symbols;
}

}  // namespace

bool Policy::provides(const std::string& library) const {
  return contains(libraries, library) || is_loader(library, parsed.libc.value_or(Libc::glibc));
}

bool Policy::allows(const std::string& version) const {
  if (parsed.libc != Libc::glibc || versions.contains(version)) return true;
  // These versions have no number. Some Linux distributions backport them, but only glibc 2.43 guarantees them.
  if (contains(Strings{"GLIBC_ABI_GNU2_TLS", "GLIBC_ABI_GNU_TLS", "GLIBC_ABI_DT_X86_64_PLT"}, version))
    return parsed.minor >= 43;
  const Strings fields = split(version, "_.");
  if (fields.size() >= 3 && fields[0] == "GLIBC" && fields[1] == "2")
    return parse_number(fields[2]).value_or(999) <= parsed.minor;
  return fields.empty() || !contains(Strings{"GLIBC", "GLIBCXX", "CXXABI", "GCC", "LIBATOMIC", "ZLIB"}, fields[0]);
}

std::vector<Policy> policies_for(const Platform& platform) {
  const std::string arch = platform.libc == Libc::android && platform.arch == "aarch64" ? "arm64_v8a" : platform.arch;
  std::vector<Policy> policies;
  Policy policy;
  for (const toml::table* table : toml_tables(tables(), family_of(platform.libc))) {
    accumulate(policy, *table, platform.arch);
    if (!toml_table(*table, "versions").contains(platform.arch)) continue;
    policy.tag = toml_string(*table, "name") + "_" + arch;
    policy.alias = table->contains("alias") ? toml_string(*table, "alias") + "_" + arch : "";
    policy.parsed = Tag::parse(policy.tag).value_or(Tag{});
    policies.push_back(policy);
  }
  return policies;
}

std::optional<Policy> policy_for(const std::string& tag) {
  const std::optional<Tag> parsed = Tag::parse(tag);
  if (!parsed || !parsed->libc) return std::nullopt;
  const auto version = [](const Tag& other) { return std::pair(other.major, other.minor); };
  std::optional<Policy> best;
  for (const Policy& policy : policies_for({*parsed->libc, parsed->arch})) {
    if (version(policy.parsed) <= version(*parsed)) best = policy;
  }
  if (best && version(best->parsed) != version(*parsed)) {
    best->tag = tag;
    best->alias.clear();
    best->parsed = *parsed;
  }
  return best;
}

void require_known_tag(const std::string& plat) {
  if (plat.empty() || plat == "auto" || plat.starts_with("linux_") || policy_for(plat)) return;
  throw usage_error("unsupported platform tag in `--plat {}`", plat)
      .with_note("wheelfix has no policy for that tag")
      .with_hint("pass a tag such as `manylinux_2_28_x86_64` or `musllinux_1_2_aarch64`");
}

std::vector<Violation> violations(const Policy& policy, const elf::ElfInfo& elf_info, const Strings& from_system,
                                  bool check_isa) {
  using Kind = Violation::Kind;
  std::vector<Violation> found;
  // In `text`, `{0}` is the list of symbols and `{1}` is the library.
  const auto add = [&](Kind kind, const std::string& library, const Strings& symbols, std::string_view text) {
    if (!symbols.empty())
      found.push_back({kind, library, fmt::format(fmt::runtime(text), format_list(symbols, 4), library), symbols});
  };
  for (const std::string& library : from_system) {
    if (!policy.provides(library)) found.push_back({Kind::library, library, fmt::format("depends on `{}`", library)});
    Strings too_new;
    for (const elf::VersionNeed& need : elf_info.version_needs) {
      if (need.file != library || need.weak || policy.allows(need.version)) continue;
      const Strings users = symbols_where(
          elf_info, [&](const auto& import) { return import.file == library && import.version == need.version; });
      extend(too_new, users.empty() ? Strings{need.version} : users);
    }
    add(Kind::version, library, too_new, "requires {0} from `{1}`");
    if (const auto banned = policy.forbidden.find(library); banned != policy.forbidden.end()) {
      add(Kind::symbol, library,
          symbols_where(elf_info,
                        [&](const auto& import) { return !import.weak && banned->second.contains(import.name); }),
          "requires {0} from `{1}` (undefined on some systems)");
    }
  }
  const bool supports_relr = policy.parsed.libc == Libc::glibc ? policy.parsed.minor >= 36 : policy.parsed.minor != 1;
  if (elf_info.demands.packed_relocations && !supports_relr && found.empty())
    found.push_back(
        {Kind::version, "libc.so.6", "uses packed relocations (DT_RELR) that older versions of ld.so ignore"});
  if (check_isa && elf_info.isa_level > 1)
    found.push_back({Kind::isa, "", fmt::format("requires an x86-64-v{} processor", elf_info.isa_level)});
  add(Kind::python, "python",
      symbols_where(elf_info,
                    [](const auto& import) {
                      return import.name.starts_with("PyFPE_") || import.name.starts_with("PyUnicodeUCS2_");
                    }),
      "requires {0} (defined only by special builds of Python)");
  return found;
}

}  // namespace wheelfix::policy
