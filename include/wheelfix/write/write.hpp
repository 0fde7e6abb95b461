// The "write" step: a plan's result becomes a wheel or a file. Each appears whole or not at all.
#pragma once

#include <optional>

#include "wheelfix/io/draft.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/tree/read_wheel.hpp"
#include "wheelfix/zip/cache.hpp"

namespace wheelfix::write {

struct Settings {
  std::optional<int> level;       ///< if given, every member is compressed afresh
  std::optional<zip::Time> time;  ///< for every member
};

struct Written {
  std::uint64_t size = 0;
  Notes notes{};
};

/// Refuses a wheel that could not be written as PyPI wants it, and notes what writing will mend.
Notes review_input(const tree::PackedTree& wheel);

/// Whether writing the plan would give anything but the wheel that was read.
bool changes_anything(const plan::Plan& plan, const tree::Packing& packing, const Settings& settings);

/// The file name that the wheel's dist-info gives it. Throws if that is no wheel's name.
std::string file_name_for(const wheel::Package& package);

/// RECORD is made from the bytes that are written.
Written write_wheel(const plan::Plan& plan, const std::string& path, const Settings& settings, zip::Cache& cache,
                    Workers& workers, Drafted drafted = {});
Written write_file(const tree::File& file, const std::string& path);
/// These come before the plan's result, so that nothing is lost if the run is cut short.
void write_debug_files(const plan::Plan& plan, Workers& workers);

}  // namespace wheelfix::write
