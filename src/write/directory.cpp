#include "wheelfix/write/directory.hpp"

#include <unistd.h>

#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/tree/read_directory.hpp"

namespace wheelfix::write {
namespace {

/// The SHA-256 of files that were written, by path.
using Hashes = std::map<std::string, Bytes>;

struct stat status_of(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) throw system_failure("read", path);
  return status;
}

/// Changed files that are one file on disk.
struct Group {
  std::vector<tree::FilePtr> files{};
  std::uint64_t links = 0;
  Hashes hashes{};
};

std::vector<Group> group_by_inode(const plan::Plan& plan) {
  std::map<std::pair<dev_t, ino_t>, Group> by_inode;
  for (const plan::Change& change : plan.changes()) {
    if (change.action == plan::Change::Action::drop) continue;
    const struct stat status = status_of(plan.result().location_of(change.name));
    Group& group = by_inode[{status.st_dev, status.st_ino}];
    group.files.push_back(plan.result().find(change.name));
    group.links = status.st_nlink;
  }
  std::vector<Group> groups;
  for (auto& [inode, group] : by_inode) groups.push_back(std::move(group));
  std::ranges::sort(groups, std::greater{}, [](const Group& it) { return it.files[0]->size(); });
  return groups;
}

/// Names that come out alike stay links to one file.
void stage(Group& group, const tree::Tree& tree, Progress& progress, Transaction& transaction) {
  std::map<Bytes, std::string> staged;
  for (const tree::FilePtr& file : group.files) {
    const std::string path = tree.location_of(file->name());
    Output output(path);
    Hasher hash;
    file->content().open()->stream({0, file->size()}, [&](ByteView piece) {
      output.write(piece);
      hash.update(piece);
      progress.advance(piece.size());
    });
    file->content().original()->require_unchanged();
    group.hashes[path] = hash.finish();
    const auto [first, fresh] = staged.emplace(group.hashes[path], path);
    if (fresh) {
      transaction.put(std::move(output));
    } else {
      transaction.link(path, first->second);
    }
  }
}

/// Those in the directory, and where it is part of a site-packages, those of that.
Strings records_for(const tree::Tree& tree) {
  Strings records;
  for (const tree::DistInfo& it : tree.dist_infos()) records.push_back(it.package.path + "/RECORD");
  for (const std::string& it : tree::dist_infos_above(tree.root())) records.push_back(it + "/RECORD");
  std::erase_if(records, [](const std::string& it) { return !is_file(it); });
  return records;
}

/// The files that the plan drops, with the byte code of those that are Python's.
std::set<std::string> paths_to_remove(const plan::Plan& plan) {
  std::set<std::string> paths;
  for (const plan::Change& change : plan.changes()) {
    if (change.action != plan::Change::Action::drop) continue;
    const std::string path = plan.result().location_of(change.name);
    paths.insert(path);
    const std::string cache = directory_of(path) + "/__pycache__";
    if (!path.ends_with(".py") || real_path(cache) != cache) continue;
    const std::string stem = base_name(path.substr(0, path.size() - 2));
    for (const std::string& name : list_directory(cache)) {
      if (name.starts_with(stem)) paths.insert(join_path(cache, name));
    }
  }
  return paths;
}

/// Python would import a directory that is left empty, as a namespace package.
void remove_empty_parents(const std::string& path, const std::string& root) {
  std::string directory = directory_of(path);
  while (directory != root && rmdir(directory.c_str()) == 0) directory = directory_of(directory);
}

struct Mended {
  bool changed = false;
  Strings stale{};  ///< rows that were wrong before this run
};

class RecordMender {
 public:
  RecordMender(const tree::Tree& tree, Hashes hashes, const std::set<std::string>& removed)
      : hashes_(std::move(hashes)), removed_(removed) {
    for (const tree::FilePtr& file : tree.elf_files()) elf_files_[tree.location_of(file->name())] = file->size();
    for (const auto& [path, size] : elf_files_) names_.insert(base_name(path));
    for (const std::string& path : removed_) names_.insert(base_name(path));
  }

  [[nodiscard]] Mended mend(const std::string& record, Transaction& transaction) const {
    const std::string site = directory_of(directory_of(record));
    const time_t written = OpenFile::open(record)->status().st_mtime;
    const std::vector<Strings> before = wheel::read_record(record);
    std::vector<Strings> after;
    Mended mended;
    for (const Strings& row : before) {
      // A row may lead through a link to a directory.
      const std::string name = base_name(row[0]);
      const std::string path =
          names_.contains(name) ? join_path(real_path(directory_of(join_path(site, row[0]))), name) : "";
      if (removed_.contains(path)) continue;
      after.push_back(elf_files_.contains(path) ? true_row(row, path, written) : row);
      if (after.back() != row && !hashes_.contains(path)) mended.stale.push_back(row[0]);
    }
    mended.changed = after != before;
    if (!mended.changed) return mended;
    // A RECORD that is a link belongs to an installer's cache, so it is the link that is replaced.
    const std::string_view line_end = mentions(content_at(record), "\r\n") ? "\r\n" : "\n";
    Output output(record);
    for (const Strings& row : after) output.write(as_bytes(wheel::csv_line(row, line_end)));
    transaction.put(std::move(output));
    return mended;
  }

 private:
  [[nodiscard]] Strings true_row(const Strings& row, const std::string& path, time_t written) const {
    if (hashes_.contains(path))
      return {row[0], "sha256=" + base64url(hashes_.at(path)), std::to_string(elf_files_.at(path))};
    const std::string size = std::to_string(elf_files_.at(path));
    const bool may_be_stale =
        row.size() == 3 && row[1].starts_with("sha256=") && (row[2] != size || status_of(path).st_mtime >= written);
    return may_be_stale ? Strings{row[0], "sha256=" + base64url(hash_of(content_at(path))), size} : row;
  }

  Hashes hashes_;
  const std::set<std::string>& removed_;
  std::map<std::string, std::uint64_t> elf_files_;  ///< with the sizes that they will have
  std::set<std::string> names_;                     ///< of the files in those two
};

}  // namespace

WrittenDirectory write_directory(const plan::Plan& plan, Workers& workers, Transaction& transaction) {
  const tree::Tree& tree = plan.result();
  std::vector<Group> groups = group_by_inode(plan);
  std::uint64_t total = 0;
  for (const Group& group : groups) total += group.files[0]->size() * group.files.size();
  workers.progress().begin("write", total);
  workers.for_each(groups.size(), [&](std::size_t i) { stage(groups[i], tree, workers.progress(), transaction); });

  Hashes hashes;
  Strings parted;
  for (Group& group : groups) {
    const Bytes first = group.hashes.begin()->second;
    const auto alike = std::ranges::count_if(group.hashes, [&](const auto& it) { return it.second == first; });
    if (std::cmp_less(alike, group.links)) parted.push_back(group.files[0]->name());
    hashes.merge(group.hashes);
  }
  WrittenDirectory written;
  if (!parted.empty()) {
    std::ranges::sort(parted);
    written.findings.push_back(
        warning(Rule::hard_link,
                fmt::format("other hard links, such as those in an installer's cache, keep the old contents of {}",
                            listed(parted, 3))));
  }

  workers.progress().begin("record");
  const std::set<std::string> removed = paths_to_remove(plan);
  const RecordMender mender(tree, std::move(hashes), removed);
  const Strings records = records_for(tree);
  std::vector<Mended> mended(records.size());
  workers.for_each(records.size(), [&](std::size_t i) { mended[i] = mender.mend(records[i], transaction); });
  Strings stale;
  for (const Mended& it : mended) {
    written.records += it.changed ? 1 : 0;
    extend(stale, it.stale);
  }
  if (!stale.empty()) {
    written.findings.push_back(
        warning(Rule::record, "RECORD was wrong about " + listed(stale, 10),
                "an earlier run that was cut short leaves it so; otherwise, something changed those files"));
  }
  for (const std::string& path : removed) {
    transaction.remove(path);
    transaction.after_commit([path, root = tree.root()] { remove_empty_parents(path, root); });
  }
  return written;
}

}  // namespace wheelfix::write
