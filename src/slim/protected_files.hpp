// The files that `slim` changes only if an option names them.
#pragma once

#include "wheelfix/plan/plan.hpp"

namespace wheelfix::slim {

struct ProtectedFiles {
  std::set<std::string> names;
  Findings findings;
};

/// Finds the files that reinstalling would not restore, and the ELF files for other architectures, which are data.
ProtectedFiles find_protected_files(const tree::Tree& tree, const plan::Context& context);

}  // namespace wheelfix::slim
