// The "write" step: planned contents become a wheel, with RECORD made from the bytes written.
#pragma once

#include <optional>

#include "wheelfix/resolve/contents.hpp"
#include "wheelfix/zip/cache.hpp"

namespace wheelfix::plan {

struct WriteSettings {
  std::optional<int> level;       ///< if given, every member is compressed afresh
  std::optional<zip::Time> time;  ///< for every member
};

struct Change {
  std::string action;  ///< "add", "patch" or "drop"
  std::string member;
};

/// Puts changed METADATA and WHEEL into their members, and lists how the members differ from those that were read.
std::vector<Change> settle(resolve::Contents& contents, const Strings& names_read);

/// Refuses a wheel that could not be written as PyPI wants it, and notes what writing will mend.
void review_input(const resolve::Contents& contents, Notes& notes);

/// The file name that the wheel's dist-info gives it. Throws if that is no wheel's name.
std::string file_name_for(const wheel::Package& package);

/// Returns the size of the file.
std::uint64_t write_wheel(resolve::Contents contents, const std::string& path, std::optional<std::uint32_t> mode,
                          const WriteSettings& settings, zip::Cache& cache, Workers& workers, Notes& notes);
void write_file(const resolve::Member& member, const std::string& path, std::uint32_t mode);

}  // namespace wheelfix::plan
