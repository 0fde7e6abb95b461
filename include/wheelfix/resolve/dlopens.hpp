// The catalogue's libraries that a file seems to dlopen: it has their names among its strings, and does not list them.
#pragma once

#include <map>

#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::resolve {

/// The files that name each such library, for the libraries that the installation lacks. The tree must have been read
/// with its mentions.
std::map<std::string, Strings> find_dlopens(const Installation& installation, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::resolve
