// A rule tells a fault once, where it first meets it. Whoever weighs it needs all the loads that have it.
#pragma once

#include <unordered_map>

#include "wheelfix/io/finding.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::check {

/// Whether the loader gives up on it. Other errors show only once the code runs.
bool stops_load(const Finding& finding);

class AffectedLoads {
 public:
  explicit AffectedLoads(const resolve::Graph& graph);

  [[nodiscard]] std::vector<const resolve::Load*> of(const Finding& finding) const;

 private:
  const resolve::Graph& graph_;
  std::unordered_map<std::string_view, std::vector<const resolve::Load*>> by_file_;
};

}  // namespace wheelfix::check
