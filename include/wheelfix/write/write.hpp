// The "write" step: a plan's result becomes a wheel or a file. These only stage: the caller commits.
#pragma once

#include <optional>

#include "wheelfix/io/transaction.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/tree/read_wheel.hpp"
#include "wheelfix/zip/cache.hpp"

namespace wheelfix::write {

struct Settings {
  std::optional<int> level;       ///< if given, every member is compressed afresh
  std::optional<zip::Time> time;  ///< for every member
  std::string renamed{};          ///< the file that the result stands in for, if that has another name
};

struct Written {
  std::uint64_t size = 0;
  Findings findings{};
};

/// Refuses a wheel that could not be written as PyPI wants it, and notes what writing will mend.
Findings review_input(const tree::PackedTree& wheel);

/// Whether writing the plan would give anything but the wheel that was read.
bool changes_anything(const plan::Plan& plan, const tree::Packing& packing, const Settings& settings);

/// The file name that the wheel's dist-info gives it. Throws if that is no wheel's name.
std::string file_name_for(const wheel::Package& package);

/// RECORD is made from the bytes that are written.
Written write_wheel(const plan::Plan& plan, const std::string& path, const Settings& settings, zip::Cache& cache,
                    Workers& workers, Transaction& transaction);
/// `path` is as the user gave it. If an installer's record lists the file, that follows.
Written write_bare_file(const tree::File& file, const std::string& path, Workers& workers, Transaction& transaction);
/// A new file with these bytes.
void write_copy(const Content& content, const std::string& path, Transaction& transaction, std::uint32_t mode = 0666);
/// These are staged before the plan's result, so that nothing is lost if the commit is cut short.
void write_debug_files(const plan::Plan& plan, Workers& workers, Transaction& transaction);

/// What a run that changes `path` must hold. A directory has the lock of its whole environment, whose RECORDs and
/// other files the edit depends on.
std::string lock_for(const std::string& path);

}  // namespace wheelfix::write
