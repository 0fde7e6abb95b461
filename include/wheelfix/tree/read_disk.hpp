// Reads files of this machine into trees.
#pragma once

#include <optional>

#include "wheelfix/machine/machine.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

/// A file that is read from `path` when it is first wanted. Null if there is no regular file there.
FilePtr file_on_disk(const std::string& path, const std::string& name);

bool is_elf(const OpenFile& file);
/// Throws unless the file is a program or a library.
Tree read_bare_file(const OpenFilePtr& file);

/// The distribution that a `.dist-info` directory describes, with the files of its RECORD that exist.
Tree open_installed(const std::string& dist_info);
/// The site-packages of a virtual environment or another prefix, or else the directory itself. Without twins by links.
Strings site_packages_in(const std::string& directory);
/// The `.dist-info` directories in those.
Strings find_dist_infos(const std::string& directory);

/// The directories where Python may have installed distributions, judging by the machine's variables, and above
/// `hints`.
Strings site_directories(const Strings& hints, const Machine& machine);
/// Nothing if none of the directories has it.
std::optional<Tree> find_installed(const std::string& name, const Strings& directories);

}  // namespace wheelfix::tree
