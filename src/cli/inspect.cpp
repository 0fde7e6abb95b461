#include "wheelfix/cli/inspect.hpp"

#include "wheelfix/cli/findings.hpp"
#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/read_disk.hpp"

namespace wheelfix::cli {

Survey survey_wheel(Session& session, const std::string& path) {
  tree::PackedTree wheel = tree::read_wheel(OpenFile::open(path), session.workers, {.collect_mentions = true});
  const std::vector<tree::Tree> neighbours = session.neighbours_of(wheel.tree);
  return {std::move(wheel),  neighbours,   gate_options(session.options),
          session.catalogue, session.host, session.workers};
}

std::optional<tree::Tree> read_unless_wheel(Session& session, const std::string& path) {
  const Root& root = session.host.machine().root;
  if (!root.is_ours() && !root.is_directory(path)) throw damaged("the image has no directory `{}`", path);
  if (root.is_directory(path))
    return tree::read_directory(root.is_ours() ? path : root.absolute(path), root, session.workers, session.findings);
  const OpenFilePtr file = OpenFile::open(path);
  return tree::is_elf(*file) ? std::optional(tree::read_bare_file(file)) : std::nullopt;
}

resolve::Graph load_from_disk(Session& session, const tree::Tree& tree) {
  const resolve::Outside outside{session.catalogue, resolve::platform_of(tree), session.options.bundle.exclude};
  return resolve::load_on_this_machine(resolve::Installation(tree), outside, session.host);
}

}  // namespace wheelfix::cli
