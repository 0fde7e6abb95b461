#include "wheelfix/tree/tree.hpp"

#include <map>
#include <unordered_set>

#include "wheelfix/io/error.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::tree {

FilePtr File::with_listing(Listing listing) const { return std::make_shared<File>(std::move(listing), body_); }

FilePtr File::renamed(const std::string& name) const {
  Listing listing = listing_;
  listing.name = name;
  return with_listing(std::move(listing));
}

FilePtr File::with_body(Body body) const { return make_file(listing_, std::move(body)); }

FilePtr make_file(Listing listing, Body body) {
  listing.size = body.content.size();
  return std::make_shared<File>(std::move(listing), std::make_shared<Lazy<Body>>(std::move(body)));
}

FilePtr make_lazy_file(Listing listing, std::function<Body()> read) {
  return std::make_shared<File>(std::move(listing), std::make_shared<Lazy<Body>>(std::move(read)));
}

FilePtr text_file(const std::string& name, std::string_view text, std::uint32_t permissions) {
  return make_file({name, S_IFREG | permissions}, {content_of(text)});
}

Body examine(const Content& content) {
  Body body{content};
  try {
    body.elf_info = elf::read_elf_info(content);
  } catch (const Error& error) {
    body.parse_error = error.what();
  }
  return body;
}

namespace {

FilePtr with_time(const FilePtr& file, zip::Time time) {
  Listing listing = file->listing();
  listing.time = time;
  return file->listing().time == time ? file : file->with_listing(std::move(listing));
}

}  // namespace

Tree::Tree() : Tree(Kind::installed, "", {}, {}) {}

Tree::Tree(Kind kind, std::string path, std::vector<FilePtr> files, std::vector<DistInfo> dist_infos,
           const Sysroot& sysroot) {
  State state{kind, std::move(path), "", std::move(files), std::move(dist_infos), {}, {}};
  if (kind == Kind::directory || kind == Kind::file) state.real_path = sysroot.real_path(state.path);
  state.index_files();
  state_ = std::make_shared<const State>(std::move(state));
}

void Tree::State::index_files() {
  Index new_index{std::exchange(files, {}), {}};
  newest = {};
  for (std::size_t i = 0; i < new_index.named.size(); ++i) {
    new_index.positions[new_index.named[i]->name()] = i;
    newest = std::max(newest, new_index.named[i]->listing().time);
  }
  for (std::size_t i = 0; i < new_index.named.size(); ++i) {
    std::size_t& position = new_index.positions[new_index.named[i]->name()];
    if (position != i) continue;
    position = files.size();
    files.push_back(new_index.named[i]);
  }
  index = std::make_shared<const Index>(std::move(new_index));
}

FilePtr Tree::find(std::string_view name) const {
  const auto found = state_->index->positions.find(name);
  return found == state_->index->positions.end() ? nullptr : files()[found->second];
}

std::string Tree::location_of(const std::string& name) const {
  if (kind() == Kind::wheel) return wheel::installed_location(name);
  if (kind() == Kind::installed) return join_path(wheel::kSitePackages, name);
  if (kind() == Kind::directory) return join_path(state_->real_path, name);
  return state_->real_path;
}

Tree Tree::with(const std::vector<FilePtr>& put, const Strings& dropped) const {
  if (put.empty() && dropped.empty()) return *this;
  std::vector<FilePtr> next = files();
  std::vector<DistInfo> next_dist_infos = dist_infos();
  for (const std::string& name : dropped) {
    if (const auto old = state_->index->positions.find(name); old != state_->index->positions.end())
      next[old->second] = nullptr;
  }
  const std::unordered_set<std::string_view> dropped_names(dropped.begin(), dropped.end());
  for (DistInfo& info : next_dist_infos)
    std::erase_if(info.files, [&](const std::string& name) { return dropped_names.contains(name); });
  std::unordered_set<std::string_view> seen;
  for (const FilePtr& file : put) {
    if (!seen.insert(file->name()).second) continue;
    const auto old = state_->index->positions.find(file->name());
    if (old != state_->index->positions.end() && next[old->second]) {
      next[old->second] = with_time(file, files()[old->second]->listing().time);
    } else {
      next.push_back(with_time(file, newest_time()));
    }
    if (!is_wheel()) continue;
    wheel::Package& package = next_dist_infos.front().package;
    if (file->name().ends_with(".dist-info/METADATA") && !has(directory_of(file->name()), "/"))
      package.dist_info = directory_of(file->name());
    if (file->name() == package.member("METADATA")) package.metadata = wheel::Headers(text_of(file->content()));
    if (file->name() == package.member("WHEEL")) package.wheel = wheel::Headers(text_of(file->content()));
  }
  const bool has_other_names = std::erase(next, nullptr) != 0 || next.size() != files().size();
  State state{kind(), path(), root(), std::move(next), std::move(next_dist_infos), state_->index, newest_time()};
  if (has_other_names) state.index_files();
  Tree changed = *this;
  changed.state_ = std::make_shared<const State>(std::move(state));
  return changed;
}

Tree Tree::with_file_name(const std::string& name) const {
  State state = *state_;
  state.dist_infos.front().package.path = with_base_name(package().path, name);
  Tree renamed = *this;
  renamed.state_ = std::make_shared<const State>(std::move(state));
  return renamed;
}

Tree Tree::part(std::vector<FilePtr> files, std::vector<DistInfo> dist_infos) const {
  State state{kind(), path(), root(), std::move(files), std::move(dist_infos), {}, {}};
  state.index_files();
  Tree part = *this;
  part.state_ = std::make_shared<const State>(std::move(state));
  return part;
}

std::vector<FilePtr> Tree::elf_files() const {
  std::vector<FilePtr> found = files();
  std::erase_if(found, [](const FilePtr& file) { return !file->elf_info(); });
  return found;
}

bool Tree::has_elf() const {
  return std::ranges::any_of(files(),
                             [](const FilePtr& file) { return file->elf_info() || !file->body().parse_error.empty(); });
}

std::uint64_t Tree::size() const {
  std::uint64_t total = 0;
  for (const FilePtr& file : files()) total += file->size();
  return total;
}

std::vector<FilePtr> Tree::largest(std::size_t count) const {
  std::vector<FilePtr> sorted = files();
  std::ranges::stable_sort(sorted, std::greater{}, [](const FilePtr& file) { return file->listing().packed_size; });
  sorted.resize(std::min(count, sorted.size()));
  return sorted;
}

std::vector<std::pair<std::string, std::string>> find_clashes(const Tree& tree) {
  std::vector<std::pair<std::string, std::string>> clashes;
  std::map<std::string, const std::string*> names;
  for (const FilePtr& file : tree.files()) {
    if (file->is_directory()) continue;
    const auto [first, inserted] = names.emplace(tree.location_of(file->name()), &file->name());
    if (!inserted) clashes.emplace_back(file->name(), *first->second);
  }
  for (const auto& [location, name] : names) {
    const auto below = names.lower_bound(location + "/");
    if (below != names.end() && below->first.starts_with(location + "/")) clashes.emplace_back(*below->second, *name);
  }
  return clashes;
}

void require_linux(const Tree& tree) {
  const std::string kind = tree.is_wheel() ? tree.package().foreign_kind() : "";
  if (!kind.empty()) throw refusal_error("cannot process {}: this operation supports only Linux wheels", kind);
}

Error pure_python() {
  return refusal_error("cannot process a pure-Python wheel: no ELF files found")
      .with_hint({"if the wheel should contain extension modules, check that the build compiles them",
                  "to accept a pure-Python wheel in `bundle` or `show`, pass `--allow-pure-python-wheel`"});
}

}  // namespace wheelfix::tree
