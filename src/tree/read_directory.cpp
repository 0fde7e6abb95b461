#include "wheelfix/tree/read_directory.hpp"

#include <filesystem>

#include <set>
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/machine/root.hpp"
#include "wheelfix/tree/installers.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::tree {
namespace {

namespace fs = std::filesystem;

/// Most of an environment is these, and opening each would take longer than all the rest.
bool is_source_text(const std::string& name) {
  static const Strings kSuffixes{".py", ".pyc", ".pyi", ".h", ".hpp", ".cuh", ".json", ".txt", ".html", ".js"};
  return std::ranges::any_of(kSuffixes, [&](const std::string& it) { return name.ends_with(it); });
}

FilePtr read_file(const std::string& path, const std::string& name) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const Content content = content_at(path, status);
  return make_file({name, status.st_mode, {}, content.size(), content.size()},
                   is_source_text(name) ? Body{content} : examine(content));
}

/// Those outside a directory, each with just the files that it has in there.
std::vector<DistInfo> dist_infos_reaching(const std::string& root) {
  std::vector<DistInfo> found;
  for (const std::string& path : dist_infos_around(root)) {
    if (path.starts_with(root + "/") || !is_file(path + "/METADATA")) continue;
    DistInfo info = read_dist_info(path, root, Root());
    std::erase_if(info.files, [](const std::string& name) { return name.starts_with("../"); });
    if (!info.files.empty()) found.push_back(std::move(info));
  }
  return found;
}

}  // namespace

Walked walk(const std::string& directory, const std::function<bool(const std::string&)>& enter, Bytecode bytecode) {
  Walked found;
  for (Strings pending{""}; !pending.empty();) {
    const std::string prefix = pending.back();
    pending.pop_back();
    std::error_code error;
    const fs::path here = fs::path(directory) / prefix;
    for (const fs::directory_entry& entry : fs::directory_iterator(here, error)) {
      const std::string name = entry.path().filename();
      std::error_code ignored;
      const bool is_link = entry.is_symlink(ignored);
      if (is_temporary_name(name) || (name == "__pycache__" && bytecode == Bytecode::skip)) continue;
      // In an image, only the image can tell where a link leads.
      if (is_link ? !entry.is_directory(ignored) : entry.is_regular_file(ignored)) {
        found.files.push_back(prefix + name);
        if (is_link) found.links.push_back(prefix + name);
      } else if (!is_link && entry.is_directory(ignored) && (!enter || enter(entry.path()))) {
        pending.push_back(prefix + name + "/");
      }
    }
    if (error) throw damaged("cannot read the directory `{}`: {}", here.string(), error.message());
    limits::kMembers.enforce(found.files.size());
  }
  std::ranges::sort(found.files);
  std::ranges::sort(found.links);
  return found;
}

std::vector<FilePtr> read_files(const std::string& root, const Strings& names, const Root& machine, Workers& workers) {
  std::vector<FilePtr> files(names.size());
  workers.progress().begin("read");
  workers.for_each(names.size(),
                   [&](std::size_t i) { files[i] = read_file(machine.on_disk(join_path(root, names[i])), names[i]); });
  std::erase(files, nullptr);
  return files;
}

DistInfo read_dist_info(const std::string& dist_info, const std::string& root, const Root& machine) {
  const std::string site = directory_of(dist_info);
  // When uv's cache is cleaned, the links to it dangle, and only the directory's name and RECORD are left.
  const Strings parts = split(base_name(dist_info.substr(0, dist_info.rfind('.'))) + "-", "-");
  const std::string path = dist_info + "/METADATA";
  const wheel::Headers metadata = within(dist_info, [&] {
    return wheel::Headers(machine.is_file(path) ? read_text(machine.on_disk(path))
                                                : fmt::format("Name: {}\nVersion: {}\n", parts[0], parts[1]));
  });
  DistInfo distribution{
      {dist_info, base_name(dist_info), metadata, wheel::Headers(machine.text_if_any(dist_info + "/WHEEL"))}};
  if (site != root) distribution.site = relative_path(root, site);
  for (const Strings& row : wheel::read_record(machine.on_disk(dist_info + "/RECORD"))) {
    if (row[0].ends_with(".pyc")) continue;
    const bool is_plain = site == root && !row[0].starts_with('/') && !has(row[0], "./");
    distribution.files.push_back(is_plain ? row[0] : relative_path(root, join_path(site, row[0])));
  }
  return distribution;
}

Tree read_directory(const std::string& path, const Root& machine, Workers& workers, Findings& findings,
                    Bytecode bytecode) {
  const std::string root = machine.real_path(path);
  const auto enter = [&](const std::string& directory) {
    if (!is_installers_cache(directory)) return true;
    findings.push_back(note(Rule::cache, fmt::format("left out `{}`, which is an installer's cache", directory)));
    return false;
  };
  Walked walked = walk(machine.on_disk(root), enter, bytecode);
  std::vector<DistInfo> distributions;
  if (machine.is_ours()) distributions = dist_infos_reaching(root);
  for (const std::string& name : walked.files) {
    if (name.ends_with(".dist-info/METADATA"))
      distributions.push_back(read_dist_info(join_path(root, directory_of(name)), root, machine));
  }
  std::set<std::string> others(walked.links.begin(), walked.links.end());
  for (const DistInfo& it : distributions) {
    for (const std::string& listed : it.files) {
      if (others.contains(listed) && !machine.real_path(join_path(root, listed)).starts_with(root + "/"))
        others.erase(listed);
    }
  }
  std::erase_if(walked.files, [&](const std::string& name) { return others.contains(name); });
  return {Kind::directory, path, read_files(root, walked.files, machine, workers), std::move(distributions), machine};
}

}  // namespace wheelfix::tree
