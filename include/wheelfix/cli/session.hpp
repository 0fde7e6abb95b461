// What a run of any command has at hand, and the commands themselves.
#pragma once

#include <functional>

#include "wheelfix/cli/console.hpp"
#include "wheelfix/cli/options.hpp"
#include "wheelfix/resolve/provider.hpp"
#include "wheelfix/zip/cache.hpp"

namespace wheelfix::cli {

class Session {
 public:
  Session(const Options& given, Console& terminal);
  ~Session();

  /// The inputs, or with none, the wheels of the first of these directories that has any.
  [[nodiscard]] Strings inputs(const Strings& directories) const;
  /// Runs `task` on each input, going on after a failure, and returns the highest exit code.
  int for_each(const Strings& paths, const std::function<int(const std::string&)>& task,
               const std::function<void(const std::string&, const Error&)>& failed = {});
  /// The wheels of `--with`.
  std::vector<resolve::ProviderPtr> siblings();
  plan::Context context() { return {catalogue, host, workers, notes, options.bundle.from}; }

  const Options& options;
  Console& console;
  const gpu::Catalogue catalogue;
  resolve::Host host;
  Notes notes;
  zip::Cache cache;
  Workers workers;  ///< last, so that its tasks end before what they use
};

/// Each returns the exit code.
int run_edit(Session& session);
int run_bundle(Session& session);
int run_check(Session& session);
int run_show(Session& session);
int run_tree(Session& session);
int run_lddtree(Session& session);

bool is_elf(const File& file);
/// Throws unless the file is a program or a library.
resolve::LibraryPtr open_elf(const std::string& path);

}  // namespace wheelfix::cli
