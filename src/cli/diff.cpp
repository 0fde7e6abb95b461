// The `diff` command: compares the sizes of two wheels or releases, and finds support that the newer one drops.
#include <charconv>
#include <cmath>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/session.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/release/losses.hpp"
#include "wheelfix/size/comparison.hpp"

namespace wheelfix::cli {
namespace {

/// The number of rows that a table shows without `-v`.
constexpr std::size_t kMostDiffRows = 10;

struct Table {
  std::string key;
  std::string title;
  std::vector<size::SizeChange> rows;
};

/// The items removed from and added to a list, such as the requirements or the tags.
struct ListChange {
  std::string key;
  std::string title;
  Strings removed;
  Strings added;
};

struct Difference {
  Difference(const size::WheelSummary& before, const size::WheelSummary& after);

  size::SizeChange total;
  std::vector<Table> tables;
  std::vector<ListChange> lists;
};

// Size changes.

using size::Size;
using size::SizeChange;

/// Compares sizes of parts of files. The compressed size of a part is an estimate that can vary even if the part is
/// unchanged, so only changes in installed size are reported.
std::vector<SizeChange> compare_parts(const size::Sizes& before, const size::Sizes& after) {
  std::vector<SizeChange> changes = size::compare(before, after);
  std::erase_if(changes, [](const SizeChange& change) { return change.growth(&Size::installed) == 0; });
  return changes;
}

std::string with_sign(std::int64_t bytes) {
  return (bytes < 0 ? "-" : "+") + format_size(static_cast<std::uint64_t>(std::abs(bytes)));
}

/// A formatted table row: the change in compressed and installed size, and whether the item was added or removed.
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
  for (const SizeChange& change : table.rows) {
    if (!all && rows.size() == kMostDiffRows) {
      rest_packed += change.growth();
      rest_installed += change.growth(&Size::installed);
      continue;
    }
    Row& row =
        rows.emplace_back(Row{with_sign(change.growth()), with_sign(change.growth(&Size::installed)), change.name, ""});
    if (!change.before || !change.after) row.remark = change.after ? " (added)" : " (removed)";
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

Difference::Difference(const size::WheelSummary& before, const size::WheelSummary& after)
    : total{"", before.total, after.total},
      tables{{"architectures", "GPU architecture", compare_parts(before.archs, after.archs)},
             {"bundled_libraries", "Bundled library", size::compare(before.bundled, after.bundled)},
             {"debug_information", "Symbols and debug information", compare_parts(before.debug, after.debug)},
             {"members", "File", size::compare(before.members, after.members)}} {
  const auto add_list = [&](const std::string& key, const std::string& title, const Strings& old_items,
                            const Strings& new_items) {
    lists.push_back({key, title, size::missing_from(new_items, old_items), size::missing_from(old_items, new_items)});
  };
  add_list("requirements", "Requirements", before.requirements, after.requirements);
  add_list("tags", "Tags", before.tags, after.tags);
  add_list("oldest_driver", "Oldest supported NVIDIA driver", split(before.oldest_driver, " "),
           split(after.oldest_driver, " "));
}

std::string headline(const SizeChange& total) {
  const Size before = total.before.value_or(Size{});
  const Size after = total.after.value_or(Size{});
  const double percent = 100 * static_cast<double>(total.growth()) / static_cast<double>(before.packed);
  return fmt::format("{} -> {} ({}, {:+.1f}%); installed size: {} -> {}", format_size(before.packed),
                     format_size(after.packed), with_sign(total.growth()), percent, format_size(before.installed),
                     format_size(after.installed));
}

void print_text(Console& console, const Difference& difference, bool all) {
  console.print_wrapped({{"Wheel size: " + headline(difference.total), Colour::bold}});
  for (const Table& table : difference.tables) {
    if (table.rows.empty()) continue;
    console.print({{fmt::format("{:>12}{:>12}  {}", "In wheel", "Installed", table.title), Colour::bold}});
    for (const Row& row : rows_of(table, all))
      console.print(fmt::format("{:>12}{:>12}  {}{}", row.packed, row.installed, row.name, row.remark));
  }
  for (const ListChange& list : difference.lists) {
    if (!list.removed.empty() || !list.added.empty()) console.print({{list.title, Colour::bold}});
    for (const std::string& item : list.removed) console.print({{"  - " + item, Colour::red}});
    for (const std::string& item : list.added) console.print({{"  + " + item, Colour::green}});
  }
}

/// Formats `text` as a Markdown code span, so that text from a wheel cannot become a link, a mention, HTML or another
/// table cell. Only backticks and `|` need escaping there.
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
    for (const std::string& item : list.removed) console.print("- removed " + code_span(item));
    for (const std::string& item : list.added) console.print("- added " + code_span(item));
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
    for (const SizeChange& change : table.rows)
      rows.push_back({{"name", change.name},
                      {"old", size_as_json(change.before)},
                      {"new", size_as_json(change.after)},
                      {"growth", change.growth()}});
  }
  for (const ListChange& list : difference.lists) json[list.key] = {{"removed", list.removed}, {"added", list.added}};
  return json;
}

// Dropped support.

/// One loss, with all the old wheels that it affects.
struct LossRow {
  release::Loss loss;
  Strings wheels;
};

/// Groups losses by kind. Unless `all` is set, each kind has only its first rows, then a row that counts the rest.
std::vector<LossRow> rows_of(const release::Losses& losses, bool all) {
  std::vector<LossRow> rows;
  for (const std::string& kind : release::loss_kinds()) {
    std::map<std::pair<std::string, std::string>, Strings> wheels;
    for (const release::Loss& loss : losses) {
      if (loss.kind == kind) add_once(wheels[{loss.name, loss.detail}], loss.wheel);
    }
    const std::size_t shown = all ? wheels.size() : std::min(wheels.size(), kMostDiffRows);
    auto it = wheels.begin();
    for (std::size_t i = 0; i < shown; ++i, ++it)
      rows.push_back({{kind, it->first.first, it->first.second, ""}, it->second});
    if (shown < wheels.size()) rows.push_back({{kind, "", fmt::format("{} more", wheels.size() - shown), ""}, {}});
  }
  return rows;
}

std::string more_wheels(const LossRow& row) {
  return row.wheels.size() > 1 ? fmt::format(" and {} more", row.wheels.size() - 1) : "";
}

/// Returns the name of what was lost, demangled if it is a symbol.
std::string shown_name(const release::Loss& loss) {
  return loss.kind == "symbol" ? elf::demangled(loss.name) : loss.name;
}

void print_losses(Console& console, const release::Losses& losses, bool all, bool names_wheels) {
  const std::vector<LossRow> rows = rows_of(losses, all);
  console.print({{rows.empty() ? "No unexpected losses" : "Dropped support", Colour::bold}});
  for (const LossRow& row : rows) {
    const std::string what =
        row.loss.detail.empty() ? shown_name(row.loss) : fmt::format("{} ({})", shown_name(row.loss), row.loss.detail);
    const bool has_wheel = names_wheels && !row.wheels.empty();
    console.print({{fmt::format("  {:<14}{}", row.loss.kind, what), Colour::red}});
    if (has_wheel)
      console.print({{fmt::format("  {:<14}was in {}{}", "", row.wheels[0], more_wheels(row)), Colour::dim}});
  }
}

void print_losses_as_markdown(Console& console, const release::Losses& losses, bool all) {
  const std::vector<LossRow> rows = rows_of(losses, all);
  console.print("");
  if (rows.empty()) return console.print("**No unexpected losses.**");
  console.print("| Dropped | Name | Details | Old wheel |");
  console.print("|---|---|---|---|");
  for (const LossRow& row : rows) {
    console.print(fmt::format("| {} | {} | {} | {}{} |", row.loss.kind, code_span(shown_name(row.loss)),
                              code_span(row.loss.detail), row.wheels.empty() ? "" : code_span(row.wheels[0]),
                              more_wheels(row)));
  }
}

Json to_json(const release::Losses& losses) {
  Json list = Json::array();
  for (const release::Loss& loss : losses)
    list.push_back({{"kind", loss.kind}, {"name", loss.name}, {"detail", loss.detail}, {"wheel", loss.wheel}});
  return list;
}

using size::WheelSummary;

/// Returns the number of bytes by which `--max-growth limit` lets a wheel of `size` bytes grow.
std::uint64_t allowed_growth(const std::string& limit, std::uint64_t size) {
  if (!limit.ends_with('%')) return parse_size(limit);
  double percent = -1;
  const char* end = &limit.back();
  if (std::from_chars(limit.data(), end, percent, std::chars_format::fixed).ptr != end || !std::isfinite(percent) ||
      percent < 0 || percent > 1e6) {
    throw usage_error("invalid percentage `{}` for `--max-growth`", limit)
        .with_hint("write a percentage such as `5%`, or a size such as `20MiB`");
  }
  return static_cast<std::uint64_t>(static_cast<double>(size) * percent / 100);
}

/// The difference between an old wheel and the new wheel that replaces it.
struct Comparison {
  Strings paths;
  Difference difference;
  bool is_within_growth;
};

using Releases = std::map<std::string, std::vector<release::ReleaseWheel>>;

/// Groups the wheels in `input`, a wheel or a directory, by distribution. Keeps only the newest version of each.
Releases releases_in(const std::string& input) {
  const auto public_version = [](const release::ReleaseWheel& wheel) {
    const std::string text = wheel.package.metadata.get("Version");
    return wheel::Version::parse(text.substr(0, text.find('+')));
  };
  Releases releases;
  for (const std::string& path : wheels_in({input})) {
    const OpenFilePtr file = OpenFile::open(path);
    const release::ReleaseWheel wheel =
        with_context(path, [&] { return release::ReleaseWheel(zip::read_archive(file)); });
    std::vector<release::ReleaseWheel>& release = releases[wheel.package.name()];
    if (!release.empty() && public_version(wheel) > public_version(release.front())) release.clear();
    if (release.empty() || public_version(wheel) == public_version(release.front())) release.push_back(wheel);
  }
  return releases;
}

/// Returns the name that the distribution `name` has in `after`, or "" if it has none. It was renamed if each side has
/// only one distribution, or if a new name adds or removes a suffix such as `-nightly`.
std::string name_after(const std::string& name, const Releases& before, const Releases& after) {
  if (after.contains(name)) return name;
  if (before.size() == 1 && after.size() == 1) return after.begin()->first;
  Strings candidates;
  for (const auto& [other, wheels] : after) {
    if (!before.contains(other) && (other.starts_with(name + "-") || name.starts_with(other + "-")))
      candidates.push_back(other);
  }
  // `demo-nightly` and `demo-core-nightly` both extend `demo`. The name that differs least is its own.
  const auto distance = [&](const std::string& other) { return std::abs(std::ssize(other) - std::ssize(name)); };
  return candidates.empty() ? "" : std::ranges::min(candidates, {}, distance);
}

class Comparer {
 public:
  explicit Comparer(Session& session) : session_(session), options_(session.options) {}

  void run() {
    const auto old_releases = releases_in(options_.inputs[0]);
    const auto new_releases = releases_in(options_.inputs[1]);
    if (!has_directories()) {
      // Two wheel files are always compared, even if their names or tags differ.
      extend(losses, release::pair_wheels(old_releases.begin()->second, new_releases.begin()->second).losses);
      return compare(options_.inputs[0], options_.inputs[1], {});
    }
    for (const auto& [name, before] : old_releases) {
      const std::string new_name = name_after(name, old_releases, new_releases);
      if (new_name != name) {
        losses.push_back({"distribution", name, new_name.empty() ? "" : "now named " + new_name,
                          base_name(before.front().package.path)});
      }
      if (new_name.empty()) continue;
      const std::vector<release::ReleaseWheel>& after = new_releases.at(new_name);
      const release::WheelPairs paired = release::pair_wheels(before, after);
      extend(losses, paired.losses);
      for (const release::WheelPair& pair : paired.pairs)
        compare(before[pair.before].package.path, after[pair.after].package.path, pair);
      loaded_.clear();
    }
  }

  [[nodiscard]] bool has_directories() const { return std::ranges::any_of(options_.inputs, is_directory); }

  std::vector<Comparison> comparisons;
  release::Losses losses;

 private:
  struct LoadedWheel {
    WheelSummary summary;
    std::optional<release::WheelContents> contents;
  };

  const LoadedWheel& read(const std::string& path) {
    if (const auto known = loaded_.find(path); known != loaded_.end()) return known->second;
    const OpenFilePtr file = OpenFile::open(path);
    const auto summarise = [&] {
      const tree::PackedTree wheel = tree::read_wheel(file, session_.workers);
      const auto devices = resolve::read_device_files(wheel.tree.files(), session_.workers);
      LoadedWheel result{WheelSummary(wheel, devices, session_.catalogue, session_.workers), std::nullopt};
      if (options_.fail_on_loss) result.contents.emplace(wheel.tree, devices, session_.catalogue, session_.workers);
      return result;
    };
    return loaded_.emplace(path, with_context(path, summarise)).first->second;
  }

  void compare(const std::string& old_path, const std::string& new_path, const release::WheelPair& pair) {
    std::optional<std::uint64_t> allowed;
    if (!options_.max_growth.empty()) allowed = allowed_growth(options_.max_growth, OpenFile::open(old_path)->size());
    const LoadedWheel& before = read(old_path);
    const LoadedWheel& after = read(new_path);
    Difference difference(before.summary, after.summary);
    const bool is_within_growth = !allowed || std::cmp_less_equal(difference.total.growth(), *allowed);
    comparisons.push_back({{old_path, new_path}, std::move(difference), is_within_growth});
    if (before.contents && after.contents)
      extend(losses, release::find_losses(*before.contents, *after.contents, pair));
  }

  Session& session_;
  const Options& options_;
  std::map<std::string, LoadedWheel> loaded_;
};

void validate_allowances(const Strings& allowances) {
  for (const std::string& entry : allowances) {
    if (contains(release::loss_kinds(), entry.substr(0, entry.find(':')))) continue;
    throw usage_error("unknown kind of loss in `--allow-loss {}`", entry)
        .with_hint("use one of these kinds: " + join(release::loss_kinds(), ", "));
  }
}

bool is_allowed(const release::Loss& loss, const Strings& allowances) {
  return std::ranges::any_of(allowances, [&](const std::string& entry) {
    if (!entry.starts_with(loss.kind + ":")) return entry == loss.kind;
    const std::string glob = entry.substr(loss.kind.size() + 1);
    return matches(glob, loss.name) || matches(glob, shown_name(loss));
  });
}

/// A release may have dozens of wheels, so each pair gets one line unless `all` is set.
void print_pairs(Console& console, const std::vector<Comparison>& comparisons, bool as_markdown, bool all) {
  for (const Comparison& comparison : comparisons) {
    const std::string name = base_name(comparison.paths[1]);
    if (!all) {
      const std::string size = headline(comparison.difference.total);
      console.print(as_markdown ? fmt::format("- {}: {}", code_span(name), size) : fmt::format("{}: {}", name, size));
    } else if (as_markdown) {
      console.print("");
      console.print("### " + code_span(name));
      print_markdown(console, comparison.difference, true);
    } else {
      console.print({{name, Colour::bold}});
      print_text(console, comparison.difference, true);
    }
  }
}

Json report_as_json(const Comparer& comparer, const Strings& inputs, bool ok) {
  if (!comparer.has_directories()) return to_json(comparer.comparisons.front().difference, inputs, ok);
  Json json{{"version", kJsonVersion}, {"ok", ok}, {"pairs", Json::array()}};
  for (const Comparison& comparison : comparer.comparisons)
    json["pairs"].push_back(to_json(comparison.difference, comparison.paths, comparison.is_within_growth));
  return json;
}

void print_report(Console& console, const Options& options, const Comparer& comparer, const release::Losses& losses) {
  const bool all = options.verbosity > 0;
  const bool as_markdown = options.format == "markdown";
  if (comparer.has_directories()) {
    print_pairs(console, comparer.comparisons, as_markdown, all);
  } else {
    (as_markdown ? print_markdown : print_text)(console, comparer.comparisons.front().difference, all);
  }
  if (!options.fail_on_loss) return;
  if (as_markdown) return print_losses_as_markdown(console, losses, all);
  print_losses(console, losses, all, comparer.has_directories());
}

/// `inputs` are OLD and NEW. Each loss is named in the syntax of `--allow-loss`.
Error dropped_support_error(const Strings& inputs, const release::Losses& losses) {
  Strings names;
  std::set<std::string> seen;
  for (const release::Loss& loss : losses) {
    if (const std::string name = loss.kind + ":" + loss.name; seen.insert(name).second) names.push_back(name);
  }
  return refusal_error("`{}` drops support that `{}` had: {}", inputs[1], inputs[0], format_list(names, 10))
      .with_hint(fmt::format("pass `--allow-loss` for each loss that is intended, as in `--allow-loss {}`",
                             shell_word(names[0])));
}

}  // namespace

int run_diff(Session& session) {
  const Options& options = session.options;
  validate_allowances(options.allow_loss);
  if (!options.max_growth.empty()) allowed_growth(options.max_growth, 0);
  Comparer comparer(session);
  comparer.run();
  session.workers.progress().finish();

  release::Losses losses;
  release::Losses allowed;
  if (options.fail_on_loss) {
    for (const release::Loss& loss : std::set(comparer.losses.begin(), comparer.losses.end()))
      (is_allowed(loss, options.allow_loss) ? allowed : losses).push_back(loss);
  }
  const auto grown = std::ranges::find(comparer.comparisons, false, &Comparison::is_within_growth);
  if (options.json()) {
    Json json = report_as_json(comparer, options.inputs, losses.empty() && grown == comparer.comparisons.end());
    if (options.fail_on_loss) json.update({{"losses", to_json(losses)}, {"allowed_losses", to_json(allowed)}});
    print_json(session.console, json);
  } else {
    print_report(session.console, options, comparer, losses);
  }
  if (comparer.comparisons.empty()) session.console.summary("compared no wheels: no new wheel replaces an old one");
  if (!allowed.empty())
    session.console.summary(
        fmt::format("ignored {} that `--allow-loss` allows", pluralize(allowed.size(), "loss", "losses")));
  if (!losses.empty()) throw dropped_support_error(options.inputs, losses);
  if (grown != comparer.comparisons.end()) {
    throw refusal_error("`{}` grew by {}, but `--max-growth` allows only {}", grown->paths[1],
                        format_size(static_cast<std::uint64_t>(grown->difference.total.growth())), options.max_growth)
        .with_hint("if the growth is intended, raise `--max-growth`");
  }
  return 0;
}

}  // namespace wheelfix::cli
