// The options from the command line and the configuration file.
#pragma once

#include <optional>

#include <set>
#include "wheelfix/bundle/options.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/slim/slim.hpp"

namespace wheelfix::cli {

struct Command;

struct Options {
  const Command* command = nullptr;
  Strings inputs;

  // All commands
  unsigned jobs = 0;
  bool quiet = false;
  std::int64_t verbosity = 0;
  bool dry_run = false;
  std::string format = "text";
  std::string config;
  Strings catalogues;

  // edit and bundle
  plan::Edits edits;
  plan::EditSteps scoped_edits;  ///< the configuration file's edits, which are applied before `edits`
  Strings prints;                ///< the `--print-*` flags without their prefix, such as "needed"
  std::string output;
  std::string wheel_dir;
  std::optional<int> level;
  bool trust_record = false;
  std::string cache;
  std::string cache_size = "10GiB";
  /// Other commands also use its `exclude`, `preloaded`, `ignore`, `plat` and `disable_isa_check`.
  bundle::Options bundle;
  std::optional<std::string> ldpaths;
  bool allow_pure = false;
  bool as_repair = false;  ///< `bundle` was invoked as `repair`, auditwheel's name for it

  // record and slim
  Strings program;  ///< the command to record
  std::string profile;
  std::set<slim::Kind> drop;

  // check, doctor, show, diff and tree
  std::string root;
  Strings packages;
  Strings imports;
  unsigned import_timeout = 120;  ///< in seconds
  Strings with;
  Strings gpu_archs;
  std::string max_size;
  check::Contents contents;
  std::string max_growth;
  bool fail_on_loss = false;
  Strings allow_loss;
  bool together = false;
  std::string driver;
  std::string baseline;
  bool strict = false;
  bool auditwheel_json = false;
  std::string why;
  bool dot = false;

  /// `-z` overrides `--trust-record`: every file is then decompressed and hashed again, so it must be verified.
  [[nodiscard]] bool trusts_record() const { return trust_record && !level; }
  [[nodiscard]] bool json() const { return format == "json"; }
};

/// Returns nullopt after printing the help or the version. Throws on a usage error.
std::optional<Options> parse_arguments(Strings arguments);

}  // namespace wheelfix::cli
