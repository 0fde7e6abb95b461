#include "wheelfix/tree/read_directory.hpp"

#include <filesystem>

#include <set>
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/transaction.hpp"
#include "wheelfix/system/sysroot.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::tree {
namespace {

namespace fs = std::filesystem;

/// Returns true for file types that are never ELF files. They make up most of an environment, and opening each would
/// take longer than all other work.
bool is_source_text(const std::string& name) {
  static const Strings kSuffixes{".py", ".pyc", ".pyi", ".h", ".hpp", ".cuh", ".json", ".txt", ".html", ".js"};
  return std::ranges::any_of(kSuffixes, [&](const std::string& suffix) { return name.ends_with(suffix); });
}

FilePtr read_file(const std::string& path, const std::string& name) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 && !means_absent(errno)) throw system_failure("read", path);
  if (!S_ISREG(status.st_mode)) return nullptr;
  const Content content = content_at(path, status);
  return make_file({name, status.st_mode, {}, content.size(), content.size()},
                   is_source_text(name) ? Body{content} : examine(content));
}

/// Returns the distributions installed in a directory, whose files are `names`. A distribution whose dist-info is
/// outside the directory is included if it owns files inside it. Only those files are listed.
std::vector<DistInfo> find_distributions(const std::string& directory, const Strings& names, const Sysroot& sysroot) {
  SitePackages sites(sysroot);
  std::vector<DistInfo> found;
  for (const Site* site : sites.around(directory)) {
    if ((site->path() + "/").starts_with(directory + "/")) continue;
    for (DistInfo& info : site->describe(directory)) {
      std::erase_if(info.files, [](const std::string& name) { return name.starts_with("../"); });
      if (!info.files.empty()) found.push_back(std::move(info));
    }
  }
  std::set<std::string> candidates;
  for (const std::string& name : names) {
    const std::string metadata = has(name, "-info") ? metadata_directory_of(name) : "";
    if (!metadata.empty()) candidates.insert(directory_of(join_path(directory, metadata)));
  }
  for (const std::string& site : candidates) {
    if (sites.is_site(site)) extend(found, sites.at(site).describe(directory));
  }
  return found;
}

/// Returns the directories of the isolated environments in a tree, each with a trailing slash.
std::set<std::string> separate_environments(const Tree& directory) {
  std::set<std::string> prefixes;
  for (const FilePtr& file : directory.files()) {
    const std::string parent = directory_of(file->name());
    if (file->name().ends_with("/conda-meta/history")) prefixes.insert(directory_of(parent) + "/");
    if (file->name().ends_with("/pyvenv.cfg") && !has(lower(text_of(file->content())), "site-packages = true"))
      prefixes.insert(parent + "/");
  }
  return prefixes;
}

}  // namespace

WalkResult walk(const std::string& directory, const std::function<bool(const std::string&)>& should_enter,
                Bytecode bytecode) {
  WalkResult found;
  for (Strings pending{""}; !pending.empty();) {
    const std::string prefix = pending.back();
    pending.pop_back();
    std::error_code error;
    const fs::path here = fs::path(directory) / prefix;
    for (const fs::directory_entry& entry : fs::directory_iterator(here, error)) {
      const std::string name = entry.path().filename();
      std::error_code ignored;
      const bool is_link = entry.is_symlink(ignored);
      if (is_temporary_name(name) || name == kJournalName || (name == "__pycache__" && bytecode == Bytecode::skip))
        continue;
      // Dangling symlinks are kept, because in a sysroot they may resolve differently.
      if (is_link ? !entry.is_directory(ignored) : entry.is_regular_file(ignored)) {
        found.files.push_back(prefix + name);
        if (is_link) found.links.push_back(prefix + name);
      } else if (!is_link && entry.is_directory(ignored) && (!should_enter || should_enter(entry.path()))) {
        pending.push_back(prefix + name + "/");
      }
    }
    if (error) throw input_error("cannot read the directory `{}`: {}", here.string(), error.message());
    limits::kMembers.enforce(found.files.size());
  }
  std::ranges::sort(found.files);
  std::ranges::sort(found.links);
  return found;
}

std::vector<FilePtr> read_files(const std::string& root, const Strings& names, const Sysroot& sysroot,
                                Workers& workers) {
  std::vector<FilePtr> files(names.size());
  workers.progress().begin("read");
  workers.for_each(names.size(),
                   [&](std::size_t i) { files[i] = read_file(sysroot.on_disk(join_path(root, names[i])), names[i]); });
  std::erase(files, nullptr);
  return files;
}

Tree read_directory(const std::string& path, const Sysroot& sysroot, Workers& workers, Findings& findings,
                    Bytecode bytecode) {
  const std::string root = sysroot.real_path(path);
  const auto should_enter = [&](const std::string& directory) {
    if (!is_installers_cache(directory)) return true;
    findings.push_back(
        note(Rule::cache, fmt::format("skipped installer cache directory `{}`", directory)).only_if_verbose());
    return false;
  };
  WalkResult walked = walk(sysroot.on_disk(root), should_enter, bytecode);
  std::vector<DistInfo> distributions = find_distributions(root, walked.files, sysroot);
  std::set<std::string> skipped_links(walked.links.begin(), walked.links.end());
  for (const DistInfo& info : distributions) {
    for (const std::string& listed : info.files) {
      if (skipped_links.contains(listed) && !sysroot.real_path(join_path(root, listed)).starts_with(root + "/"))
        skipped_links.erase(listed);
    }
  }
  std::erase_if(walked.files, [&](const std::string& name) { return skipped_links.contains(name); });
  return {Kind::directory, path, read_files(root, walked.files, sysroot, workers), std::move(distributions), sysroot};
}

std::map<std::string, Tree> split_environments(const Tree& directory) {
  const std::set<std::string> prefixes =
      directory.kind() == Kind::directory ? separate_environments(directory) : std::set<std::string>{};
  if (prefixes.empty()) return {{"", directory}};
  const auto environment_of = [&](const std::string& name) {
    std::string above = name;
    while (!above.empty() && !prefixes.contains(above + "/")) above = directory_of(above);
    return above;
  };
  std::map<std::string, std::pair<std::vector<FilePtr>, std::vector<DistInfo>>> parts{{"", {}}};
  for (const FilePtr& file : directory.files()) parts[environment_of(file->name())].first.push_back(file);
  for (const DistInfo& info : directory.dist_infos()) parts[environment_of(info.site)].second.push_back(info);
  std::map<std::string, Tree> trees;
  for (auto& [prefix, part] : parts)
    trees.emplace(prefix, directory.part(std::move(part.first), std::move(part.second)));
  return trees;
}

}  // namespace wheelfix::tree
