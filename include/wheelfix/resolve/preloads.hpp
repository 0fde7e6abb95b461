// What Python will have loaded before a root. The loader takes such a library by its name, with no search.
//
// This is a finder that stands in front of a machine's. In order, a name leads to:
//   1. the copy that importing a distribution such as torch has loaded, where that can be seen;
//   2. whatever the machine's own search reaches in the installation;
//   3. a library of the installation that the user, wheelfix's preloader or the Python code says is loaded first;
//   4. whatever else the machine has.
#pragma once

#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/resolve/outside.hpp"

namespace wheelfix::resolve {

class Preloads : public Finder {
 public:
  Preloads(const Installation& installation, const Outside& outside, Finder& machine);

  Answer find(const Request& request) override;
  Strings candidates(const Request& pattern) override { return machine_.candidates(pattern); }
  void expect(const Strings& names) override { machine_.expect(names); }
  [[nodiscard]] SearchPath environment_path() const override { return machine_.environment_path(); }

 private:
  /// A distribution that loads a whole closure of libraries when it is imported.
  struct Framework {
    const gpu::Supplier* entry;
    std::optional<std::map<std::string, Answer>> closure{};
  };

  [[nodiscard]] bool comes_before(const Framework& framework, const Library& root) const;
  const std::map<std::string, Answer>& closure_of(Framework& framework);
  std::optional<Answer> loaded_by_framework(const Request& request);
  [[nodiscard]] std::vector<LibraryPtr> installed_as(const std::string& name) const;
  [[nodiscard]] bool is_a_strangers_copy(const Library& root, const Library& library) const;
  [[nodiscard]] bool comes_before_plugin(const Library& root, const Library& library) const;
  [[nodiscard]] std::optional<Reason> why_certain(const Request& request, const Library& library) const;
  [[nodiscard]] std::optional<Reason> why_likely(const Request& request, const Library& library) const;

  const Installation& installation_;
  const Outside& outside_;
  Finder& machine_;
  std::vector<Framework> frameworks_;
  std::set<std::string> in_preloader_;
  std::set<std::string> pinned_;
  std::set<const Library*> behind_modules_;  ///< the own libraries that importing a module loads
};

}  // namespace wheelfix::resolve
