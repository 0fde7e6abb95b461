// A rule is a function that looks at the subject and reports. To add one, declare it here and list it in check.cpp.
#pragma once

#include <set>

#include "wheelfix/check/check.hpp"

namespace wheelfix::check {

struct Subject {
  const resolve::Installation& installation;
  const resolve::Graph& graph;
  const tree::Packing& packing;  ///< empty for the load rules
  const Options& options;
  const gpu::Catalogue& catalogue;
  Workers& workers;

  [[nodiscard]] const tree::Tree& tree() const { return installation.tree(); }
  [[nodiscard]] policy::Libc libc() const { return graph.platform().libc; }
  /// Calls `visit` once for each dependency of one of the tree's own files, with the first load and edge that have it.
  void for_each_dependency(const std::function<void(const resolve::Load&, const resolve::Edge&)>& visit) const;
  /// A command that edits this wheel, for a hint.
  [[nodiscard]] std::string command(std::string_view arguments) const;
};

/// Each method that adds a finding returns it, for the rule to say more. Without that, its cause is its message.
class Report {
 public:
  Report(std::string_view rule, bool stops_bundle, Findings& findings)
      : rule_(rule), stops_bundle_(stops_bundle), findings_(findings) {}

  Finding& add(Severity severity, const std::string& file, const std::string& message, const std::string& hint) {
    return findings_.emplace_back(
        Finding{rule_, severity, file, message, hint, message, "", stops_bundle_ && severity == Severity::error});
  }
  Finding& error(const std::string& file, const std::string& message, const std::string& hint) {
    return add(Severity::error, file, message, hint);
  }
  Finding& warning(const std::string& file, const std::string& message, const std::string& hint) {
    return add(Severity::warning, file, message, hint);
  }
  Finding& note(const std::string& file, const std::string& message, const std::string& hint) {
    return add(Severity::note, file, message, hint);
  }
  /// True the first time for each file and topic: several roots may lead to one fault.
  bool first(const std::string& file, const std::string& topic) { return told_.emplace(file, topic).second; }

 private:
  std::string rule_;
  bool stops_bundle_;
  Findings& findings_;
  std::set<std::pair<std::string, std::string>> told_;
};

// package_rules.cpp: the archive and its metadata
void check_archive(const Subject& subject, Report& report);
void check_record(const Subject& subject, Report& report);
void check_metadata(const Subject& subject, Report& report);
void check_tag(const Subject& subject, Report& report);
void check_size(const Subject& subject, Report& report);

// file_rules.cpp: each ELF file by itself
void check_elf(const Subject& subject, Report& report);
void check_execstack(const Subject& subject, Report& report);
void check_driver(const Subject& subject, Report& report);
void check_rpath(const Subject& subject, Report& report);
void check_duplicate(const Subject& subject, Report& report);
void check_libpython(const Subject& subject, Report& report);
void check_debug_info(const Subject& subject, Report& report);
void check_licence(const Subject& subject, Report& report);

// load_rules.cpp: what the loader would do
void check_unresolved(const Subject& subject, Report& report);
void check_symbol(const Subject& subject, Report& report);
void check_companion(const Subject& subject, Report& report);
void check_cuda_version(const Subject& subject, Report& report);

void check_host(const Subject& subject, Report& report);

// unused_rule.cpp: dependencies that could go
void check_unused(const Subject& subject, Report& report);

// device_rules.cpp: GPU code
void check_gpu_arch(const Subject& subject, Report& report);

}  // namespace wheelfix::check
