// Moves a section's fat binaries together, and takes the room behind them out of the file.
#pragma once

#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::gpu {

/// Where that is not safe, the containers stay where they are, and a note says why.
Rewritten close_up(const Rewritten& file, Findings& findings);

}  // namespace wheelfix::gpu
