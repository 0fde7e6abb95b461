// `diff`: why a wheel grew, as text, Markdown or JSON.
#include <charconv>
#include <cmath>

#include "wheelfix/check/comparison.hpp"
#include "wheelfix/cli/commands.hpp"
#include "wheelfix/cli/json.hpp"
#include "wheelfix/cli/session.hpp"

namespace wheelfix::cli {
namespace {

using check::Size;
using check::SizeChange;
using check::WheelSummary;

constexpr std::size_t kMostRows = 10;

struct Table {
  std::string key;
  std::string title;
  std::vector<SizeChange> rows;
};

/// Of something that is a list of names.
struct ListChange {
  std::string key;
  std::string title;
  Strings removed;
  Strings added;
};

/// The packed size of part of a member is an estimate, which wavers even where the part is as it was.
std::vector<SizeChange> compare_parts(const check::Sizes& before, const check::Sizes& after) {
  std::vector<SizeChange> changes = check::compare(before, after);
  std::erase_if(changes, [](const SizeChange& it) { return it.growth(&Size::installed) == 0; });
  return changes;
}

struct Difference {
  Difference(const WheelSummary& before, const WheelSummary& after)
      : total{"", before.total, after.total},
        tables{{"architectures", "GPU architecture", compare_parts(before.archs, after.archs)},
               {"bundled_libraries", "Bundled library", check::compare(before.bundled, after.bundled)},
               {"debug_information", "Symbols and debug information", compare_parts(before.debug, after.debug)},
               {"members", "Member", check::compare(before.members, after.members)}} {
    add_list("requirements", "Requirements", before.requirements, after.requirements);
    add_list("tags", "Tags", before.tags, after.tags);
    add_list("oldest_driver", "Oldest driver", split(before.oldest_driver, " "), split(after.oldest_driver, " "));
  }

  void add_list(const std::string& key, const std::string& title, const Strings& before, const Strings& after) {
    lists.push_back({key, title, check::missing_from(after, before), check::missing_from(before, after)});
  }

  SizeChange total;
  std::vector<Table> tables;
  std::vector<ListChange> lists;
};

/// The bytes that a wheel of this size may grow by.
std::uint64_t allowed_growth(const std::string& limit, std::uint64_t size) {
  if (!limit.ends_with('%')) return parse_size(limit);
  double percent = -1;
  const char* end = &limit.back();
  if (std::from_chars(limit.data(), end, percent, std::chars_format::fixed).ptr != end || !std::isfinite(percent) ||
      percent < 0 || percent > 1e6) {
    throw misused("`--max-growth {}` is not a percentage", limit).with_hint("write it as `5%` or `20MiB`");
  }
  return static_cast<std::uint64_t>(static_cast<double>(size) * percent / 100);
}

std::string with_sign(std::int64_t bytes) {
  return (bytes < 0 ? "-" : "+") + format_size(static_cast<std::uint64_t>(std::abs(bytes)));
}

std::string headline(const SizeChange& total) {
  const Size before = total.before.value_or(Size{});
  const Size after = total.after.value_or(Size{});
  const double percent = 100 * static_cast<double>(total.growth()) / static_cast<double>(before.packed);
  return fmt::format("{} to {} ({}, {:+.1f}%); installed, {} to {}", format_size(before.packed),
                     format_size(after.packed), with_sign(total.growth()), percent, format_size(before.installed),
                     format_size(after.installed));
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
    if (!all && rows.size() == kMostRows) {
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

/// Text from a wheel must not become a link, a mention, HTML or another cell. In a code span only a backtick and, in
/// a table, a bar mean anything.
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

Json to_json(const std::optional<Size>& size) {
  return size ? Json{{"size", size->installed}, {"compressed_size", size->packed}} : Json();
}

Json to_json(const Difference& difference, const Strings& paths, bool ok) {
  Json json{{"version", kJsonVersion},
            {"ok", ok},
            {"wheels", paths},
            {"old", to_json(difference.total.before)},
            {"new", to_json(difference.total.after)},
            {"growth", difference.total.growth()}};
  for (const Table& table : difference.tables) {
    Json& rows = json[table.key] = Json::array();
    for (const SizeChange& it : table.rows)
      rows.push_back(
          {{"name", it.name}, {"old", to_json(it.before)}, {"new", to_json(it.after)}, {"growth", it.growth()}});
  }
  for (const ListChange& list : difference.lists) json[list.key] = {{"removed", list.removed}, {"added", list.added}};
  return json;
}

WheelSummary summarise(Session& session, const std::string& path) {
  const OpenFilePtr file = OpenFile::open(path);
  return within(
      path, [&] { return WheelSummary(tree::read_wheel(file, session.workers), session.catalogue, session.workers); });
}

}  // namespace

int run_diff(Session& session) {
  const Options& options = session.options;
  std::optional<std::uint64_t> allowed;
  if (!options.max_growth.empty())
    allowed = allowed_growth(options.max_growth, OpenFile::open(options.inputs[0])->size());
  const WheelSummary before = summarise(session, options.inputs[0]);
  const Difference difference(before, summarise(session, options.inputs[1]));
  session.workers.progress().finish();

  const std::int64_t growth = difference.total.growth();
  const bool ok = !allowed || std::cmp_less_equal(growth, *allowed);
  if (options.json()) {
    print_json(session.console, to_json(difference, options.inputs, ok));
  } else if (options.format == "markdown") {
    print_markdown(session.console, difference, options.verbosity > 0);
  } else {
    print_text(session.console, difference, options.verbosity > 0);
  }
  if (!ok) {
    throw refused("the wheel grew by {}, and `--max-growth` allows {}", format_size(static_cast<std::uint64_t>(growth)),
                  options.max_growth);
  }
  return 0;
}

}  // namespace wheelfix::cli
