// The state that every command uses: options, console, catalogue, cache and worker threads.
#pragma once

#include <functional>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "wheelfix/io/transaction.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/tree/other_packages.hpp"
#include "wheelfix/zip/cache.hpp"

namespace wheelfix::cli {

/// Returns `paths` with each directory replaced by the wheels in it. Throws if a directory has no wheels.
Strings wheels_in(const Strings& paths);

class Session {
 public:
  Session(const Options& given, Console& terminal);
  ~Session();

  /// Returns the inputs. If none were given, returns the wheels in the first of `directories` that has any.
  [[nodiscard]] Strings inputs(const Strings& directories) const;
  /// Runs `task` on each input, continuing after a failure, and returns the highest exit code.
  int for_each(const Strings& paths, const std::function<int(const std::string&)>& task,
               const std::function<void(const std::string&, const Error&)>& failed = {});
  /// Prints and clears `findings`. They are headed by the input's name if there are several inputs.
  void print_warnings(const std::string& input);
  /// Opens the packages given with `--with`, and throws if one cannot be opened.
  const tree::OtherPackages& open_other_packages();
  /// Returns the `--with` packages. From a directory, selects only those that could be installed with `wheel`.
  std::vector<tree::Tree> other_packages_for(const tree::Tree& wheel);
  plan::Context context();
  /// Waits until no other run is changing `path`, then locks it for `transaction`. A dry run does not lock.
  void acquire_lock(const std::string& path, Transaction& transaction);

  const Options& options;
  Console& console;
  const gpu::Catalogue catalogue;
  resolve::SystemLibraries system_libraries;
  Findings findings;
  zip::Cache cache;
  Workers workers;  ///< declared after the members that its tasks use, so that it is destroyed first

 private:
  /// Opens a wheel named by an option, and caches it for later inputs.
  tree::Tree open_wheel(const std::string& path);

  bool has_several_inputs_ = false;
  std::map<std::string, tree::Tree> opened_;
  std::optional<tree::OtherPackages> other_packages_;
};

}  // namespace wheelfix::cli
