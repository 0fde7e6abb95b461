// Reads a wheel into a tree.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/tree.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::tree {

/// What is wrong with the way that a wheel is packed. A tree knows nothing of this.
struct Packing {
  std::uint64_t size = 0;
  std::vector<zip::Flaw> flaws{};
  std::vector<zip::Flaw> incurable{};  ///< flaws that writing the archive afresh would not cure
  std::vector<wheel::RecordFault> record_faults{};
};

struct PackedTree {
  Tree tree;
  Packing packing;
};

struct ReadOptions {
  bool collect_mentions = false;
  /// RECORD's hashes stand unverified, and of most members that are no ELF files only the first bytes are read.
  bool trust_record = false;
  /// The largest member is hashed all the same. If an edit then changes only its end, the new hash can go on from the
  /// old one's state there, which spares a second pass over the one member for which that takes longest.
  bool hash_largest = false;
};

/// Checks and hashes every member now, unless RECORD is trusted.
PackedTree read_wheel(const OpenFilePtr& file, Workers& workers, const ReadOptions& options = {});
/// Reads only the zip directory and the metadata. Each member is checked when it is first wanted, with the help of a
/// worker that is idle then.
Tree open_wheel(const std::string& path, Workers* helpers = nullptr);

}  // namespace wheelfix::tree
