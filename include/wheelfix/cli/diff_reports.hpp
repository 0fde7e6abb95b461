// What `diff` prints, as text, Markdown or JSON. Unless `all` is asked for, each table has only its first rows.
#pragma once

#include "wheelfix/check/comparison.hpp"
#include "wheelfix/check/losses.hpp"
#include "wheelfix/cli/json.hpp"

namespace wheelfix::cli {

constexpr std::size_t kMostDiffRows = 10;

/// Text from a wheel must not become a link, a mention, HTML or another cell. In a code span only a backtick and, in
/// a table, a bar mean anything.
std::string code_span(const std::string& text);

// growth_report.cpp

struct Table {
  std::string key;
  std::string title;
  std::vector<check::SizeChange> rows;
};

/// Of something that is a list of names.
struct ListChange {
  std::string key;
  std::string title;
  Strings removed;
  Strings added;
};

struct Difference {
  Difference(const check::WheelSummary& before, const check::WheelSummary& after);

  check::SizeChange total;
  std::vector<Table> tables;
  std::vector<ListChange> lists;
};

std::string headline(const check::SizeChange& total);
void print_text(Console& console, const Difference& difference, bool all);
void print_markdown(Console& console, const Difference& difference, bool all);
Json to_json(const Difference& difference, const Strings& paths, bool ok);

// loss_report.cpp

/// A symbol is demangled.
std::string shown_name(const check::Loss& loss);
void print_losses(Console& console, const check::Losses& losses, bool all, bool names_wheels);
void print_losses_as_markdown(Console& console, const check::Losses& losses, bool all);
Json to_json(const check::Losses& losses);

}  // namespace wheelfix::cli
