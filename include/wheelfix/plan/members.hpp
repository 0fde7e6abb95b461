// The edits that remove, add and move whole files.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// Applies `--remove-file`.
Revision remove_files(const tree::Tree& tree, const Edits& step);

struct UnwantedData {
  Strings names;
  gpu::Archs supported;  ///< the requested GPUs that have kernel data
};
/// Finds the data files that `--keep-arch` removes. ROCm's libraries keep some of their kernels in such files.
UnwantedData data_for_other_gpus(const std::vector<tree::FilePtr>& files, const Edits& step,
                                 const gpu::Catalogue& catalogue);

/// Throws a usage error unless `path`, a value of `flag`, is a relative path that stays inside a wheel.
void require_member_path(std::string_view flag, const std::string& path);

// Each of these applies one flag with one value: `--merge`, `--move-file` and `--add-file`.
Plan with_merged(const Plan& plan, const std::string& path, const Edits& step, const Context& context);
Plan with_moved(const Plan& plan, const std::string& from, const std::string& to, const Edits& step);
Plan with_added(const Plan& plan, const std::string& source, const std::string& destination, const Edits& step);

/// Moves files from each key to its value, and updates the paths in the SBOM.
Plan with_new_names(const Plan& plan, const std::map<std::string, std::string>& names);

/// Returns `member` with its top directory changed to `stem` plus `.dist-info` or `.data`, if it is in one of those.
std::string with_wheel_stem(const std::string& member, const std::string& stem);

}  // namespace wheelfix::plan
