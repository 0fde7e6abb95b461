// The parts of `show` that tell where the bytes go.
#pragma once

#include "wheelfix/check/sizes.hpp"
#include "wheelfix/cli/json.hpp"
#include "wheelfix/cli/session.hpp"

namespace wheelfix::cli {

/// A bar for a share of the total.
void print_share(Console& console, std::uint64_t size, std::uint64_t total, const std::string& name);
void print_stubs(Console& console, const tree::Tree& tree);
void print_savings(Console& console, const std::vector<check::Saving>& savings);
Json savings_json(const std::vector<check::Saving>& savings);

/// All of `show` for a directory or a bare file.
void show_sizes(Session& session, const tree::Tree& whole);

}  // namespace wheelfix::cli
