#include "cli/console.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <sys/ioctl.h>
#include <array>
#include <cmath>
#include <cstdio>

#include "wheelfix/check/check.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/text.hpp"
#include "wheelfix/io/trace.hpp"

namespace wheelfix::cli {
namespace {

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && environment("TERM") != "dumb"; }

std::string render(const Line& line, int descriptor) {
  const bool colours = is_terminal(descriptor) && environment("NO_COLOR").empty();
  std::string text;
  for (const auto& [words, colour] : line) {
    text += colours && colour != Colour::none
                ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), printable(words))
                : printable(words);
  }
  return escape_ci_commands(text);
}

/// Returns the width of the terminal, or 0 if the descriptor is not one.
std::size_t columns_of(int descriptor) {
  winsize size{};
  return is_terminal(descriptor) && ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

/// Breaks a line between words, and indents the continuation. Text in backticks stays whole, so that it can be copied.
std::vector<Line> wrap(const Line& line, std::size_t columns) {
  constexpr std::size_t kIndent = 8;
  if (columns < 4 * kIndent) return {line};
  std::vector<Line> lines(1);
  std::size_t used = 0;
  for (const auto& [text, colour] : line) {
    for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
      for (bool is_quoted = false; end < text.size() && (is_quoted || end == start || text[end] != ' '); ++end)
        is_quoted = is_quoted != (text[end] == '`');
      std::string word = text.substr(start, end - start);
      if (used + word.size() > columns && word.starts_with(' ') && used > kIndent) {
        lines.emplace_back();
        word.insert(0, kIndent - 1, ' ');
        used = 0;
      }
      used += word.size();
      if (lines.back().empty() || lines.back().back().colour != colour) lines.back().push_back({"", colour});
      lines.back().back().text += word;
    }
  }
  return lines;
}

void put(std::FILE* stream, std::string_view text) {
  std::ignore = std::fwrite(text.data(), 1, text.size(), stream);
  std::ignore = std::fflush(stream);  // keeps the two streams in order; `flush` reports a failure
}

}  // namespace

Console::Console() {
  const auto logger = std::make_shared<spdlog::logger>("wheelfix", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern("%v");
  spdlog::set_default_logger(logger);
}

Console::~Console() { stop_watching(); }

void Console::set_verbosity(bool quiet, std::int64_t verbosity) {
  if (verbosity >= 1) spdlog::set_level(verbosity == 1 ? spdlog::level::debug : spdlog::level::trace);
  if (quiet) spdlog::set_level(spdlog::level::err);
}

void Console::watch(Progress& progress) {
  if (!is_terminal(STDERR_FILENO) || !spdlog::should_log(spdlog::level::info) || is_tracing()) return;
  painter_ = std::jthread([this, &progress](const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop_.wait_for(lock, stop, std::chrono::milliseconds(100), [&] { return stop.stop_requested(); }))
      draw(progress.current());
    clear_bar();
  });
}

void Console::stop_watching() { painter_ = {}; }

void Console::draw(const Progress::Phase& phase) {
  if (phase.name.empty()) return clear_bar();
  std::string text = fmt::format("\r\x1b[K{:<7}", phase.name);
  if (phase.total != 0) {
    const double share = std::min(1.0, static_cast<double>(phase.done) / static_cast<double>(phase.total));
    text += fmt::format("{} {:3.0f}% of {}", bar(share, 30), share * 100, format_size(phase.total));
  }
  put(stderr, text);
  bar_shown_ = true;
}

void Console::clear_bar() {
  if (std::exchange(bar_shown_, false)) put(stderr, "\r\x1b[K");
}

void Console::print(const Line& line) { print_raw(render(line, STDOUT_FILENO) + "\n"); }

void Console::print_wrapped(const Line& line) {
  for (const Line& part : wrap(line, columns_of(STDOUT_FILENO))) print(part);
}

void Console::print_raw(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  clear_bar();
  put(stdout, text);
}

void Console::flush() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw input_error("cannot write to standard output");
}

void Console::log(int level, const Line& line) {
  const std::scoped_lock lock(mutex_);
  clear_bar();
  for (const Line& part : wrap(line, columns_of(STDERR_FILENO)))
    spdlog::log(static_cast<spdlog::level::level_enum>(level), render(part, STDERR_FILENO));
}

void Console::error(const Error& error) {
  constexpr std::size_t kMostShown = 6;
  const Findings& findings = error.findings();
  log(spdlog::level::err,
      {findings.empty() ? Span{"error: ", Colour::red} : label_of(findings.front()), {error.what()}});
  for (const Line& line : note_lines(error.notes())) log(spdlog::level::err, line);
  for (const Line& line : hint_lines(error.hints())) log(spdlog::level::err, line);
  for (std::size_t i = 1; i < std::min(findings.size(), kMostShown); ++i) {
    log(spdlog::level::err, {label_of(findings[i]), {for_display(findings[i].message)}});
    for (const Line& line : note_lines(findings[i].notes)) log(spdlog::level::err, line);
  }
  if (findings.size() > kMostShown)
    log(spdlog::level::err, {{fmt::format("  and {} more", findings.size() - kMostShown), Colour::dim}});
}

void Console::warn(const Line& line) { log(spdlog::level::warn, line); }

std::string for_display(const std::string& message) {
  Strings parts = split(check::demangle_names(message), "`");
  for (std::string& part : parts) {
    constexpr std::string_view kSite = "/site-packages/";
    if (matches("lib*/python*/site-packages/?*", part)) part.erase(0, part.find(kSite) + kSite.size());
  }
  return join(parts, "`");
}

std::vector<Line> note_lines(const Strings& notes) {
  std::vector<Line> lines;
  for (const std::string& text : notes) lines.push_back({{"  note: ", Colour::dim}, {for_display(text)}});
  return lines;
}

std::vector<Line> hint_lines(const Hints& hints) {
  std::vector<Line> lines;
  for (const std::string& action : hints.actions) lines.push_back({{"  hint: ", Colour::cyan}, {action}});
  return lines;
}

Span label_of(const Finding& finding) {
  constexpr std::array kColours{Colour::dim, Colour::yellow, Colour::red};
  return {fmt::format("{}[{}]: ", name_of(finding.severity), name_of(finding.rule)),
          kColours.at(static_cast<std::size_t>(finding.severity))};
}

void Console::summary(const std::string& line) { log(spdlog::level::info, {{line}}); }

void Console::detail(const std::string& line) { log(spdlog::level::debug, {{line, Colour::dim}}); }

std::string bar(double share, std::size_t width) {
  const auto filled = static_cast<std::size_t>(std::lround(share * static_cast<double>(width)));
  std::string cells;
  for (std::size_t i = 0; i < width; ++i) cells += i < filled ? "█" : "░";
  return cells;
}

}  // namespace wheelfix::cli
