// The trace that `-vv` prints. It goes to spdlog's default logger, which the command line sets up.
#pragma once

#include <fmt/format.h>
#include <string>

namespace wheelfix {

bool is_tracing();
void write_trace(const std::string& line);

template <typename... Args>
void trace(fmt::format_string<Args...> text, Args&&... args) {
  if (is_tracing()) write_trace(fmt::format(text, std::forward<Args>(args)...));
}

}  // namespace wheelfix
