// What Python will have loaded before a root. The loader takes such a library by its name, with no search.
#pragma once

#include <set>

#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/resolve/outside.hpp"

namespace wheelfix::resolve {

class Preloads {
 public:
  Preloads(const Installation& installation, const Outside& outside);

  [[nodiscard]] std::optional<Answer> find(const Request& request) const;

 private:
  const Installation& installation_;
  const Outside& outside_;
  std::set<std::string> preloaded_;
  std::set<std::string> pinned_;
};

}  // namespace wheelfix::resolve
