// Reads a directory of this machine into a tree: an environment, a prefix or an unpacked release.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

/// Sorted paths, relative to the directory that was walked.
struct WalkResult {
  Strings files;  ///< with the links
  Strings links;  ///< but for those to directories, which are never followed
};

/// Python's byte code doubles the number of files, and matters only to those who remove it.
enum class Bytecode : bool { skip, list };

/// All under a directory. `enter` is asked of each directory's whole path.
WalkResult walk(const std::string& directory, const std::function<bool(const std::string&)>& should_enter = {},
                Bytecode bytecode = Bytecode::skip);
/// Reads the ELF files' facts now, and nothing else. `names` are relative to `root`.
std::vector<FilePtr> read_files(const std::string& root, const Strings& names, const Sysroot& sysroot,
                                Workers& workers);

/// A link that an installer made to its cache counts as a file. Other links are left out, and so are
/// installers' caches, with a note. Of a site-packages above the directory, it has the distributions with files in it.
Tree read_directory(const std::string& path, const Sysroot& sysroot, Workers& workers, Findings& findings,
                    Bytecode bytecode = Bytecode::skip);

/// Splits a directory's tree into one tree for each environment in it, such as a conda base and those in its `envs/`.
/// Each is keyed by its directory in the tree, and "" has the rest. A virtual environment that also sees the system's
/// packages is not split off.
std::map<std::string, Tree> split_environments(const Tree& directory);

}  // namespace wheelfix::tree
