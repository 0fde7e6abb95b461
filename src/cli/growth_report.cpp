// Why a wheel grew.
#include "wheelfix/cli/diff_reports.hpp"

namespace wheelfix::cli {
namespace {

using check::Size;
using check::SizeChange;

/// The packed size of part of a member is an estimate, which wavers even where the part is as it was.
std::vector<SizeChange> compare_parts(const check::Sizes& before, const check::Sizes& after) {
  std::vector<SizeChange> changes = check::compare(before, after);
  std::erase_if(changes, [](const SizeChange& it) { return it.growth(&Size::installed) == 0; });
  return changes;
}

std::string with_sign(std::int64_t bytes) {
  return (bytes < 0 ? "-" : "+") + format_size(static_cast<std::uint64_t>(std::abs(bytes)));
}

/// The growth in the wheel and on disk, and a word for what is new or gone.
struct Row {
  std::string packed;
  std::string installed;
  std::string name;  ///< empty in the row that sums up the rest
  std::string remark;
};

std::vector<Row> rows_of(const Table& table, bool all) {
  std::vector<Row> rows;
  std::int64_t rest_packed = 0;
  std::int64_t rest_installed = 0;
  for (const SizeChange& it : table.rows) {
    if (!all && rows.size() == kMostDiffRows) {
      rest_packed += it.growth();
      rest_installed += it.growth(&Size::installed);
      continue;
    }
    Row& row = rows.emplace_back(Row{with_sign(it.growth()), with_sign(it.growth(&Size::installed)), it.name, ""});
    if (!it.before || !it.after) row.remark = it.after ? " (new)" : " (gone)";
  }
  if (rows.size() < table.rows.size()) {
    rows.push_back({with_sign(rest_packed), with_sign(rest_installed), "",
                    fmt::format("{} more", table.rows.size() - rows.size())});
  }
  return rows;
}

Json size_as_json(const std::optional<Size>& size) {
  return size ? Json{{"size", size->installed}, {"compressed_size", size->packed}} : Json();
}

}  // namespace

Difference::Difference(const check::WheelSummary& before, const check::WheelSummary& after)
    : total{"", before.total, after.total},
      tables{{"architectures", "GPU architecture", compare_parts(before.archs, after.archs)},
             {"bundled_libraries", "Bundled library", check::compare(before.bundled, after.bundled)},
             {"debug_information", "Symbols and debug information", compare_parts(before.debug, after.debug)},
             {"members", "Member", check::compare(before.members, after.members)}} {
  const auto add_list = [&](const std::string& key, const std::string& title, const Strings& was, const Strings& is) {
    lists.push_back({key, title, check::missing_from(is, was), check::missing_from(was, is)});
  };
  add_list("requirements", "Requirements", before.requirements, after.requirements);
  add_list("tags", "Tags", before.tags, after.tags);
  add_list("oldest_driver", "Oldest driver", split(before.oldest_driver, " "), split(after.oldest_driver, " "));
}

std::string headline(const SizeChange& total) {
  const Size before = total.before.value_or(Size{});
  const Size after = total.after.value_or(Size{});
  const double percent = 100 * static_cast<double>(total.growth()) / static_cast<double>(before.packed);
  return fmt::format("{} to {} ({}, {:+.1f}%); installed, {} to {}", format_size(before.packed),
                     format_size(after.packed), with_sign(total.growth()), percent, format_size(before.installed),
                     format_size(after.installed));
}

void print_text(Console& console, const Difference& difference, bool all) {
  console.print({{headline(difference.total), Colour::bold}});
  for (const Table& table : difference.tables) {
    if (table.rows.empty()) continue;
    console.print({{fmt::format("{:>12}{:>12}  {}", "In wheel", "Installed", table.title), Colour::bold}});
    for (const Row& row : rows_of(table, all))
      console.print(fmt::format("{:>12}{:>12}  {}{}", row.packed, row.installed, row.name, row.remark));
  }
  for (const ListChange& list : difference.lists) {
    if (!list.removed.empty() || !list.added.empty()) console.print({{list.title, Colour::bold}});
    for (const std::string& it : list.removed) console.print({{"  - " + it, Colour::red}});
    for (const std::string& it : list.added) console.print({{"  + " + it, Colour::green}});
  }
}

std::string code_span(const std::string& text) {
  return text.empty() ? "" : "`" + replace_all(replace_all(text, "`", "\\x60"), "|", "\\x7c") + "`";
}

void print_markdown(Console& console, const Difference& difference, bool all) {
  console.print("**Wheel size:** " + headline(difference.total));
  for (const Table& table : difference.tables) {
    if (table.rows.empty()) continue;
    console.print("");
    console.print(fmt::format("| {} | In wheel | Installed |", table.title));
    console.print("|---|--:|--:|");
    for (const Row& row : rows_of(table, all))
      console.print(fmt::format("| {}{} | {} | {} |", code_span(row.name), row.remark, row.packed, row.installed));
  }
  for (const ListChange& list : difference.lists) {
    if (list.removed.empty() && list.added.empty()) continue;
    console.print("");
    console.print(fmt::format("**{}**", list.title));
    for (const std::string& it : list.removed) console.print("- was " + code_span(it));
    for (const std::string& it : list.added) console.print("- now " + code_span(it));
  }
}

Json to_json(const Difference& difference, const Strings& paths, bool ok) {
  Json json{{"version", kJsonVersion},
            {"ok", ok},
            {"wheels", paths},
            {"old", size_as_json(difference.total.before)},
            {"new", size_as_json(difference.total.after)},
            {"growth", difference.total.growth()}};
  for (const Table& table : difference.tables) {
    Json& rows = json[table.key] = Json::array();
    for (const SizeChange& it : table.rows)
      rows.push_back({{"name", it.name},
                      {"old", size_as_json(it.before)},
                      {"new", size_as_json(it.after)},
                      {"growth", it.growth()}});
  }
  for (const ListChange& list : difference.lists) json[list.key] = {{"removed", list.removed}, {"added", list.added}};
  return json;
}

}  // namespace wheelfix::cli
