// The inputs of `show`, `tree` and `lddtree`.
#pragma once

#include "wheelfix/cli/session.hpp"
#include "wheelfix/cli/survey.hpp"

namespace wheelfix::cli {

Survey survey_wheel(Session& session, const std::string& path);
/// The tree of a directory or a bare ELF file.
std::optional<tree::Tree> read_unless_wheel(Session& session, const std::string& path);
/// Such a tree, as this machine would load it.
resolve::Graph load_from_disk(Session& session, const tree::Tree& tree);

/// `show --json`.
void print_auditwheel_show(Session& session, const Survey& survey);

}  // namespace wheelfix::cli
