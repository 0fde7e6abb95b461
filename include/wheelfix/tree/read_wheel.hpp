// Reads a wheel into a tree.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/tree.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::tree {

/// A wheel's archive size, and the problems in its zip structure and RECORD. A `Tree` does not hold these.
struct Packing {
  std::uint64_t size = 0;
  std::vector<zip::Flaw> flaws{};
  std::vector<zip::Flaw> unfixable_flaws{};  ///< flaws that rewriting the archive would not fix
  std::vector<wheel::RecordError> record_errors{};
};

struct PackedTree {
  Tree tree;
  Packing packing;
};

struct ReadOptions {
  bool collect_mentions = false;
  /// Use RECORD's hashes without verifying them. For most non-ELF files, only the first bytes are then read.
  bool trust_record = false;
  /// Hash the largest file even if RECORD is trusted. If an edit changes only the end of that file, the new hash can
  /// resume from the saved hash state, which avoids a second pass over the slowest file.
  bool hash_largest = false;
  /// If RECORD is trusted and this returns false, no library is inflated, and the tree appears to have no ELF files.
  std::function<bool(const wheel::Package&)> needs_elf_info = [](const wheel::Package&) { return true; };
};

/// Reads a wheel. Every file is verified and hashed immediately, unless RECORD is trusted.
PackedTree read_wheel(const OpenFilePtr& file, Workers& workers, const ReadOptions& options = {});
/// Reads only the central directory and the metadata. Each file is verified on first use, with the help of an idle
/// worker if there is one.
Tree open_wheel(const std::string& path, Workers* helpers = nullptr);

}  // namespace wheelfix::tree
