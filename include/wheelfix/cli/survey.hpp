// A wheel as `show` and `tree` see it: installed on a clean machine, with what it lacks there sought on this one.
#pragma once

#include "wheelfix/cli/session.hpp"
#include "wheelfix/resolve/verdict.hpp"

namespace wheelfix::cli {

struct Dependency {
  resolve::Class kind = resolve::Class::missing;
  std::string path;
  Strings needed_by;
};

struct Survey {
  Survey(Session& session, const std::string& path);

  resolve::Contents contents;
  resolve::Site site;
  resolve::Graph graph;
  /// The tag that its symbols allow, counting the libraries that bundling would bring.
  resolve::Verdict verdict;
  std::map<std::string, Dependency> dependencies;

  /// The libraries that a clean machine would lack.
  [[nodiscard]] Strings lacking() const;
  [[nodiscard]] std::string symbol_tag() const {
    return verdict.best ? verdict.best->tag : "linux_" + graph.platform.arch;
  }
  /// The tag that it deserves as it is.
  [[nodiscard]] std::string tag() const { return lacking().empty() ? symbol_tag() : "linux_" + graph.platform.arch; }
};

/// `show --json`.
void print_auditwheel_show(Session& session, const Survey& survey);

}  // namespace wheelfix::cli
