// Reads a directory of this machine into a tree: an environment, a prefix or an unpacked release.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

/// Whether a link to a file counts as that file. A link to a directory is never followed.
enum class Links : bool { skip, follow };

/// The sorted paths of the files under a directory, relative to it, without Python's byte code.
/// `enter` is asked of each directory's whole path.
Strings walk_files(const std::string& directory, Links links,
                   const std::function<bool(const std::string&)>& enter = {});

/// Reads the ELF files' facts now, and nothing else. `names` are relative to `root`.
std::vector<FilePtr> read_files(const std::string& root, const Strings& names, Workers& workers);

/// The distribution that a `.dist-info` directory describes. Its files are relative to `root`, and may be gone.
Distribution read_distribution(const std::string& dist_info, const std::string& root);

/// Where a directory is part of a site-packages, the `.dist-info` directories of that.
Strings dist_infos_above(const std::string& root);

/// Links are left out, so nothing in the tree lies outside the directory.
Tree read_directory(const std::string& path, Workers& workers);

}  // namespace wheelfix::tree
