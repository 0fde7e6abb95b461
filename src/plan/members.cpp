#include "wheelfix/plan/members.hpp"
#include "wheelfix/tree/installers.hpp"

namespace wheelfix::plan {
namespace {

/// A glob that ends with a slash names directories, and takes all that is in them.
bool takes(const std::string& glob, const std::string& name) {
  return glob.ends_with('/') ? matches(glob + "*", name) : matches_member(glob, name);
}

/// PyPI refuses a wheel that declares a licence file and lacks it.
void undeclare_licences(const tree::Tree& tree, Revision& revision) {
  const wheel::Package& package = tree.package();
  wheel::Headers metadata = package.metadata;
  const auto goes = [&](const std::string& it) { return contains(revision.dropped, package.member("licenses/" + it)); };
  if (metadata.remove("License-File", goes) == 0) return;
  revision.put_text(tree, package.member("METADATA"), metadata.text());
  revision.findings.push_back(
      warning(Rule::licence, "`--remove-file` takes a licence text, so METADATA no longer declares it"));
}

}  // namespace

Revision remove_files(const tree::Tree& tree, const Edits& step) {
  Revision revision;
  if (step.remove_files.empty()) return revision;
  Strings selected;
  for (const tree::FilePtr& file : tree.files()) {
    // conda names a record after its package, so a glob for the package's libraries would match it.
    const bool is_record = tree.is_on_disk() && tree::is_installers_record(tree.location_of(file->name()));
    if (step.selects(file->name()) && !is_record) selected.push_back(file->name());
  }
  for (const std::string& glob : step.remove_files) {
    if (std::ranges::none_of(selected, [&](const std::string& name) { return takes(glob, name); }))
      require_match(step, "--remove-file", glob, selected, revision.findings);
  }
  std::set<std::string> vital;
  for (const tree::DistInfo& it : tree.dist_infos()) {
    const std::string info = join_path(it.site, it.package.dist_info);
    vital.insert({info + "/METADATA", info + "/WHEEL", info + "/RECORD"});
  }
  for (const std::string& name : selected) {
    if (std::ranges::none_of(step.remove_files, [&](const std::string& glob) { return takes(glob, name); })) continue;
    if (vital.contains(name)) throw refused("`--remove-file` matches `{}`, which installers cannot do without", name);
    revision.dropped.push_back(name);
  }
  if (tree.is_wheel()) undeclare_licences(tree, revision);
  return revision;
}

UnwantedData data_for_other_gpus(const std::vector<tree::FilePtr>& files, const Edits& step,
                                 const gpu::Catalogue& catalogue) {
  UnwantedData unwanted;
  if (step.keep_arch.empty()) return unwanted;
  Strings directories;
  for (const tree::FilePtr& file : files) {
    const gpu::VendorLibrary* vendor = has(file->name(), ".so") ? catalogue.vendor(file->name()) : nullptr;
    if (vendor == nullptr) continue;
    for (const std::string& data : vendor->data)
      add_once(directories, join_path(directory_of(file->name()), data) + "/");
  }
  for (const std::string& directory : directories) {
    Strings paths;
    for (const tree::FilePtr& file : files) {
      if (file->name().starts_with(directory) && step.selects(file->name()))
        paths.push_back(file->name().substr(directory.size()));
    }
    // With nothing for the named GPUs, the directory is left as it is, as a library would be.
    const gpu::Archs here = gpu::served_by_data(paths, step.keep_arch.gpus);
    if (here.empty()) continue;
    extend(unwanted.served, here);
    for (const std::string& path : paths) {
      if (!gpu::data_serves(path, step.keep_arch.gpus)) unwanted.names.push_back(directory + path);
    }
  }
  return unwanted;
}

}  // namespace wheelfix::plan
