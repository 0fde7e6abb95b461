#include "write/records.hpp"

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/json.hpp"
#include "wheelfix/system/sysroot.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::write {
namespace {

struct RecordUpdate {
  bool changed = false;
  Strings stale{};  ///< rows that were wrong before this run
};

class RecordUpdater {
 public:
  RecordUpdater(const Installed& installed, Transaction& transaction)
      : installed_(installed), transaction_(transaction) {
    for (const auto& [path, state] : installed.files) names_.insert(base_name(path));
    for (const std::string& path : installed.removed) names_.insert(base_name(path));
  }

  [[nodiscard]] RecordUpdate update_record(const std::string& record) const {
    const std::string site = directory_of(directory_of(record));
    const time_t written = OpenFile::open(record)->status().st_mtime;
    const std::vector<Strings> before = wheel::read_record(record);
    std::vector<Strings> after;
    RecordUpdate update;
    for (const Strings& row : before) {
      const std::string path = path_of(site, row[0]);
      if (installed_.removed.contains(path)) continue;
      after.push_back(installed_.files.contains(path) ? corrected_row(row, path, written) : row);
      if (after.back() != row && !is_written(path)) update.stale.push_back(row[0]);
      for (const std::string& added : added_with(path))
        after.push_back(corrected_row({with_base_name(row[0], base_name(added))}, added, written));
    }
    update.changed = after != before;
    if (!update.changed) return update;
    const std::string_view line_end = mentions(content_at(record), "\r\n") ? "\r\n" : "\n";
    std::string text;
    for (const Strings& row : after) text += wheel::csv_line(row, line_end);
    put(record, text);
    return update;
  }

  /// Updates `sha256_in_prefix`, which `conda doctor` checks. The other hash is of the file in the package, and is
  /// kept.
  [[nodiscard]] RecordUpdate update_conda_record(const std::string& record) const {
    const std::string prefix = directory_of(directory_of(record));
    const std::string text = text_of(content_at(record));
    // A script may edit a prefix's files one at a time, and parsing all its records for each would be slow.
    if (names_.size() == 1 && !has(text, *names_.begin())) return {};
    const JsonValue before = parse_json(text);
    if (!before.is_object()) return {};  // conda cannot read it either
    JsonValue after = before;
    if (after.contains("files") && after["files"].is_array()) after["files"] = conda_files(after["files"], prefix);
    if (const JsonValue::json_pointer place("/paths_data/paths"); after.contains(place) && after[place].is_array())
      after[place] = conda_paths(after[place], prefix);
    if (after != before) put(record, after.dump(2));
    return {after != before};
  }

 private:
  [[nodiscard]] std::string conda_path_of(const std::string& prefix, const JsonValue& name) const {
    return name.is_string() ? path_of(prefix, name.get<std::string>()) : "";
  }

  [[nodiscard]] JsonValue conda_files(const JsonValue& before, const std::string& prefix) const {
    JsonValue files = JsonValue::array();
    for (const JsonValue& name : before) {
      const std::string path = conda_path_of(prefix, name);
      if (!installed_.removed.contains(path)) files.push_back(name);
      for (const std::string& added : added_with(path))
        files.push_back(with_base_name(name.get<std::string>(), base_name(added)));
    }
    return files;
  }

  [[nodiscard]] JsonValue conda_paths(const JsonValue& before, const std::string& prefix) const {
    JsonValue entries = JsonValue::array();
    for (JsonValue entry : before) {
      const std::string path = entry.contains("_path") ? conda_path_of(prefix, entry["_path"]) : "";
      if (is_written(path))
        entry.update({{"sha256_in_prefix", hex(installed_.files.at(path).sha256)},
                      {"size_in_bytes", installed_.files.at(path).size}});
      for (const std::string& added : added_with(path)) {
        const FileState& state = installed_.files.at(added);
        entries.push_back({{"_path", with_base_name(json_string(entry, "_path"), base_name(added))},
                           {"path_type", "hardlink"},
                           {"sha256_in_prefix", hex(state.sha256)},
                           {"size_in_bytes", state.size}});
      }
      if (!installed_.removed.contains(path)) entries.push_back(std::move(entry));
    }
    return entries;
  }

  [[nodiscard]] Strings added_with(const std::string& path) const {
    const auto found = installed_.added.find(path);
    return found == installed_.added.end() ? Strings{} : found->second;
  }

  /// Returns the path of a record's entry, with symlinks to directories resolved, or "" if no file in `installed_` has
  /// that base name.
  [[nodiscard]] std::string path_of(const std::string& top, const std::string& listed) const {
    const std::string name = base_name(listed);
    return names_.contains(name) ? join_path(real_path(directory_of(join_path(top, listed))), name) : "";
  }

  [[nodiscard]] bool is_written(const std::string& path) const {
    return installed_.files.contains(path) && !installed_.files.at(path).sha256.empty();
  }

  [[nodiscard]] Strings corrected_row(const Strings& row, const std::string& path, time_t written) const {
    const FileState& state = installed_.files.at(path);
    const std::string size = std::to_string(state.size);
    if (is_written(path)) return {row[0], "sha256=" + base64url(state.sha256), size};
    const bool has_hash = row.size() == 3 && row[1].starts_with("sha256=");
    const bool may_be_stale = has_hash && (row[2] != size || OpenFile::open(path)->status().st_mtime >= written);
    return may_be_stale ? Strings{row[0], "sha256=" + base64url(hash_of(content_at(path))), size} : row;
  }

  /// Stages a new record. If the old one is a link into an installer's cache, the link is replaced and not its target.
  void put(const std::string& record, const std::string& text) const {
    Output output(record);
    output.write(as_bytes(text));
    transaction_.put(std::move(output));
  }

  const Installed& installed_;
  Transaction& transaction_;
  std::set<std::string> names_;
};

}  // namespace

UpdatedRecords update_records(const std::set<std::string>& dist_infos, const std::set<std::string>& conda_prefixes,
                              const Installed& installed, Workers& workers, Transaction& transaction) {
  Strings records;
  for (const std::string& dist_info : dist_infos) records.push_back(dist_info + "/RECORD");
  for (const std::string& prefix : conda_prefixes) extend(records, tree::conda_records(prefix, Sysroot()));
  std::erase_if(records, [](const std::string& record) { return !is_file(record); });
  const RecordUpdater updater(installed, transaction);
  std::vector<RecordUpdate> updates(records.size());
  workers.for_each(records.size(), [&](std::size_t i) {
    const std::string& record = records[i];
    updates[i] = with_context(record, [&] {
      return record.ends_with(".json") ? updater.update_conda_record(record) : updater.update_record(record);
    });
  });
  UpdatedRecords all;
  Strings stale;
  for (const RecordUpdate& update : updates) {
    all.count += update.changed ? 1 : 0;
    extend(stale, update.stale);
  }
  if (!stale.empty()) {
    all.findings.push_back(warning(Rule::record, "corrected outdated RECORD entries: " + format_list(stale, 10),
                                   "if you did not expect these files to have changed, reinstall their package")
                               .with_note("an earlier run was interrupted, or another program changed the files")
                               .about(stale));
  }
  return all;
}

}  // namespace wheelfix::write
