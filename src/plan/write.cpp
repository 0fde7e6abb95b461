#include "wheelfix/plan/write.hpp"

#include <set>

#include "wheelfix/io/output.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "wheelfix/zip/writer.hpp"

namespace wheelfix::plan {

std::vector<Change> settle(resolve::Contents& contents, const Strings& names_read) {
  const wheel::Package& package = contents.package;
  const std::map<std::string, std::string> texts{{package.member("METADATA"), package.metadata.text()},
                                                 {package.member("WHEEL"), package.wheel.text()}};
  std::set<std::string_view> gone(names_read.begin(), names_read.end());
  std::vector<Change> changes;
  for (resolve::Member& member : contents.members) {
    zip::Item& item = member.item;
    if (const auto text = texts.find(item.name); text != texts.end() && text->second != text_of(item.content)) {
      item.content = content_of(text->second);
    }
    const bool added = gone.erase(item.name) == 0;
    if (added || !item.content.original() || !item.content.is_original())
      changes.push_back({added ? "add" : "patch", item.name});
  }
  for (const std::string_view name : gone) changes.push_back({"drop", std::string(name)});
  return changes;
}

void review_input(const resolve::Contents& contents, Notes& notes) {
  if (!contents.incurable.empty())
    throw damaged("the archive has {}: `{}`", contents.incurable[0].what, contents.incurable[0].member);
  Strings stale;
  for (const wheel::RecordFault& fault : contents.record_faults) stale.push_back(fault.member);
  if (!stale.empty()) notes.push_back({"RECORD was wrong about " + listed(stale, 10)});
  Strings links;
  for (const resolve::Member& member : contents.members) {
    if (S_ISLNK(zip::member_under(member.item.content)->entry.mode)) links.push_back(member.name());
  }
  if (!links.empty())
    notes.push_back(
        {"installers turn symbolic links into text files: " + listed(links), "put the files themselves in the wheel"});
}

std::string file_name_for(const wheel::Package& package) {
  std::string name = package.proper_name().spelled();
  if (!wheel::FileName::parse(name) || has(name, "/") || printable(name) != name)
    throw damaged("its metadata gives it the name `{}`, which no wheel can have", name);
  return name;
}

std::uint64_t write_wheel(resolve::Contents contents, const std::string& path, std::optional<std::uint32_t> mode,
                          const WriteSettings& settings, zip::Cache& cache, Workers& workers, Notes& notes) {
  const std::string record_name = contents.package.member("RECORD");
  std::vector<zip::Item> items;
  items.reserve(contents.members.size() + 1);
  zip::Time record_time = contents.newest;
  for (resolve::Member& member : contents.members) {
    zip::Item& item = member.item;

    item.time = settings.time.value_or(item.time);
    item.recompress = settings.level.has_value();
    if (item.name == record_name) {
      record_time = item.time;
    } else if (wheel::is_signature(item.name, record_name)) {
      notes.push_back({fmt::format("dropped `{}`, which signed the old RECORD", item.name)});
    } else {
      items.push_back(std::move(item));
    }
  }
  contents.members = std::vector<resolve::Member>();
  const std::string dist_info = contents.package.member("");
  std::ranges::stable_partition(items, [&](const zip::Item& item) { return !item.name.starts_with(dist_info); });
  items.push_back(wheel::record_for(items, record_name, settings.time.value_or(record_time)));
  return zip::write_archive(path, mode, items, settings.level.value_or(zip::kDefaultLevel), cache, workers);
}

void write_file(const resolve::Member& member, const std::string& path, std::uint32_t mode) {
  const Content& content = member.item.content;
  Output output(path, mode);
  content.open()->stream({0, content.size()}, [&](ByteView piece) { output.write(piece); });
  content.original()->require_unchanged();
  output.commit();
}

}  // namespace wheelfix::plan
