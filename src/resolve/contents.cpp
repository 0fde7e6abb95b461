#include "wheelfix/resolve/contents.hpp"

#include <map>
#include <numeric>

#include "wheelfix/io/limits.hpp"
#include "wheelfix/resolve/mentions.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

/// A member up to this size is parsed from the bytes that checking it yields, not inflated again.
constexpr std::uint64_t kSmall = 4 * kMiB;

std::uint32_t mode_of(const zip::Entry& entry) {
  // pip restores the right to execute only for what is marked as a regular file, and installs a link as one.
  const std::uint32_t rights = entry.mode & 0777U;
  if (entry.is_directory()) return S_IFDIR | (rights == 0 ? 0755 : rights);
  return S_IFREG | (rights == 0 || S_ISLNK(entry.mode) ? 0644 : rights);
}

void sort_out(std::vector<Member> members, Contents& contents) {
  std::map<std::string_view, std::size_t> last;
  for (std::size_t i = 0; i < members.size(); ++i) last[members[i].name()] = i;
  contents.members.reserve(last.size());
  for (std::size_t i = 0; i < members.size(); ++i) {
    const zip::Member& stored = *zip::member_under(members[i].item.content);
    const std::string& name = stored.entry.name;
    if (stored.padded) contents.flaws.push_back({"bytes after the end of a deflate stream", name});
    if (printable(name) != name)
      contents.incurable.push_back({"a name with control characters or invalid UTF-8", name});
    if (stored.entry.is_directory() && stored.entry.size != 0)
      contents.incurable.push_back({"a directory that has contents", name});
    if (last[name] == i) {
      contents.members.push_back(members[i]);
    } else if (hash_of(members[last[name]].item.content) == stored.sha256) {
      contents.flaws.push_back({"a member that stands twice", name});
    } else {
      contents.incurable.push_back({"two different members of one name", name});
    }
  }
}

template <typename Key>
Key commonest(const std::map<Key, std::size_t>& counts, const Key& otherwise) {
  return counts.empty() ? otherwise
                        : std::ranges::max_element(counts, {}, [](const auto& it) { return it.second; })->first;
}

}  // namespace

bool Member::looks_loadable() const { return has(base_name(name()), ".so") || (item.mode & 0111U) != 0; }

const Member* Contents::find(const std::string& name) const {
  const auto found = std::ranges::find(members, name, &Member::name);
  return found == members.end() ? nullptr : &*found;
}

void Contents::put(Member member) {
  if (wheel::is_unsafe(member.name()) || printable(member.name()) != member.name())
    throw refused("`{}` cannot be the name of a member", member.name());
  const auto old = std::ranges::find(members, member.name(), &Member::name);
  member.item.time = old == members.end() ? newest : old->item.time;
  (old == members.end() ? members.emplace_back() : *old) = std::move(member);
}

void Contents::put(const std::string& name, Content content) { put({{.name = name, .content = std::move(content)}}); }

std::vector<const Member*> Contents::largest(std::size_t count) const {
  std::vector<const Member*> sorted;
  for (const Member& member : members) sorted.push_back(&member);
  std::ranges::stable_sort(sorted, std::greater{}, &Member::compressed_size);
  sorted.resize(std::min(count, sorted.size()));
  return sorted;
}

bool Contents::has_elf() const {
  return std::ranges::any_of(members, [](const Member& member) { return member.facts || !member.damage.empty(); });
}

policy::Platform Contents::platform(const std::string& plat) const {
  std::string arch;
  std::optional<policy::Libc> libc;
  Strings tags{plat};
  extend(tags, package.platforms());
  for (const std::string& text : tags) {
    const policy::Tag tag = policy::Tag::parse(text).value_or(policy::Tag{});
    if (arch.empty()) arch = tag.arch;
    if (!libc) libc = tag.libc;
  }
  std::map<std::string, std::size_t> archs;
  std::map<policy::Libc, std::size_t> libcs;
  for (const Member& member : members) {
    if (!member.facts) continue;
    ++archs[policy::arch_of(*member.facts)];
    if (const auto shown = policy::libc_of(*member.facts, policy::Libc::glibc)) ++libcs[*shown];
  }
  return {libc.value_or(commonest(libcs, policy::Libc::glibc)),
          arch.empty() ? commonest<std::string>(archs, "") : arch};
}

void require_linux(const Contents& contents) {
  if (const std::string kind = contents.package.foreign_kind(); !kind.empty())
    throw refused("this is {}, and wheelfix works on Linux wheels", kind);
}

Error pure_python() {
  return refused("this is a pure-Python wheel: it has no ELF files")
      .with_hint("`bundle` and `show` accept one with `--allow-pure-python-wheel`");
}

Member read_member(const FilePtr& file, const zip::Entry& entry, std::uint64_t spacing, Mentions mentions,
                   Progress& progress) {
  Bytes front;
  MentionScanner scanner;
  bool elf = true;
  const zip::MemberPtr stored = within(entry.name, [&] {
    return zip::scan(file, entry, spacing, [&](ByteView piece) {
      progress.advance(piece.size());
      if (!elf) return;
      if (entry.size <= kSmall || front.size() < SELFMAG) append(front, piece);
      elf = front.size() < SELFMAG || as_text(front).starts_with(ELFMAG);
      if (elf && mentions == Mentions::collect) scanner.feed(piece);
    });
  });
  Member member{{entry.name, mode_of(entry), entry.time, zip::content_of(stored)}};
  try {
    Content content = member.item.content;
    if (elf && entry.size <= kSmall) content = wheelfix::content_of(std::move(front));
    if (elf) member.facts = elf::read_facts(content);
  } catch (const Error& error) {
    member.damage = error.what();
  }
  member.mentioned = scanner.names();
  return member;
}

Contents read_wheel(const FilePtr& file, Workers& workers, Mentions mentions) {
  const zip::Archive archive = zip::read_archive(file);
  Contents contents{file, wheel::read_package(archive), {}, archive.flaws, {}, {}};
  const std::vector<zip::Entry>& entries = archive.entries;
  const std::string record_name = contents.package.member("RECORD");
  std::uint64_t total = 0;
  for (const zip::Entry& entry : entries) {
    if (entry.name == record_name) limits::kRecord.enforce(entry.size);
    total += entry.size;
    contents.newest = std::max(contents.newest, entry.time);
  }
  workers.progress().begin("read", total);

  // A member cannot be inflated in parallel, so the largest start first.
  std::vector<std::size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return entries[i].size; });
  const std::uint64_t spacing = zip::checkpoint_spacing(archive);
  std::vector<Member> members(entries.size());
  workers.for_each(order.size(), [&](std::size_t i) {
    members[order[i]] = read_member(file, entries[order[i]], spacing, mentions, workers.progress());
  });
  sort_out(std::move(members), contents);

  std::vector<const zip::Item*> items;
  for (const Member& member : contents.members) items.push_back(&member.item);
  contents.record_faults = wheel::verify_record(items, record_name);
  return contents;
}

}  // namespace wheelfix::resolve
