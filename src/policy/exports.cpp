#include "wheelfix/policy/exports.hpp"

#include <bitset>
#include <unordered_map>

#include "wheelfix/io/toml.hpp"

namespace wheelfix::policy {
namespace {

/// Maps each symbol in a TOML table's lists to the keys of the lists that contain it.
using Index = std::unordered_map<std::string, Strings>;

Index index_of(const toml::table& table) {
  Index index;
  for (const auto& [key, list] : table) {
    for (const std::string& name : split_nonempty(toml_string(table, key.str()), " \n"))
      index[name].emplace_back(key.str());
  }
  return index;
}

Index index_of(std::string_view table_name) {
  const toml::table file = parse_embedded("exports.toml");
  return index_of(toml_table(file, table_name));
}

bool is_listed(const std::string& list, const std::string& symbol) {
  static const Index kPlatform = index_of("platform");
  const auto found = kPlatform.find(symbol);
  return found != kPlatform.end() && contains(found->second, list);
}

std::string first_list(const Index& index, const std::string& symbol) {
  const auto found = index.find(symbol);
  return found == index.end() ? "" : found->second.front();
}

/// libstdc++ exports thousands of symbols. All are in its own or reserved namespaces, so globs replace a list.
bool is_cxx_runtime_symbol(const std::string& symbol) {
  static const Strings kGlobs{"_ZS*",
                              "_ZNS*",
                              "_ZNK[SO]*",
                              "_ZNKRS*",
                              "_ZN[ORV]S*",
                              "_ZT[VISTC]S*",
                              "_ZT[VISTC]NS*",
                              "_ZT[hv]*_NS*",
                              "_ZGVNS*",
                              "_ZGTt*",
                              "_Z[nd][wal]*",
                              "_ZT[IS][a-zD]*",
                              "_ZT[IS]P[a-zD]*",
                              "_ZT[IS]PK[a-zD]*",
                              "_Z*N*__gnu_*",
                              "_Z*N*__cxxabiv1*",
                              "__cxa_*",
                              "__gxx_*",
                              "__dynamic_cast",
                              "__once_proxy",
                              "__atomic_flag_*"};
  return matches_any(kGlobs, symbol);
}

/// Maps each symbol that CPython has ever exported to a bit set of the minor versions that export it.
struct PythonExports {
  std::unordered_map<std::string, std::bitset<64>> releases;
  std::bitset<64> listed;
};

const PythonExports& python_exports() {
  static const PythonExports kExports = [] {
    PythonExports exports;
    for (const auto& [name, runs] : index_of("python")) {
      for (const std::string& run : runs) {
        const Strings ends = split(run, "-");
        for (auto minor = parse_number(ends.at(0)).value_or(0); minor <= parse_number(ends.at(1)); ++minor)
          exports.releases[name].set(minor);
      }
      exports.listed |= exports.releases[name];
    }
    return exports;
  }();
  return kExports;
}

bool exports_in(unsigned minor, const std::string& symbol) {
  const auto found = python_exports().releases.find(symbol);
  return found != python_exports().releases.end() && found->second.test(minor);
}

}  // namespace

bool python_defines(std::optional<unsigned> minor, const std::string& symbol) {
  const std::string_view name = std::string_view(symbol).substr(std::min(symbol.find_first_not_of('_'), symbol.size()));
  if (!name.starts_with("Py")) return name.starts_with("PY_") || name.starts_with("HPy") || name.starts_with("GraalPy");
  const bool is_listed = minor && *minor < python_exports().listed.size() && python_exports().listed.test(*minor);
  return !is_listed || exports_in(*minor, symbol);
}

bool any_python_exports(const std::string& symbol) {
  for (unsigned minor = 0; minor < python_exports().listed.size(); ++minor) {
    if (python_exports().listed.test(minor) && exports_in(minor, symbol)) return true;
  }
  return false;
}

bool has_export_list(unsigned minor) {
  return minor < python_exports().listed.size() && python_exports().listed.test(minor);
}

std::vector<unsigned> pythons_without(const std::string& symbol, unsigned minor) {
  std::vector<unsigned> minors;
  for (; minor < python_exports().listed.size(); ++minor) {
    if (python_exports().listed.test(minor) && !exports_in(minor, symbol)) minors.push_back(minor);
  }
  return minors;
}

bool libc_defines(Libc libc, const std::string& symbol) {
  // These globs add to the lists: linker-defined symbols, other architectures' helpers, and newer libc functions.
  static const Strings kAny{"_end",         "_edata",     "__bss_start", "_init",         "_fini",      "__aeabi_*",
                            "*__tls_get_*", "__*time64*", "__*64_r",     "__*stat64",     "__*times64", "__riscv_*",
                            "statx",        "renameat2",  "p*v2",        "posix_getdents"};
  static const Strings kGlibc{"__isoc23_*", "strlc[ap][ty]", "wcslc[ap][ty]", "__*lc[ap][ty]_chk",
                              "stdc_*",     "pidfd_*",       "_dl_*"};
  if (libc == Libc::musl) return is_listed("musl", symbol) || matches_any(kAny, symbol);
  return is_listed("glibc", symbol) || matches_any(kAny, symbol) || matches_any(kGlibc, symbol);
}

std::string platform_library_with(const std::string& symbol) {
  if (is_cxx_runtime_symbol(symbol)) return "libstdc++.so.6";
  if (is_listed("libgcc", symbol)) return "libgcc_s.so.1";
  if (is_listed("zlib", symbol)) return "libz.so.1";
  if (is_listed("libresolv", symbol)) return "libresolv.so.2";
  return is_listed("libnsl", symbol) ? "libnsl.so.1" : "";
}

bool has_known_exports(const std::string& library, Libc libc) {
  return python_loads(library) || is_loader(library, libc) ||
         contains(Strings{"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libresolv.so.2", "libnsl.so.1"}, library);
}

bool python_loads(const std::string& library) {
  return is_loader(library, Libc::glibc) ||
         contains(Strings{"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"},
                  library);
}

std::string first_abi3_with(const std::string& symbol) {
  static const Index kAbi3 = index_of("abi3");
  return first_list(kAbi3, symbol);
}

std::string first_release_with(const std::string& framework, const std::string& symbol) {
  static const std::map<std::string, Index> kTables = [] {
    const toml::table file = parse_embedded("exports.toml");
    std::map<std::string, Index> tables;
    for (const auto& [name, table] : toml_table(file, "stable"))
      tables[std::string(name.str())] = index_of(*table.as_table());
    return tables;
  }();
  return kTables.contains(framework) ? first_list(kTables.at(framework), symbol) : "";
}

}  // namespace wheelfix::policy
