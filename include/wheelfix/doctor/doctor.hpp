// `doctor`: runs the rules of `wheelfix check` on an installed environment, as this system would load it.
// `check::assess` decides how severe each finding is, and `fixes.cpp` adds the command that fixes it. With `--import`,
// the environment's Python has the last word (`imports.cpp`).
#pragma once

#include <chrono>

#include "wheelfix/check/check.hpp"
#include "wheelfix/resolve/system_libraries.hpp"
#include "wheelfix/tree/read_environment.hpp"

namespace wheelfix::doctor {

struct Request {
  /// If `driver` is empty, the system's own NVIDIA driver is checked.
  check::Options options;
  Strings packages;  ///< globs for the distributions to check; all are checked if there are none
  Strings imports;   ///< the names and globs of the modules to import; nothing is run if there are none
  std::chrono::seconds import_timeout;
};

struct Diagnosis {
  std::string name;
  std::string version;  ///< empty if the distribution has no dist-info
  Findings findings{};
  bool is_package = true;  ///< false for the entry "python"
};

struct ImportCounts {
  std::size_t tried = 0;
  std::size_t failed = 0;
};

struct DoctorReport {
  /// One entry for each selected distribution, and one called "python" for findings that belong to none.
  std::vector<Diagnosis> diagnoses;
  std::size_t unchecked = 0;  ///< the number of files skipped: executables, and libraries for other platforms
  ImportCounts imports{};
  bool is_empty = false;  ///< nothing is installed, with or without metadata
};

DoctorReport diagnose(const tree::Environment& environment, const Request& request, const gpu::Catalogue& catalogue,
                      const resolve::SystemLibraries& system_libraries, Workers& workers);

}  // namespace wheelfix::doctor
