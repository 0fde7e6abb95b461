// Results go to standard output; errors, warnings, hints, the summary and the progress bar to standard error.
// Every line is escaped here, so that text from a wheel cannot inject terminal control sequences.
#pragma once

#include <nlohmann/json.hpp>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/text.hpp"
#include "wheelfix/io/workers.hpp"

namespace wheelfix::cli {

enum class Colour : std::uint8_t { none = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 };

struct Span {
  std::string text;
  Colour colour = Colour::none;
};
using Line = std::vector<Span>;

class Console {
 public:
  Console();
  ~Console();

  /// A `verbosity` of 2 or more also enables the trace.
  static void set_verbosity(bool quiet, std::int64_t verbosity);
  /// Draws a progress bar if standard error is a terminal. `progress` must stay alive until `stop_watching`.
  void watch(Progress& progress);
  void stop_watching();

  void print(const Line& line);
  void print(const std::string& line) { print(Line{{line}}); }
  /// Prints prose. On a terminal, it is wrapped to the terminal's width.
  void print_wrapped(const Line& line);
  /// Prints without escaping. JSON, DOT and GitHub annotations do their own.
  void print_raw(const std::string& text);
  /// Throws if any result could not be written.
  static void flush();

  void error(const Error& error);
  void warn(const Line& line);
  void summary(const std::string& line);
  void detail(const std::string& line);

 private:
  void log(int level, const Line& line);
  void draw(const Progress::Phase& phase);
  void clear_bar();

  std::mutex mutex_;
  std::condition_variable_any stop_;
  bool bar_shown_ = false;
  std::jthread painter_;
};

/// Demangles the C++ symbols in a message, and shortens paths to start inside site-packages.
std::string for_display(const std::string& message);
std::vector<Line> note_lines(const Strings& notes);
std::vector<Line> hint_lines(const Hints& hints);
/// Returns a finding's prefix, such as "warning[rpath]: ".
Span label_of(const Finding& finding);
/// Returns a bar of `width` cells, of which the fraction `share` is filled.
std::string bar(double share, std::size_t width);

// JSON output is ASCII only, so that it is safe to print on a terminal.

using Json = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;

inline void print_json(Console& console, const Json& value) {
  console.print_raw(escape_ci_commands(value.dump(2, ' ', true, Json::error_handler_t::replace), "\\u0023") + "\n");
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace wheelfix::cli
