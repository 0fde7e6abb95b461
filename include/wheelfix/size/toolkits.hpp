// An image that starts from NVIDIA's has a whole CUDA in it, and its wheels mostly bring a second.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/machine/machine.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::size {

struct IdleToolkit {
  std::string directory;
  std::uint64_t size = 0;  ///< of its libraries
};

/// The machine's directories of CUDA libraries from which the graph takes nothing, though it loads such libraries.
std::vector<IdleToolkit> find_idle_toolkits(const resolve::Graph& graph, const Machine& machine,
                                            const gpu::Catalogue& catalogue);

}  // namespace wheelfix::size
