#include "wheelfix/io/error.hpp"

#include <cerrno>
#include <system_error>

namespace wheelfix {

Error Error::in(std::string_view place) const {
  Error error(failure_, fmt::format("{}: {}", place, what()));
  error.notes_ = notes_;
  error.hints_ = hints_;
  error.findings_ = findings_;
  return error;
}

std::string Error::full_text() const {
  return notes_.empty() ? what() : fmt::format("{} ({})", what(), join(notes_, "; "));
}

Error Error::with_note(std::string line) const {
  Error error = *this;
  if (!line.empty()) error.notes_.push_back(std::move(line));
  return error;
}

Error Error::with_hint(Hints hints) const {
  Error error = *this;
  error.hints_ = std::move(hints);
  return error;
}

Error Error::with_findings(Findings findings) const {
  Error error = *this;
  error.findings_ = std::move(findings);
  return error;
}

Error internal_error(std::string_view what) {
  return input_error("{}", what)
      .with_note("this is a bug in wheelfix, and nothing was written")
      .with_hint("report the bug, and include the command and the input");
}

Error system_failure(std::string_view action, std::string_view path) {
  const std::string cause = std::generic_category().message(errno);
  return input_error("cannot {} `{}`: {}", action, path, cause);
}

}  // namespace wheelfix
