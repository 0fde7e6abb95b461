#include "wheelfix/io/trace.hpp"

#include <spdlog/spdlog.h>

#include "wheelfix/io/text.hpp"

namespace wheelfix {

bool is_tracing() { return spdlog::should_log(spdlog::level::trace); }

void write_trace(const std::string& line) { spdlog::log(spdlog::level::trace, escape_ci_commands(printable(line))); }

}  // namespace wheelfix
