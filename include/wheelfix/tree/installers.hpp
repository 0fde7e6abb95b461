// What installers keep beside the files that they install: records of them, and caches that they are linked from.
#pragma once

#include "wheelfix/io/text.hpp"

namespace wheelfix::tree {

/// The `.dist-info` directories in each directory above a path.
Strings dist_infos_above(const std::string& path);
/// Those, and the ones of a prefix that the path lies in, whose RECORDs reach into its `bin` and `lib`.
Strings dist_infos_around(const std::string& path);
/// The one of those whose RECORD lists the file, or "". Only the last part of `path` may be a link.
std::string dist_info_listing(const std::string& path);
/// The conda prefix that a path is, or lies in, or "".
std::string conda_prefix_of(const std::string& path);

/// The file that an edit of `path` replaces. That lies behind any link, but for one that leads out of an environment
/// which lists it: the installer made that, and what it leads to serves other environments too.
std::string file_to_replace(const std::string& path);

/// Whether a directory is uv's or conda's cache.
bool is_installers_cache(const std::string& directory);
/// Whether an installer wrote the file, to remember what it has done.
bool is_installers_record(const std::string& path);

}  // namespace wheelfix::tree
