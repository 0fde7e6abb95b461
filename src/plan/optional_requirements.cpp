#include "plan/optional_requirements.hpp"

#include "wheelfix/plan/metadata_edits.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::plan {
namespace {

bool provides_any(const gpu::Provider& provider, const Strings& libraries) {
  return std::ranges::any_of(libraries, [&](const std::string& name) { return provider.needs_of(name) != nullptr; });
}

/// Returns the extra that the requirement should move to, or "" if it must stay.
std::string extra_for(const wheel::Requirement& requirement, const Strings& optional, const Strings& required,
                      const gpu::Catalogue& catalogue) {
  std::set<std::string> extras;
  for (const gpu::Provider* provider : resolve::providers_required_by(requirement, catalogue)) {
    // Python code imports a provider such as torch, so it is needed for more than its libraries.
    if (provider->imported || provides_any(*provider, required)) return "";
    for (const std::string& library : optional) {
      const gpu::VendorLibrary* vendor = catalogue.vendor(library);
      const std::string product =
          vendor == nullptr ? LibraryName(library).bare() : replace_all(vendor->product, " ", "-");
      if (provider->needs_of(library) != nullptr)
        extras.insert(wheel::normalise(provider->toolkit_extra.empty() ? product : provider->toolkit_extra));
    }
  }
  return extras.empty() ? "" : *extras.begin();
}

std::string text_under_extra(wheel::Requirement requirement, const std::string& extra) {
  std::string& marker = requirement.marker;
  if (has(marker, " or ")) marker = "(" + marker + ")";
  marker += fmt::format(R"({}extra == "{}")", marker.empty() ? "" : " and ", extra);
  return requirement.spelled();
}

bool is_metapackage(const std::string& name, const gpu::Catalogue& catalogue) {
  return std::ranges::count(catalogue.groups(), name, &gpu::Group::metapackage) != 0;
}

}  // namespace

wheel::Headers move_to_extras(const wheel::Package& package, const Strings& optional, const Strings& required,
                              const gpu::Catalogue& catalogue, Findings& findings) {
  Strings staying;
  Strings moved;
  Strings extras;
  const auto move = [&](const wheel::Requirement& requirement) {
    const std::string extra = extra_for(requirement, optional, required, catalogue);
    if (extra.empty()) return false;
    moved.push_back(text_under_extra(requirement, extra));
    add_once(extras, extra);
    return true;
  };
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    const bool may_move = requirement && requirement->for_extras().empty();
    if (may_move && is_metapackage(requirement->name, catalogue)) {
      wheel::Requirement part = *requirement;
      const std::size_t removed = std::erase_if(requirement->extras, [&](const std::string& extra) {
        part.extras = {extra};
        return extra != "all" && move(part);
      });
      staying.push_back(removed == 0 ? text : requirement->spelled());
    } else if (!may_move || !move(*requirement)) {
      staying.push_back(text);
    }
  }
  wheel::Headers metadata = package.metadata;
  if (moved.empty()) return metadata;
  metadata.set("Requires-Dist", staying);
  for (const std::string& text : moved) add_requirement(metadata, text, findings);
  findings.push_back(
      note(Rule::requirement,
           fmt::format("the packages that provide the optional libraries are now installed only with these extras: {}",
                       format_list(extras, extras.size())),
           fmt::format("tell users who need such a library to install its extra, as in `{}[{}]`", package.name(),
                       extras.front()))
          .about(extras));
  return metadata;
}

std::string install_command(const std::string& library, const wheel::Package* package, const Strings& required,
                            const gpu::Catalogue& catalogue) {
  for (const std::string& text : package == nullptr ? Strings{} : package->metadata.all("Requires-Dist")) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    if (!requirement) continue;
    for (const gpu::Provider* provider : resolve::providers_required_by(*requirement, catalogue)) {
      if (provider->needs_of(library) == nullptr) continue;
      if (const Strings extras = requirement->for_extras(); !extras.empty())
        return "pip install " + shell_word(fmt::format("{}[{}]", package->name(), extras.front()));
      wheel::Requirement part = *requirement;
      if (part.name != provider->name && !provider->toolkit_extra.empty()) part.extras = {provider->toolkit_extra};
      part.marker.clear();
      return "pip install " + shell_word(part.spelled());
    }
  }
  Strings all = required;
  all.push_back(library);
  const gpu::CudaMajors majors = catalogue.common_cuda_majors(all).value_or(gpu::CudaMajors{});
  std::vector<const gpu::Provider*> providers = catalogue.providers(library);
  std::erase_if(providers,
                [&](const gpu::Provider* provider) { return provider->cuda != 0 && !majors.contains(provider->cuda); });
  return providers.size() == 1 ? "pip install " + shell_word(providers[0]->name + providers[0]->versions) : "";
}

}  // namespace wheelfix::plan
