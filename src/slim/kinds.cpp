#include "wheelfix/slim/kinds.hpp"

#include <array>
#include "wheelfix/io/error.hpp"

namespace wheelfix::slim {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"bytecode", "tests", "headers", "static"});

}  // namespace

std::string_view name_of(Kind kind) { return kNames.at(static_cast<std::size_t>(kind)); }

Kind kind_named(const std::string& name) {
  const auto* const found = std::ranges::find(kNames, lower(name));
  if (found == kNames.end()) {
    throw misused("`--drop {}`: there is no such kind", name)
        .with_hint("the kinds are " + listed({kNames.begin(), kNames.end()}));
  }
  return static_cast<Kind>(found - kNames.begin());
}

}  // namespace wheelfix::slim
