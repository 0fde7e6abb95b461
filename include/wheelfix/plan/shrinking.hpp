// `--shrink-rpath`, for our own command line and for patchelf's.
#pragma once

#include "wheelfix/resolve/host.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::plan {

struct Shrinking {
  std::string allowed_prefixes;
  bool is_inherited;  ///< the needs of the libraries that it loads count too, as they do for DT_RPATH
};

/// The entries of a file's search path that stay. As with patchelf, an empty one goes, a relative one stays, and an
/// absolute one stays if it is allowed and is the first to hold some needed library.
Strings shrunk_path(const tree::FilePtr& file, const Shrinking& how, const resolve::Installation& installation,
                    const gpu::Catalogue& catalogue, resolve::Host& host);

}  // namespace wheelfix::plan
