#include "wheelfix/plan/members.hpp"

#include "plan/regressions.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/provenance/sbom.hpp"
#include "wheelfix/tree/mentions.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/tree/read_wheel.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/metadata_fields.hpp"

namespace wheelfix::plan {
namespace {

/// Whether a `--remove-file` glob matches a file. A glob that ends with a slash matches all files under a directory.
/// On disk, the glob may also start at the file's site-packages.
bool matches_removal(const std::string& glob, const std::string& name, const Strings& sites) {
  const auto matches_name = [&](const std::string& path) {
    return glob.ends_with('/') ? matches(glob + "*", path) : matches_member(glob, path);
  };
  return matches_name(name) || std::ranges::any_of(sites, [&](const std::string& site) {
           return name.starts_with(site) && matches_name(name.substr(site.size()));
         });
}

/// Returns the metadata files that installers require.
std::set<std::string> required_files(const tree::Tree& tree) {
  std::set<std::string> required;
  for (const tree::DistInfo& dist_info : tree.dist_infos()) {
    const std::string info = join_path(dist_info.site, dist_info.package.dist_info);
    required.insert({info + "/METADATA", info + "/WHEEL", info + "/RECORD"});
  }
  return required;
}

/// Removes the `License-File` lines of removed files. PyPI rejects a wheel if a declared license file is missing.
void undeclare_licences(const tree::Tree& tree, Revision& revision) {
  const wheel::Package& package = tree.package();
  wheel::Headers metadata = package.metadata;
  const auto is_removed = [&](const std::string& path) {
    return contains(revision.dropped, package.member("licenses/" + path));
  };
  if (metadata.remove("License-File", is_removed) == 0) return;
  revision.put_text(tree, package.member("METADATA"), metadata.text());
  revision.findings.push_back(warning(
      Rule::licence, "`--remove-file` removes a licence file, so its `License-File` line was removed from METADATA",
      "check that the wheel may be distributed without that file"));
}

/// Returns `plan` with `revision`, and with a `License-File` line for each file that it puts in `licenses/`. The lines
/// of files that have moved away are removed.
Plan with_declared_licences(const Plan& plan, const Revision& revision) {
  const Plan next = plan.revised(revision);
  const tree::Tree& wheel = next.result();
  const std::string directory = wheel.package().member("licenses/");
  wheel::Headers metadata = wheel.package().metadata;
  metadata.remove("License-File", [&](const std::string& path) {
    return plan.result().find(directory + path) && !wheel.find(directory + path);
  });
  Strings declared = metadata.all("License-File");
  const std::size_t count = declared.size();
  for (const PlannedFile& planned : revision.put) {
    if (planned.file->name().starts_with(directory) && !planned.file->is_directory())
      add_once(declared, planned.file->name().substr(directory.size()));
  }
  if (declared.size() != count) {
    metadata.set("License-File", declared);
    // Version 2.4 defines the field, and requires every declared file to be in `licenses/`.
    if (std::ranges::all_of(declared, [&](const std::string& path) { return wheel.find(directory + path) != nullptr; }))
      wheel::require_metadata_version(metadata, "2.4");
  }
  Revision declaring;
  declaring.put_text(wheel, wheel.package().member("METADATA"), metadata.text());
  return next.revised(declaring);
}

std::string stem_of(const tree::Tree& wheel) {
  const std::string& dist_info = wheel.package().dist_info;
  return dist_info.substr(0, dist_info.rfind('.'));
}

/// Converts a path that the user typed to a name in the wheel, which is "" for its top. Any `.dist-info` or `.data`
/// directory stands for the wheel's own, so that a script need not know the version.
std::string member_named(const std::string& typed, const tree::Tree& wheel) {
  Strings parts = split_nonempty(typed, "/");
  std::erase(parts, ".");
  if (parts.empty()) return "";
  const std::string name = with_wheel_stem(join(parts, "/") + "/", stem_of(wheel));
  return name.substr(0, name.size() - 1);
}

std::string inside(const std::string& directory, const std::string& name) {
  return directory.empty() ? name : directory + "/" + name;
}

/// Returns where a single file goes: into `typed` if that is a directory, as with `cp` and `mv`.
std::string destination_for(const std::string& file, const std::string& typed, const tree::Tree& wheel) {
  const std::string name = member_named(typed, wheel);
  const auto is_inside = [prefix = name + "/"](const tree::FilePtr& other) {
    return other->name().starts_with(prefix);
  };
  const bool is_directory = name.empty() || typed.ends_with('/') || std::ranges::any_of(wheel.files(), is_inside);
  return is_directory ? inside(name, base_name(file)) : name;
}

bool has_same_content(const tree::File& one, const tree::File& other) {
  return one.size() == other.size() && hash_of(one.content()) == hash_of(other.content());
}

Revision moves_of(const tree::Tree& wheel, const std::map<std::string, std::string>& names) {
  Revision revision;
  for (const tree::FilePtr& file : wheel.files()) {
    const auto found = names.find(file->name());
    if (found == names.end() || found->second == file->name()) continue;
    revision.dropped.push_back(file->name());
    revision.put.push_back({file->renamed(found->second), {Transform::move}, file->name()});
  }
  return revision;
}

Revision put_sbom(const tree::Tree& wheel, const std::vector<provenance::SbomEntry>& entries) {
  Revision revision;
  if (!entries.empty())
    revision.put_text(wheel, wheel.package().member(provenance::kSbomMember),
                      provenance::sbom_text(wheel.package(), entries));
  return revision;
}

/// Returns a wheel's SBOM entries, with `rename` applied to each path.
std::vector<provenance::SbomEntry> renamed_sbom(const tree::Tree& wheel,
                                                const std::function<std::string(const std::string&)>& rename) {
  std::vector<provenance::SbomEntry> entries = provenance::read_sbom(wheel);
  for (provenance::SbomEntry& entry : entries) {
    entry.member = rename(entry.member);
    if (entry.licences) std::ranges::transform(*entry.licences, entry.licences->begin(), rename);
  }
  return entries;
}

Plan with_sbom_paths(const Plan& plan, const std::map<std::string, std::string>& names) {
  const auto rename = [&](const std::string& name) { return names.contains(name) ? names.at(name) : name; };
  return plan.revised(put_sbom(plan.result(), renamed_sbom(plan.result(), rename)));
}

/// Maps each file that `--move-file` selects to its new name.
std::map<std::string, std::string> names_after_move(const tree::Tree& wheel, const std::string& from,
                                                    const std::string& to) {
  const std::string old = member_named(from, wheel);
  if (wheel.find(old)) return {{old, destination_for(old, to, wheel)}};
  const std::string prefix = inside(old, "");
  const std::string directory = member_named(to, wheel);
  std::map<std::string, std::string> names;
  for (const tree::FilePtr& file : wheel.files()) {
    const std::string& name = file->name();
    if (name.starts_with(prefix)) names[name] = inside(directory, name.substr(prefix.size()));
  }
  std::erase_if(names, [](const auto& pair) { return pair.second.empty(); });  // the entry of a directory, at the top
  if (!names.empty()) return names;
  for (const tree::FilePtr& file : wheel.files()) {
    if (!file->is_directory() && matches(old, file->name())) names[file->name()] = "";
  }
  for (auto& [name, target] : names)
    target = names.size() == 1 ? destination_for(name, to, wheel) : inside(directory, base_name(name));
  return names;
}

/// Lists a directory for `--add-file`. A wheel cannot hold symlinks, so each stands for what it points to.
class SourceTree {
 public:
  explicit SourceTree(const std::string& top) : top_(real_path(top)) { add_directory(top, "", {top_}); }

  StringPairs files;  ///< each file's path, and its name relative to the top
  Findings regressions;

 private:
  void add_directory(const std::string& directory, const std::string& prefix, const Strings& ancestors) {
    for (const std::string& entry : list_existing_directory(directory)) {
      const std::string path = directory + (directory.ends_with('/') ? "" : "/") + entry;
      const std::string real = real_path(path);
      if (!is_file(path) && !is_directory(path))
        throw input_error("cannot add `{}`: it is a broken symlink or a special file", path).with_hint("remove it");
      if (contains(ancestors, real))
        throw input_error("cannot add `{}`: the symlink points to a directory that contains it", path)
            .with_hint("remove the symlink");
      if (!real.starts_with(top_ + "/") && ancestors.back().starts_with(top_)) {
        regressions.push_back(
            regression(Rule::symlink, path, fmt::format("the symlink `{}` leads out of the added directory", path),
                       {"remove the symlink", "pass `--force` to copy what it points to into the wheel"})
                .with_note(fmt::format("it points to `{}`", real))
                .about({real}));
      }
      limits::kMembers.enforce(++entries_);
      if (is_file(path)) {
        files.emplace_back(path, prefix + entry);
      } else {
        Strings deeper = ancestors;
        deeper.push_back(real);
        add_directory(path, prefix + entry + "/", deeper);
      }
    }
  }

  std::string top_;
  std::size_t entries_ = 0;
};

tree::FilePtr file_to_add(const std::string& path, const std::string& name) {
  const tree::FilePtr file = tree::file_on_disk(path, name);
  tree::Listing listing = file->listing();
  listing.mode = S_IFREG | (listing.mode & 0777U);
  return tree::make_lazy_file(listing, [file] {
    tree::Body body = file->body();
    body.mentioned = tree::MentionScanner::names_in(file->name(), body.content, body.elf_info != nullptr);
    return body;
  });
}

/// Warns of what the other wheel's metadata has that the result will not.
Findings compare_metadata(const wheel::Package& kept, const wheel::Package& other) {
  Findings findings;
  const std::string version = other.metadata.get("Version");
  if (!wheel::same_version(split(version, "+").at(0), split(kept.metadata.get("Version"), "+").at(0))) {
    findings.push_back(warning(Rule::metadata, fmt::format("merged `{}`, which has another version", other.path),
                               "check that the two wheels were built from the same source")
                           .about({version}));
  }
  Strings lost = other.metadata.all("Requires-Dist");
  const Strings requirements = kept.metadata.all("Requires-Dist");
  std::erase_if(lost, [&](const std::string& text) { return contains(requirements, text); });
  if (!lost.empty()) {
    findings.push_back(warning(Rule::requirement,
                               fmt::format("did not copy the requirements of `{}`: {}", other.path, format_list(lost)),
                               "if the merged files need one of them, add it with `--add-requires`")
                           .about(lost));
  }
  return findings;
}

}  // namespace

Revision remove_files(const tree::Tree& tree, const Edits& step) {
  Revision revision;
  if (step.remove_files.empty()) return revision;
  Strings selected;
  for (const tree::FilePtr& file : tree.files()) {
    // conda names its metadata file after the package, so a glob for the package's libraries would match it too.
    const bool is_record = tree.is_on_disk() && tree::is_installers_record(tree.location_of(file->name()));
    if (step.selects(file->name()) && !is_record) selected.push_back(file->name());
  }
  Strings sites;
  for (const tree::DistInfo& info : tree.dist_infos()) {
    if (!info.site.empty()) add_once(sites, info.site + "/");
  }
  const auto removes = [&](const std::string& glob, const std::string& name) {
    return matches_removal(glob, name, sites);
  };
  for (const std::string& glob : step.remove_files) {
    if (std::ranges::none_of(selected, [&](const std::string& name) { return removes(glob, name); }))
      require_match(step, "--remove-file", glob, selected, revision.findings);
  }
  const std::set<std::string> required = required_files(tree);
  for (const std::string& name : selected) {
    if (std::ranges::none_of(step.remove_files, [&](const std::string& glob) { return removes(glob, name); })) continue;
    if (required.contains(name)) {
      throw refusal_error("cannot remove `{}`: installers require this file", name)
          .with_hint("change the `--remove-file` pattern so that it does not match the file");
    }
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
    const gpu::VendorLibrary* vendor = is_library_name(file->name()) ? catalogue.vendor(file->name()) : nullptr;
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
    // A directory with no data for the requested GPUs is left unchanged, as a library with no code for them is.
    const gpu::Archs here = gpu::gpus_with_data(paths, step.keep_arch.gpus);
    if (here.empty()) continue;
    extend(unwanted.supported, here);
    for (const std::string& path : paths) {
      if (!gpu::data_matches_gpus(path, step.keep_arch.gpus)) unwanted.names.push_back(directory + path);
    }
  }
  return unwanted;
}

void require_member_path(std::string_view flag, const std::string& path) {
  if (!wheel::is_unsafe(path) && !has(path, "\\") && printable(path) == path) return;
  throw usage_error("`{}` requires a path inside the wheel, but got `{}`", flag, path)
      .with_hint("pass a relative path with no `..`, such as `demo/version.py`");
}

std::string with_wheel_stem(const std::string& member, const std::string& stem) {
  const std::string top = member.substr(0, member.find('/'));
  const bool is_special = top.ends_with(".dist-info") || top == ".data" || matches("*[-*]*.data", top);
  return top == member || !is_special ? member : stem + member.substr(top.rfind('.'));
}

Plan with_new_names(const Plan& plan, const std::map<std::string, std::string>& names) {
  return with_sbom_paths(plan.revised(moves_of(plan.result(), names)), names);
}

Plan with_moved(const Plan& plan, const std::string& from, const std::string& to, const Edits& step) {
  const tree::Tree& wheel = plan.result();
  const std::map<std::string, std::string> names = names_after_move(wheel, from, to);
  Revision revision = moves_of(wheel, names);
  if (names.empty()) {
    report_unmatched(step,
                     warning(Rule::unmatched, fmt::format("`--move-file {}` matches nothing", from),
                             "pass the file's whole path in the wheel, as `unzip -l` lists it"),
                     revision.findings);
  }
  const std::set<std::string> required = required_files(wheel);
  std::set<std::string> taken;
  Findings regressions;
  for (const auto& [old, name] : names) {
    if (required.contains(old) || required.contains(name))
      throw refusal_error("cannot move `{}`: installers require the dist-info's METADATA, WHEEL and RECORD", old);
    if (!taken.insert(name).second) throw refusal_error("`--move-file` would move several files to `{}`", name);
    if (!wheel.find(name) || names.contains(name) || name.ends_with('/')) continue;
    regressions.push_back(regression(Rule::reference, name, fmt::format("moving `{}` would overwrite `{}`", old, name),
                                     {"remove the existing file with `--remove-file`", kForceHint})
                              .about({name}));
  }
  extend(revision.findings, enforce(regressions, step.force));
  return with_sbom_paths(with_declared_licences(plan, revision), names);
}

Plan with_added(const Plan& plan, const std::string& source, const std::string& destination, const Edits& step) {
  const tree::Tree& wheel = plan.result();
  Revision revision;
  StringPairs files;
  if (is_directory(source)) {
    const SourceTree listed(source);
    revision.findings = enforce(listed.regressions, step.force);
    const std::string directory = member_named(destination, wheel);
    for (const auto& [path, name] : listed.files) files.emplace_back(path, inside(directory, name));
    if (files.empty()) {
      report_unmatched(step, warning(Rule::unmatched, fmt::format("`--add-file`: no files found in `{}`", source)),
                       revision.findings);
    }
  } else if (is_file(source)) {
    files.emplace_back(source, destination_for(source, destination, wheel));
  } else {
    throw input_error("`--add-file`: file or directory `{}` not found", source)
        .with_hint("pass the file on disk first, and then its path in the wheel");
  }
  for (const auto& [path, typed] : files) {
    const std::string name = with_wheel_stem(typed, stem_of(wheel));
    if (name == wheel.package().member("RECORD"))
      throw usage_error("cannot replace RECORD with `{}`: wheelfix generates that file", path);
    const tree::FilePtr file = file_to_add(path, name);
    const tree::FilePtr old = wheel.find(name);
    if (old && old->listing().mode == file->listing().mode && has_same_content(*old, *file)) continue;
    revision.put.push_back({file, {Transform::copy}, real_path(path)});
  }
  return with_declared_licences(plan, revision);
}

Plan with_merged(const Plan& plan, const std::string& path, const Edits& step, const Context& context) {
  const tree::Tree& wheel = plan.result();
  const tree::PackedTree other = with_context(
      path, [&] { return tree::read_wheel(OpenFile::open(path), context.workers, {.collect_mentions = true}); });
  if (const auto& flaws = other.packing.unfixable_flaws; !flaws.empty())
    throw input_error("cannot merge `{}`: the archive has {}: `{}`", path, flaws[0].what, flaws[0].member);
  const wheel::Package& package = other.tree.package();
  const auto rename = [stem = stem_of(wheel)](const std::string& name) { return with_wheel_stem(name, stem); };
  Revision revision{.findings = compare_metadata(wheel.package(), package)};
  Strings differing;
  for (const tree::FilePtr& file : other.tree.files()) {
    const bool is_metadata = file->name().starts_with(package.member(""));
    if (file->is_directory() || (is_metadata && !file->name().starts_with(package.member("licenses/")))) continue;
    const std::string name = rename(file->name());
    if (const tree::FilePtr old = wheel.find(name); !old) {
      revision.put.push_back({file->renamed(name), {Transform::copy}, real_path(path)});
    } else if (!is_metadata && !has_same_content(*old, *file)) {
      differing.push_back(name);
    }
  }
  if (!differing.empty()) {
    const Finding conflict =
        regression(Rule::duplicate, differing.front(),
                   fmt::format("these files differ in `{}`: {}", base_name(path), format_list(differing)),
                   {"give them different paths in one of the wheels first, with `--move-file`",
                    "pass `--force` to keep the copies of the wheel that is being edited"})
            .about(differing);
    extend(revision.findings, enforce({conflict}, step.force));
  }
  std::vector<provenance::SbomEntry> entries = provenance::read_sbom(wheel);
  for (const provenance::SbomEntry& entry : renamed_sbom(other.tree, rename)) {
    if (!wheel.find(entry.member)) entries.push_back(entry);
  }
  const Plan merged = with_declared_licences(plan, revision);
  return merged.revised(put_sbom(merged.result(), entries));
}

}  // namespace wheelfix::plan
