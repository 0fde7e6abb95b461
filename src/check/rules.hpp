// A rule is a function that inspects a `RuleContext` and adds findings to a `Report`. To add a rule, name it in
// io/finding.hpp, declare it here, and list it in check.cpp with its scope.
#pragma once

#include <set>

#include "wheelfix/check/check.hpp"
#include "wheelfix/resolve/devices.hpp"

namespace wheelfix::check {

struct RuleContext : CheckContext {
  const resolve::Distribution* distribution = nullptr;  ///< null for the load rules
  std::vector<const resolve::Load*> loads{};            ///< one for each root of an installed distribution
  tree::Packing packing{};                              ///< the wheel's archive details, if it was read from one

  /// The device code of the files in use, read on first use. An environment is too large for a search of all data, so
  /// only the usual sections are searched unless `--gpu-arch` is given.
  Lazy<std::vector<resolve::DeviceFile>> devices{[this] {
    const bool is_quick = is_installed() && options.gpus.empty();
    return resolve::read_device_files(files_in_use(), workers,
                                      is_quick ? gpu::Search::usual_sections : gpu::Search::all_data);
  }};

  [[nodiscard]] const tree::Tree& tree() const {
    return distribution == nullptr ? installation.tree() : distribution->tree;
  }
  [[nodiscard]] const wheel::Package& package() const { return *distribution->package; }
  [[nodiscard]] bool is_installed() const { return tree().is_on_disk(); }
  /// Returns the severity of a problem that only PyPI rejects. Wheels checked with `--together` only need to install.
  [[nodiscard]] Severity pypi_rejection_severity() const { return options.together ? Severity::note : Severity::error; }
  /// Returns all files of a wheel, or the files of an installed distribution that load on this system.
  [[nodiscard]] std::vector<tree::FilePtr> files_in_use() const;
  [[nodiscard]] resolve::PythonLoadHints& load_hints() const { return installation.load_hints(catalogue); }
  [[nodiscard]] Occurrence at(const resolve::Load& load, resolve::NodeIndex node) const;
  [[nodiscard]] Occurrence at(const resolve::Load& load, const resolve::Edge& edge) const;
  [[nodiscard]] policy::Libc libc() const { return graph.platform().libc; }
  [[nodiscard]] bool is_vendor_library(const std::string& name) const { return catalogue.vendor(name) != nullptr; }
  /// Calls `visit` once for each dependency of one of the tree's own files, with the first load and edge that have it.
  void for_each_dependency(const std::function<void(const resolve::Load&, const resolve::Edge&)>& visit) const;
  /// Returns a wheelfix command on this wheel, in backticks, for use in a hint.
  [[nodiscard]] std::string command(std::string_view arguments) const;
};

/// Collects one rule's findings. Each method that adds a finding returns it, so that the rule can add notes and
/// subjects.
class Report {
 public:
  Report(Rule rule, Findings& findings) : rule_(rule), findings_(findings) {}

  Finding& add(Severity severity, const std::string& file, const std::string& message, const Hints& hints) {
    return findings_.emplace_back(Finding{rule_, severity, file, message, hints});
  }
  Finding& error(const std::string& file, const std::string& message, const Hints& hints) {
    return add(Severity::error, file, message, hints);
  }
  Finding& warning(const std::string& file, const std::string& message, const Hints& hints) {
    return add(Severity::warning, file, message, hints);
  }
  Finding& note(const std::string& file, const std::string& message, const Hints& hints) {
    return add(Severity::note, file, message, hints);
  }
  /// Returns the number of findings so far, of all rules.
  [[nodiscard]] std::size_t size() const { return findings_.size(); }
  /// Returns true only the first time for each file and topic. Several roots may run into the same problem.
  bool first(const std::string& file, const std::string& topic) { return reported_.emplace(file, topic).second; }

 private:
  Rule rule_;
  Findings& findings_;
  std::set<std::pair<std::string, std::string>> reported_;
};

constexpr const char* kRebuild = "rebuild the wheel with an up-to-date build backend";

/// Returns a hint to depend on the vendor's wheel of a library, or "" if the catalogue knows none.
std::string link_hint(const std::string& library, const gpu::Catalogue& catalogue);

/// Returns a note with the chain of libraries through which `node` is loaded, or "" for the root.
std::string load_chain_note(const resolve::Load& load, resolve::NodeIndex node);

// rules/contents.cpp
void check_contents_policy(const RuleContext& context, Report& report);

// rules/elf.cpp
void check_elf(const RuleContext& context, Report& report);
void check_execstack(const RuleContext& context, Report& report);
void check_static_tls(const RuleContext& context, Report& report);
void check_page_size(const RuleContext& context, Report& report);
void check_driver(const RuleContext& context, Report& report);
void check_cxx_runtime(const RuleContext& context, Report& report);
void check_fast_math(const RuleContext& context, Report& report);
void check_executable(const RuleContext& context, Report& report);
void check_rpath(const RuleContext& context, Report& report);
void check_duplicate(const RuleContext& context, Report& report);
void check_libpython(const RuleContext& context, Report& report);
void check_debug_info(const RuleContext& context, Report& report);
void check_licence(const RuleContext& context, Report& report);

// rules/environment.cpp
void check_installed_driver(const RuleContext& context, Report& report);
void check_sanitizer(const RuleContext& context, Report& report);
void check_system_components(const RuleContext& context, Report& report);
void check_opened_by_name(const RuleContext& context, Report& report);
void check_compiler(const RuleContext& context, Report& report);
void check_global_symbols(const RuleContext& context, Report& report);
void check_import_order(const RuleContext& context, Report& report);
void check_generation(const RuleContext& context, Report& report);

// rules/installed.cpp
void check_foreign_platform(const RuleContext& context, Report& report);
void check_installed_imports(const RuleContext& context, Report& report);
void check_pins_of_extras(const RuleContext& context, Report& report);
void check_stubs_on_import(const RuleContext& context, Report& report);
/// Returns true if a requirement allows one version, as `==2.0` does, or a few of one minor version.
bool is_exact_pin(const std::string& requirement);

// rules/gpu.cpp
void check_gpu_arch(const RuleContext& context, Report& report);
void check_driver_version(const RuleContext& context, Report& report);
void check_import_without_driver(const RuleContext& context, Report& report);
void check_unused_driver(const RuleContext& context, Report& report);
void check_optional_copies(const RuleContext& context, Report& report);
void check_driver_names(const RuleContext& context, Report& report);
void check_dlopen(const RuleContext& context, Report& report);

// rules/imports.cpp
void check_own_imports(const RuleContext& context, Report& report);
void check_allowed_generation(const RuleContext& context, Report& report);
void check_imports_from_c(const RuleContext& context, Report& report);

// rules/loading.cpp
void check_unresolved(const RuleContext& context, Report& report);
void check_companion(const RuleContext& context, Report& report);
void check_cuda_version(const RuleContext& context, Report& report);
void check_host(const RuleContext& context, Report& report);
void check_cache_links(const RuleContext& context, Report& report);
void check_stubs(const RuleContext& context, Report& report);
void check_stub_calls(const RuleContext& context, Report& report);

// rules/metadata_fields.cpp
void check_metadata_fields(const RuleContext& context, Report& report);
void check_metadata_values(const RuleContext& context, Report& report);

// rules/package.cpp
void check_archive(const RuleContext& context, Report& report);
void check_metadata(const RuleContext& context, Report& report);
void check_symlink(const RuleContext& context, Report& report);
void check_size(const RuleContext& context, Report& report);
void check_tag(const RuleContext& context, Report& report);
void check_record(const RuleContext& context, Report& report);

// rules/python.cpp
void check_module(const RuleContext& context, Report& report);
void check_abi3(const RuleContext& context, Report& report);

// rules/requirements.cpp
void check_requirement(const RuleContext& context, Report& report);
void check_requirement_conflicts(const RuleContext& context, Report& report);
void check_shared_paths(const RuleContext& context, Report& report);
void check_torch_abi(const RuleContext& context, Report& report);

// rules/symbols.cpp
void check_symbol(const RuleContext& context, Report& report);
void check_namesakes(const RuleContext& context, Report& report);
void check_unused(const RuleContext& context, Report& report);

// variant.cpp
/// Returns the GPUs of `--gpu-arch` that the wheel must support. For a variant, those are the GPUs that select it.
gpu::Archs gpus_to_support(const RuleContext& context);
/// Returns true if the wheel is a variant that installers do not select with the driver of `--driver`.
bool is_variant_for_newer_driver(const RuleContext& context);
void check_variant(const RuleContext& context, Report& report);

}  // namespace wheelfix::check
