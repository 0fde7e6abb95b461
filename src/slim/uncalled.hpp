// Selects the libraries that `slim` can stub, given a profile.
#pragma once

#include "wheelfix/slim/slim.hpp"

namespace wheelfix::slim {

struct Uncalled {
  plan::Revision stubs;
  std::map<std::string, std::string> kept;  ///< why each remaining uncalled library was not stubbed
  Strings others;  ///< the libraries that would have a stub if they were GPU libraries, largest first
};

Uncalled stub_uncalled(const tree::Tree& tree, const record::Profile& profile, const plan::Edits& edits,
                       const plan::Context& context);

}  // namespace wheelfix::slim
