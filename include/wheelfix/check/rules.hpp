// A rule is a function that looks at the subject and reports. To add one, declare it here and list it in check.cpp.
#pragma once

#include "wheelfix/check/check.hpp"

namespace wheelfix::check {

struct Subject {
  const resolve::Contents& contents;
  const resolve::Site& site;
  const resolve::Graph& graph;
  const Options& options;
  const gpu::Catalogue& catalogue;
  Workers& workers;

  /// Calls `visit` with each load and each of its edges that starts at one of the wheel's own files.
  void for_each_edge(const std::function<void(const resolve::Load&, const resolve::Edge&)>& visit) const;
  /// A command that edits this wheel, for a hint.
  [[nodiscard]] std::string command(std::string_view arguments) const;
};

class Report {
 public:
  Report(std::string rule, Findings& findings) : rule_(std::move(rule)), findings_(findings) {}

  void error(const std::string& file, const std::string& message, const std::string& hint) {
    findings_.push_back({rule_, Severity::error, file, message, hint});
  }
  void warning(const std::string& file, const std::string& message, const std::string& hint) {
    findings_.push_back({rule_, Severity::warning, file, message, hint});
  }
  /// True the first time for each file and topic: several roots may lead to one fault.
  bool first(const std::string& file, const std::string& topic) { return told_.emplace(file, topic).second; }

 private:
  std::string rule_;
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
