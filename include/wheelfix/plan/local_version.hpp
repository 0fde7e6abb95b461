// `--local-version`: a label behind the `+` of a wheel's version, so that a variant has a name of its own.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"

namespace wheelfix::plan {

/// In its normal form. Throws if a version cannot have it.
std::string parse_local_label(const std::string& text);
/// The one that the last of these steps sets, or "".
std::string local_label_of(const EditSteps& steps);
/// A file's name with the label, if it is a wheel's.
std::string file_name_with_label(const std::string& name, const std::string& label);

/// Sets it in METADATA, the SBOM and the names of the dist-info and data directories. Other steps know those by name,
/// so this one comes last.
Plan with_local_version(const Plan& plan, const std::string& label);

}  // namespace wheelfix::plan
