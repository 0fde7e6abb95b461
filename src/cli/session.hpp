// What a run of any command has at hand.
#pragma once

#include <functional>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "wheelfix/io/transaction.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/tree/other_packages.hpp"
#include "wheelfix/zip/cache.hpp"

namespace wheelfix::cli {

/// The paths, with each directory replaced by the wheels in it. Throws if one has none.
Strings wheels_in(const Strings& paths);

class Session {
 public:
  Session(const Options& given, Console& terminal);
  ~Session();

  /// The inputs, or with none, the wheels of the first of these directories that has any.
  [[nodiscard]] Strings inputs(const Strings& directories) const;
  /// Runs `task` on each input, going on after a failure, and returns the highest exit code.
  int for_each(const Strings& paths, const std::function<int(const std::string&)>& task,
               const std::function<void(const std::string&, const Error&)>& failed = {});
  /// Prints and clears `findings`. They are headed by the input's name if there are several inputs.
  void print_warnings(const std::string& input);
  /// Throws if something that `--with` names cannot be opened.
  const tree::OtherPackages& open_other_packages();
  /// What `--with` names. Of a directory, only what could be installed beside this wheel.
  std::vector<tree::Tree> other_packages_for(const tree::Tree& wheel);
  plan::Context context();
  /// Waits until no other run is changing `path`, and has the transaction hold it. A dry run holds nothing.
  void acquire_lock(const std::string& path, Transaction& transaction);

  const Options& options;
  Console& console;
  const gpu::Catalogue catalogue;
  resolve::SystemLibraries system_libraries;
  Findings findings;
  zip::Cache cache;
  Workers workers;  ///< after all that its tasks use

 private:
  /// A wheel that an option names is opened once, however many inputs need it.
  tree::Tree open_wheel(const std::string& path);

  bool has_several_inputs_ = false;
  std::map<std::string, tree::Tree> opened_;
  std::optional<tree::OtherPackages> other_packages_;
};

}  // namespace wheelfix::cli
