// What every step of planning may consult.
#pragma once

#include "wheelfix/check/check.hpp"
#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/resolve/host.hpp"

namespace wheelfix::plan {

struct Context {
  const gpu::Catalogue& catalogue;
  resolve::Host& host;
  Workers& workers;
  /// Opens a wheel that an option names.
  std::function<tree::Tree(const std::string& path)> open_wheel{};
  Strings from{};  ///< where the user said that libraries are
  gpu::FrameCache frames{};
  /// Is told of each member of another wheel that the plan will probably take as it is, under its new name.
  std::function<void(const tree::Listing&)> expect_copy{};
};

}  // namespace wheelfix::plan
