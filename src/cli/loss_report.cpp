// What a release lost.
#include "wheelfix/cli/diff_reports.hpp"
#include "wheelfix/elf/names.hpp"

namespace wheelfix::cli {
namespace {

/// A loss that several wheels of a release share is told once.
struct LossRow {
  check::Loss loss;
  Strings wheels;
};

/// By kind. Of each, only the first few unless `all` are asked for, and then a row with no wheels that counts the rest.
std::vector<LossRow> rows_of(const check::Losses& losses, bool all) {
  std::vector<LossRow> rows;
  for (const std::string& kind : check::loss_kinds()) {
    std::map<std::pair<std::string, std::string>, Strings> wheels;
    for (const check::Loss& it : losses) {
      if (it.kind == kind) add_once(wheels[{it.name, it.detail}], it.wheel);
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

}  // namespace

std::string shown_name(const check::Loss& loss) {
  return loss.kind == "symbol" ? elf::demangled(loss.name) : loss.name;
}

void print_losses(Console& console, const check::Losses& losses, bool all, bool names_wheels) {
  const std::vector<LossRow> rows = rows_of(losses, all);
  console.print({{rows.empty() ? "Nothing is lost" : "Lost", Colour::bold}});
  for (const LossRow& row : rows) {
    const std::string what = std::string(trim(shown_name(row.loss) + "  " + row.loss.detail));
    const bool has_wheel = names_wheels && !row.wheels.empty();
    console.print({{fmt::format("  {:<14}{}", row.loss.kind, what), Colour::red},
                   {has_wheel ? fmt::format("  ({}{})", row.wheels[0], more_wheels(row)) : "", Colour::dim}});
  }
}

void print_losses_as_markdown(Console& console, const check::Losses& losses, bool all) {
  const std::vector<LossRow> rows = rows_of(losses, all);
  console.print("");
  if (rows.empty()) return console.print("**Nothing is lost.**");
  console.print("| Lost | What | | Had by |");
  console.print("|---|---|---|---|");
  for (const LossRow& row : rows) {
    console.print(fmt::format("| {} | {} | {} | {}{} |", row.loss.kind, code_span(shown_name(row.loss)),
                              code_span(row.loss.detail), row.wheels.empty() ? "" : code_span(row.wheels[0]),
                              more_wheels(row)));
  }
}

Json to_json(const check::Losses& losses) {
  Json list = Json::array();
  for (const check::Loss& it : losses)
    list.push_back({{"kind", it.kind}, {"name", it.name}, {"detail", it.detail}, {"wheel", it.wheel}});
  return list;
}

}  // namespace wheelfix::cli
