// The "write" step, which turns a plan's result into a wheel or a file. These functions only stage their output; the
// caller commits the transaction.
#pragma once

#include <optional>

#include "wheelfix/io/transaction.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/tree/read_wheel.hpp"
#include "wheelfix/zip/cache.hpp"

namespace wheelfix::write {

struct Settings {
  std::optional<int> level;       ///< if set, every file is recompressed at this level
  std::optional<zip::Time> time;  ///< if set, the timestamp for every file
  std::string renamed{};          ///< the file that the output replaces, if that has a different name
};

struct Written {
  std::uint64_t size = 0;
  Findings findings{};
};

/// Throws if the wheel cannot be rewritten in a form that PyPI accepts. Warns about an outdated RECORD and symlinks.
Findings validate_input(const tree::PackedTree& wheel);

/// True if writing the plan would produce anything other than the wheel that was read.
bool changes_anything(const plan::Plan& plan, const tree::Packing& packing, const Settings& settings);

/// Returns the file name according to the wheel's dist-info. Throws if that is not a valid wheel file name.
std::string file_name_for(const wheel::Package& package);

/// Stages the plan's result as a wheel. RECORD is regenerated from the bytes that are written.
Written write_wheel(const plan::Plan& plan, const std::string& path, const Settings& settings, zip::Cache& cache,
                    Workers& workers, Transaction& transaction);
/// Stages a single file at `path`, as the user gave it, and updates any RECORD or conda record that lists it.
Written write_bare_file(const tree::File& file, const std::string& path, Workers& workers, Transaction& transaction);
/// Stages a new file with these bytes.
void write_copy(const Content& content, const std::string& path, Transaction& transaction, std::uint32_t mode = 0666);
/// Stages the `--split-debug` files. Call this before staging the result, so that an interrupted commit loses nothing.
void write_debug_files(const plan::Plan& plan, Workers& workers, Transaction& transaction);

/// Returns the path to lock before changing `path`. For part of an environment, that is the whole environment, because
/// the edit depends on its RECORDs and other files.
std::string lock_path_for(const std::string& path);

}  // namespace wheelfix::write
