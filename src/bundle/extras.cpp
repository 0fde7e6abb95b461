#include "wheelfix/bundle/extras.hpp"

namespace wheelfix::bundle {

std::vector<OptionalRequirement> optional_requirements(const wheel::Package& package, const std::string& arch) {
  std::vector<OptionalRequirement> found;
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    if (!requirement || requirement->applies(arch)) continue;
    for (const std::string& extra : requirement->for_extras()) {
      if (wheel::is_valid_name(extra) && requirement->applies(arch, extra) &&
          !matches_any({"test*", "dev*", "doc*", "lint*", "bench*"}, extra))
        found.push_back({*requirement, extra});
    }
  }
  return found;
}

}  // namespace wheelfix::bundle
