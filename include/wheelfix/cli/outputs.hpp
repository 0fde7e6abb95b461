// No result of a run may replace one of its other inputs, or another of its results.
#pragma once

#include <map>

#include "wheelfix/cli/options.hpp"

namespace wheelfix::cli {

class Outputs {
 public:
  /// The files that the options name count as inputs too.
  Outputs(const Strings& inputs, const Options& options);

  /// Without those that are another path to an earlier one.
  [[nodiscard]] const Strings& inputs() const { return inputs_; }
  /// Throws unless `input`'s result may go to `output`. It may be asked again for the same pair.
  void claim(const std::string& output, const std::string& input);
  /// Claims it, makes its directory, and returns the path to write, which is behind any symbolic link.
  std::string prepare(const std::string& output, const std::string& input);

 private:
  Strings inputs_;
  // Both are by real path.
  std::map<std::string, std::string> read_;     ///< the name that each input was given by
  std::map<std::string, std::string> claimed_;  ///< the input whose result goes there
};

}  // namespace wheelfix::cli
