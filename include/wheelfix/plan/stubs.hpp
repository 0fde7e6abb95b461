// The edit that replaces libraries by stubs.
#pragma once

#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::plan {

/// `--stub`.
Revision stub_matching(const tree::Tree& tree, const Edits& step, const Context& context);

/// The graph from which to tell what a stub must define.
resolve::Graph graph_for_stubs(const resolve::Installation& installation, const Context& context);
/// Replaces the libraries of these names.
Revision stub_libraries(const resolve::Installation& installation, const resolve::Graph& graph,
                        const std::set<std::string>& names, const Context& context);

}  // namespace wheelfix::plan
