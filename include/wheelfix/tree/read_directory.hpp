// Reads a directory on disk into a tree: an environment, a prefix or an unpacked release.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

/// Sorted paths, relative to the directory that was walked.
struct WalkResult {
  Strings files;  ///< regular files and `links`
  Strings links;  ///< symlinks, except those to directories, which are never followed
};

/// Whether to list `__pycache__`. Bytecode doubles the number of files, and matters only to commands that remove it.
enum class Bytecode : bool { skip, list };

/// Lists the files under a directory recursively. `should_enter` is called with the full path of each subdirectory.
WalkResult walk(const std::string& directory, const std::function<bool(const std::string&)>& should_enter = {},
                Bytecode bytecode = Bytecode::skip);
/// Opens the files `names`, which are relative to `root`. ELF files are parsed immediately, and other content is read
/// on demand.
std::vector<FilePtr> read_files(const std::string& root, const Strings& names, const Sysroot& sysroot,
                                Workers& workers);

/// Reads a directory into a tree. A symlink that an installer made to its cache counts as a file. Other symlinks are
/// skipped, and installers' caches are skipped with a note. If the directory is inside a site-packages, the tree
/// includes the distributions that own files in the directory.
Tree read_directory(const std::string& path, const Sysroot& sysroot, Workers& workers, Findings& findings,
                    Bytecode bytecode = Bytecode::skip);

/// Splits a directory's tree into one tree for each environment in it, such as a conda base and those in its `envs/`.
/// The key is the environment's directory in the tree, and "" holds the remaining files. A virtual environment that
/// includes the system's site-packages is not split off.
std::map<std::string, Tree> split_environments(const Tree& directory);

}  // namespace wheelfix::tree
