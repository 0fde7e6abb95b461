#include "wheelfix/write/directory.hpp"

#include <unistd.h>

#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "write/records.hpp"

namespace wheelfix::write {
namespace {

/// The SHA-256 of files that were written, by path.
using Hashes = std::map<std::string, Bytes>;

struct stat status_of(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) throw system_failure("read", path);
  return status;
}

/// Changed files that are hard links to the same inode.
struct InodeGroup {
  std::vector<tree::FilePtr> files{};
  std::uint64_t links = 0;
  Hashes hashes{};
};

std::vector<InodeGroup> group_by_inode(const plan::Plan& plan, const std::string& top) {
  std::map<std::pair<dev_t, ino_t>, InodeGroup> by_inode;
  for (const plan::Change& change : plan.changes()) {
    if (change.action != plan::Change::Action::patch) continue;
    const struct stat status = status_of(join_path(top, change.name));
    InodeGroup& group = by_inode[{status.st_dev, status.st_ino}];
    group.files.push_back(plan.result().find(change.name));
    group.links = status.st_nlink;
  }
  std::vector<InodeGroup> groups;
  for (auto& [inode, group] : by_inode) groups.push_back(std::move(group));
  std::ranges::sort(groups, std::greater{}, [](const InodeGroup& group) { return group.files[0]->size(); });
  return groups;
}

/// Stages the files of `group`. Those that still have identical contents remain hard links to one file.
void stage(InodeGroup& group, const tree::Tree& input, const std::string& top, Progress& progress,
           Transaction& transaction) {
  std::map<Bytes, std::string> staged;
  for (const tree::FilePtr& file : group.files) {
    const std::string path = join_path(top, file->name());
    Output output(path);
    Hasher hash;
    file->content().open()->stream({0, file->size()}, [&](ByteView piece) {
      output.write(piece);
      hash.update(piece);
      progress.advance(piece.size());
    });
    input.find(file->name())->content().original()->require_unchanged();
    group.hashes[path] = hash.finish();
    const auto [first, inserted] = staged.emplace(group.hashes[path], path);
    if (inserted) {
      transaction.put(std::move(output));
    } else {
      transaction.link(path, first->second);
    }
  }
}

/// Stages the generated files. Each gets the owner and mode of the file that it was made for, and joins its package.
void stage_new_files(const plan::Plan& plan, const std::string& top, Hashes& hashes, Installed& installed,
                     Transaction& transaction) {
  for (const plan::Change& change : plan.changes()) {
    if (change.action != plan::Change::Action::add) continue;
    const std::string path = join_path(top, change.name);
    const Content& content = plan.result().find(change.name)->content();
    Output output(path, 0755);
    output.copy_attributes_from(join_path(top, change.source));
    output.write(as_bytes(text_of(content)));
    transaction.put(std::move(output));
    hashes[path] = hash_of(content);
    installed.added[join_path(top, change.source)].push_back(path);
  }
}

/// Returns the files that the plan drops, plus the cached bytecode of the Python files among them.
std::set<std::string> paths_to_remove(const plan::Plan& plan, const std::string& top) {
  std::set<std::string> paths;
  std::map<std::string, Strings> cached_names;
  for (const plan::Change& change : plan.changes()) {
    if (change.action != plan::Change::Action::drop) continue;
    const std::string path = join_path(top, change.name);
    paths.insert(path);
    if (!path.ends_with(".py")) continue;
    const std::string cache = directory_of(path) + "/__pycache__";
    const auto [entry, inserted] = cached_names.try_emplace(cache);
    Strings& names = entry->second;
    if (inserted && real_path(cache) == cache) names = list_directory(cache);
    const std::string stem = base_name(path.substr(0, path.size() - 2));
    for (auto name = std::ranges::lower_bound(names, stem); name != names.end() && name->starts_with(stem); ++name)
      paths.insert(join_path(cache, *name));
  }
  return paths;
}

/// Returns the symlinks that would dangle after `removed` is deleted.
Strings links_to(const std::set<std::string>& removed, const tree::Tree& tree, const Sysroot& sysroot) {
  const std::string top = sysroot.on_disk(tree.root());
  std::set<std::string> targets;
  for (const std::string& path : removed) targets.insert(real_path(path));
  Strings links;
  for (const std::string& name : tree::walk(top, std::not_fn(tree::is_installers_cache)).links) {
    const std::string link = join_path(top, name);
    const std::string target = real_path(sysroot.on_disk(tree.location_of(name)));
    // Two files may be symlinks to the same file in a cache, and then neither depends on the other.
    if (targets.contains(target) && removed.contains(sysroot.is_real_root() ? tree::file_to_replace(link) : target))
      links.push_back(link);
  }
  return links;
}

UpdatedRecords update_records_of(const tree::Tree& tree, const Sysroot& sysroot, const Installed& installed,
                                 Workers& workers, Transaction& transaction) {
  const std::string top = sysroot.on_disk(tree.root());
  std::set<std::string> dist_infos;
  for (const tree::DistInfo& info : tree.dist_infos()) dist_infos.insert(sysroot.on_disk(info.package.path));
  std::set<std::string> prefixes{tree::conda_prefix_of(top, Sysroot())};
  for (const tree::FilePtr& file : tree.files()) {
    const std::string path = join_path(top, file->name());
    if (tree::is_installers_record(path)) prefixes.insert(tree::conda_prefix_of(directory_of(path), Sysroot()));
  }
  return update_records(dist_infos, prefixes, installed, workers, transaction);
}

}  // namespace

WrittenDirectory write_directory(const plan::Plan& plan, const Sysroot& sysroot, Workers& workers,
                                 Transaction& transaction) {
  const tree::Tree& tree = plan.result();
  const std::string top = sysroot.on_disk(tree.root());
  std::vector<InodeGroup> groups = group_by_inode(plan, top);
  std::uint64_t total = 0;
  for (const InodeGroup& group : groups) total += group.files[0]->size() * group.files.size();
  workers.progress().begin("write", total);
  workers.for_each(groups.size(),
                   [&](std::size_t i) { stage(groups[i], plan.input(), top, workers.progress(), transaction); });

  Hashes hashes;
  Strings split_links;
  for (InodeGroup& group : groups) {
    const Bytes first = group.hashes.begin()->second;
    const auto identical =
        std::ranges::count_if(group.hashes, [&](const auto& entry) { return entry.second == first; });
    if (std::cmp_less(identical, group.links)) split_links.push_back(group.files[0]->name());
    hashes.merge(group.hashes);
  }
  WrittenDirectory written;
  if (!split_links.empty()) {
    std::ranges::sort(split_links);
    written.findings.push_back(
        note(Rule::hard_link,
             fmt::format("other hard links to {} still have the old contents", format_list(split_links, 3)))
            .with_note("edited files are replaced, so that links in an installer's cache are not modified")
            .only_if_verbose());
  }

  workers.progress().begin("record");
  Installed installed{{}, paths_to_remove(plan, top)};
  stage_new_files(plan, top, hashes, installed, transaction);
  if (!installed.removed.empty()) {
    for (const std::string& link : links_to(installed.removed, tree, sysroot)) installed.removed.insert(link);
  }
  for (const tree::FilePtr& file : tree.elf_files()) {
    const std::string path = join_path(top, file->name());
    installed.files[path] = {file->size(), hashes[path]};
  }
  const UpdatedRecords updated = update_records_of(tree, sysroot, installed, workers, transaction);
  written.records = updated.count;
  extend(written.findings, updated.findings);
  for (const std::string& path : installed.removed) {
    transaction.remove(path);
    // Python would import a directory that is left empty, as a namespace package.
    for (std::string parent = directory_of(path); parent.size() > top.size(); parent = directory_of(parent))
      transaction.remove_if_empty(parent);
  }
  return written;
}

}  // namespace wheelfix::write
