#include "wheelfix/io/error.hpp"

#include <cerrno>
#include <system_error>

namespace wheelfix {

Error Error::in(std::string_view place) const {
  Error error(failure_, fmt::format("{}: {}", place, what()));
  error.details_ = details_;
  error.hint_ = hint_;
  error.findings_ = findings_;
  return error;
}

Error Error::with_note(std::string line) const {
  Error error = *this;
  error.details_.push_back(std::move(line));
  return error;
}

Error Error::with_hint(std::string hint) const {
  Error error = *this;
  error.hint_ = std::move(hint);
  return error;
}

Error Error::with_findings(Findings findings) const {
  Error error = *this;
  error.findings_ = std::move(findings);
  return error;
}

Error internal_fault(std::string_view what) {
  return input_error("{}", what).with_hint("nothing was written; this is a fault in wheelfix, so please report it");
}

Error system_failure(std::string_view action, std::string_view path) {
  const std::string cause = std::generic_category().message(errno);
  return input_error("cannot {} `{}`: {}", action, path, cause);
}

}  // namespace wheelfix
