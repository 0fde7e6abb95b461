#include "wheelfix/slim/spare_files.hpp"

#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/references.hpp"

namespace wheelfix::slim {
namespace {

using resolve::How;
using resolve::InstalledFile;
using Files = std::vector<InstalledFile>;

Files files_that(const std::function<bool(const InstalledFile&)>& suits, const resolve::Installation& installation,
                 const plan::Edits& edits) {
  Files files;
  for (const resolve::Distribution& distribution : installation.distributions()) {
    for (const tree::FilePtr& file : distribution.files) {
      if (const InstalledFile it{&distribution, file}; suits(it) && edits.selects(it.name())) files.push_back(it);
    }
  }
  return files;
}

Strings names_of(const Files& files) {
  std::set<std::string> names;
  for (const InstalledFile& it : files) names.insert(it.name());
  return {names.begin(), names.end()};
}

/// Tests import one another and read their data, so a directory of them stays or goes whole. Other files stand alone.
std::string unit_of(const InstalledFile& file) {
  const std::string path = "/" + file.path();
  const std::size_t start = std::min(path.find("/test/"), path.find("/tests/"));
  return start == std::string::npos ? path : path.substr(0, path.find('/', start + 1));
}

/// Leaves out the files that are referred to in a way that `counts`. Those may refer to others in turn.
Files without_named(Files files, const std::function<bool(const resolve::Naming&)>& counts, const tree::Tree& tree,
                    const plan::Context& context) {
  while (!files.empty()) {
    const resolve::Installation rest(tree.with({}, names_of(files)));
    std::set<std::string> named;
    for (const resolve::Naming& it : resolve::who_names(files, rest, context.catalogue, context.workers)) {
      if (counts(it)) named.insert(it.file);
    }
    std::set<std::string> units;
    for (const InstalledFile& it : files) {
      if (named.contains(it.name())) units.insert(unit_of(it));
    }
    if (std::erase_if(files, [&](const InstalledFile& it) { return units.contains(unit_of(it)); }) == 0) break;
  }
  return files;
}

bool is_of_kind(const InstalledFile& file, Kind kind, const gpu::Catalogue& catalogue) {
  static const Strings kHeaders{"*.h", "*.hh", "*.hpp", "*.hxx", "*.cuh", "*/include/*.inl", "*/include/*.inc"};
  if (kind == Kind::bytecode) return python::is_bytecode(file.name());
  // The interpreter's own headers and tests belong to no distribution, and stay.
  if (file.distribution->package == nullptr || has(file.name(), ".dist-info/")) return false;
  const std::string path = file.path();
  if (kind == Kind::tests) return python::is_test(path);
  const auto keeps_it = [&](const gpu::Compiler& it) { return matches_any(it.keeps, path); };
  const bool suits = kind == Kind::headers ? matches_any(kHeaders, path)
                                           : path.ends_with(".a") || matches_any(catalogue.link_only(), path);
  return suits && std::ranges::none_of(catalogue.compilers(), keeps_it);
}

Findings what_stops(Kind kind, const resolve::Installation& installation, const gpu::Catalogue& catalogue) {
  const auto loss = [&](const std::string& what) {
    return note(Rule::dropped, fmt::format("`--drop {}`: {}", name_of(kind), what));
  };
  if (kind == Kind::bytecode)
    return {loss("Python compiles each module when it is first imported, and every time if it cannot write here")};
  if (kind == Kind::tests) return {loss("the packages' own tests cannot be run")};
  if (kind == Kind::static_libraries) return {loss("nothing can be linked statically with these packages")};
  Findings findings{loss("nothing can be compiled against these packages, at run time either")};
  for (const gpu::Compiler& compiler : catalogue.compilers()) {
    const auto is_it = [&](const resolve::Distribution& it) { return matches_any(compiler.distributions, it.name); };
    if (!compiler.loses.empty() && std::ranges::any_of(installation.distributions(), is_it))
      findings.push_back(loss("this stops working: " + compiler.loses));
  }
  return findings;
}

}  // namespace

plan::Revision remove_unused(const tree::Tree& tree, const Options& options, const plan::Context& context) {
  const resolve::Installation installation(tree);
  const auto is_unused = [&](const InstalledFile& it) {
    const std::string path = it.path();
    return matches_any(context.catalogue.unused(), path) &&
           !(options.profile && options.profile->libraries.contains(path));
  };
  const Files files = files_that(is_unused, installation, options.edits);
  return {.dropped = names_of(without_named(files, [](const resolve::Naming&) { return true; }, tree, context))};
}

plan::Revision drop_kind(const tree::Tree& tree, Kind kind, const plan::Edits& edits, const plan::Context& context) {
  const resolve::Installation installation(tree);
  Files files =
      files_that([&](const InstalledFile& it) { return is_of_kind(it, kind, context.catalogue); }, installation, edits);
  // `django.test` is part of Django, and `numpy.testing` imports from NumPy's tests.
  const auto is_need = [](const resolve::Naming& it) { return it.how <= How::opened; };
  if (kind == Kind::tests) files = without_named(files, is_need, tree, context);
  if (files.empty()) return {};
  return {.dropped = names_of(files), .findings = what_stops(kind, installation, context.catalogue)};
}

}  // namespace wheelfix::slim
