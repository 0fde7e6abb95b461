// The files that `slim` removes. Each function leaves those that the edits do not select.
#pragma once

#include "wheelfix/slim/slim.hpp"

namespace wheelfix::slim {

/// Those that the catalogue knows to be unused, unless something names them or the profile has seen them.
plan::Revision remove_unused(const tree::Tree& tree, const Options& options, const plan::Context& context);

/// Those of a kind, but for what an import needs. Its findings say what stops working.
plan::Revision drop_kind(const tree::Tree& tree, Kind kind, const plan::Edits& edits, const plan::Context& context);

}  // namespace wheelfix::slim
