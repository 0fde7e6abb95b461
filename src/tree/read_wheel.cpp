#include "wheelfix/tree/read_wheel.hpp"

#include <numeric>

#include "wheelfix/io/limits.hpp"
#include "wheelfix/tree/mentions.hpp"

namespace wheelfix::tree {
namespace {

/// A file up to this size is kept in memory while it is verified, so that parsing does not inflate it again.
constexpr std::uint64_t kMaxInMemorySize = 4 * kMiB;

Listing listing_of(const zip::Entry& entry) {
  // pip restores execute permission only for entries marked as regular files, and installs a symlink as a regular file.
  const bool symlink = S_ISLNK(entry.mode);
  const std::uint32_t permissions = entry.mode & 0777U;
  std::uint32_t mode = S_IFREG | (permissions == 0 || symlink ? 0644 : permissions);
  if (entry.is_directory()) mode = S_IFDIR | (permissions == 0 ? 0755 : permissions);
  return {entry.name, mode, entry.time, entry.size, entry.data.size, symlink};
}

/// The state shared by the reads of all files in one wheel.
struct ReadContext {
  OpenFilePtr file;
  std::uint64_t spacing;
  Workers* helpers;
  Progress* progress = nullptr;
  bool collect_mentions = false;
  bool needs_elf_info = true;
};

Body read_member(const ReadContext& context, const zip::Entry& entry, const Bytes& trusted_sha256 = {}) {
  if (!trusted_sha256.empty()) {
    const Content unread = zip::content_of(zip::trust_member(context.file, entry, trusted_sha256));
    if (!context.needs_elf_info) return {unread};
    const Bytes start = with_context(
        entry.name, [&] { return unread.open()->read({0, std::min<std::uint64_t>(entry.size, SELFMAG)}); });
    if (as_text(start) != ELFMAG) return {unread};
  }
  Bytes front;
  const bool is_python = entry.name.ends_with(".py");
  MentionScanner scanner(is_python ? MentionScanner::Names::partial : MentionScanner::Names::whole);
  bool elf = true;
  const auto observe = [&](ByteView piece) {
    if (context.progress != nullptr) context.progress->advance(piece.size());
    if (elf && (entry.size <= kMaxInMemorySize || front.size() < SELFMAG)) append(front, piece);
    elf = front.size() < SELFMAG || as_text(front).starts_with(ELFMAG);
    if (context.collect_mentions && (elf || is_python)) scanner.feed(piece);
  };
  const Content content = zip::content_of(with_context(entry.name, [&] {
    return zip::scan(context.file, entry, context.spacing, observe, context.helpers, trusted_sha256);
  }));
  if (!elf) return {.content = content, .mentioned = scanner.names()};
  const Content in_memory = content_of(std::move(front));
  Body body = examine(entry.size <= kMaxInMemorySize ? in_memory : content);
  body.content = content;
  body.mentioned = scanner.names();
  return body;
}

/// Returns true if a file's RECORD hash may be used unverified. Text that an edit may rewrite must be verified, or
/// corrupt content would get a new, valid hash.
bool may_trust(const zip::Entry& entry, const wheel::Package& package) {
  return entry.method == zip::kDeflated && !entry.name.starts_with(package.dist_info) &&
         !entry.name.ends_with("__init__.py");
}

/// Adds the flaws of the zip entries to `packing`. `files` has every entry, and `tree` only the last of each name.
void find_flaws(const std::vector<FilePtr>& files, const Tree& tree, Packing& packing) {
  for (const FilePtr& file : files) {
    const std::string& name = file->name();
    if (zip::source_member(file->content())->padded)
      packing.flaws.push_back({"bytes after the end of a deflate stream", name});
    if (printable(name) != name)
      packing.unfixable_flaws.push_back({"a name with control characters or invalid UTF-8", name});
    if (file->is_directory() && file->size() != 0)
      packing.unfixable_flaws.push_back({"a directory that has contents", name});
    const FilePtr last = tree.find(name);
    if (last == file) continue;
    if (hash_of(last->content()) == hash_of(file->content())) {
      packing.flaws.push_back({"a member that stands twice", name});
    } else {
      packing.unfixable_flaws.push_back({"two different members of one name", name});
    }
  }
}

}  // namespace

PackedTree read_wheel(const OpenFilePtr& file, Workers& workers, const ReadOptions& options) {
  const zip::Archive archive = zip::read_archive(file);
  const wheel::Package package = wheel::read_package(archive);
  const std::vector<zip::Entry>& entries = archive.entries;
  const std::string record_name = package.member("RECORD");
  std::uint64_t total = 0;
  for (const zip::Entry& entry : entries) {
    if (entry.name == record_name) limits::kRecord.enforce(entry.size);
    total += entry.size;
  }
  workers.progress().begin("read", total);

  // A single file cannot be inflated in parallel, so the largest files start first.
  std::vector<std::size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return entries[i].size; });
  const ReadContext context{file,
                            zip::checkpoint_spacing(archive),
                            &workers,
                            &workers.progress(),
                            options.collect_mentions,
                            options.needs_elf_info(package)};
  std::map<std::string, Bytes> recorded_hashes;
  if (options.trust_record) recorded_hashes = wheel::recorded_hashes(archive, record_name);
  std::vector<FilePtr> files(entries.size());
  workers.for_each(order.size(), [&](std::size_t i) {
    const zip::Entry& entry = entries[order[i]];
    const bool is_worth_hashing = options.hash_largest && i == 0 && entry.size > kMaxInMemorySize;
    const bool is_trusted = recorded_hashes.contains(entry.name) && may_trust(entry, package) && !is_worth_hashing;
    const Bytes hash = is_trusted ? recorded_hashes.at(entry.name) : Bytes{};
    files[order[i]] = make_file(listing_of(entry), read_member(context, entry, hash));
  });

  PackedTree read{{Kind::wheel, file->path(), files, {{package}}}, {file->size(), archive.flaws}};
  find_flaws(files, read.tree, read.packing);
  std::vector<wheel::Recorded> recorded;
  for (const FilePtr& member : read.tree.files()) recorded.push_back({member->name(), member->content()});
  read.packing.record_errors = wheel::verify_record(recorded, record_name);
  return read;
}

Tree open_wheel(const std::string& path, Workers* helpers) {
  const auto archive =
      std::make_shared<zip::Archive>(with_context(path, [&] { return zip::read_archive(OpenFile::open(path)); }));
  const wheel::Package package = with_context(path, [&] { return wheel::read_package(*archive); });
  const auto context =
      std::make_shared<const ReadContext>(ReadContext{archive->file, zip::checkpoint_spacing(*archive), helpers});
  std::vector<FilePtr> files;
  for (const zip::Entry& entry : archive->entries) {
    if (entry.is_directory()) continue;
    files.push_back(make_lazy_file(listing_of(entry), [archive, &entry, context] {
      return with_context(archive->file->path(), [&] { return read_member(*context, entry); });
    }));
  }
  return {Kind::wheel, path, std::move(files), {{package}}};
}

}  // namespace wheelfix::tree
