#include "wheelfix/check/rules.hpp"
#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::check {
namespace {

using resolve::DependencyKind;
using resolve::Edge;
using resolve::Library;
using resolve::Load;
using resolve::Need;

std::string route(const Load& load, const Edge& edge) {
  return edge.from == 0 ? "" : fmt::format(" when loaded as {}", load.chain(edge.from));
}

std::string remedy(const Subject& subject, const Edge& edge) {
  const std::string declare = fmt::format("`--exclude {}`", shell_word(base_name(edge.name())));
  const std::string from_python =
      "if Python code loads it first, which cannot be seen from here, declare that with " + declare;
  if (const auto own = subject.installation.own_named(base_name(edge.name())); !own.empty()) {
    return fmt::format("the wheel has it as `{}`, out of reach; {} adds the path, or {}", own[0]->name,
                       subject.command("bundle"), from_python);
  }
  if (const Strings places = subject.installation.locate(edge.name()); !places.empty()) {
    const resolve::LibraryPtr other = subject.installation.at(places[0]);
    if (other && !other->is_own())
      return fmt::format("{} supplies it, but no search path leads there; `bundle --link` adds one, or {}",
                         other->distribution, from_python);
  }
  const auto suppliers = subject.catalogue.suppliers(edge.name());
  const std::string link = suppliers.empty() ? "" : fmt::format(" or link it with `--link {}`", suppliers[0]->group);
  return fmt::format(
      "bundle it with {}{}; name a wheel that has it with `--with`; if users install it or Python code loads it first, "
      "declare that with {}",
      subject.command("bundle"), link, declare);
}

void check_interpreter(const Library& file, Report& report) {
  const std::string interpreter = file.linkage().interpreter.value_or("");
  if (!file.facts().program || interpreter.empty() ||
      matches_any({"/lib/ld*", "/lib64/ld*", "/system/bin/linker*"}, interpreter))
    return;
  report
      .error(file.name, fmt::format("its interpreter is `{}`, which other machines lack", interpreter),
             "give it the platform's with `--set-interpreter`")
      .stops_bundle = false;
}

}  // namespace

void check_unresolved(const Subject& subject, Report& report) {
  for (const Load& load : subject.graph.loads()) check_interpreter(*load.root, report);
  subject.for_each_dependency([&](const Load& load, const Edge& edge) {
    const resolve::Dependency& dependency = *edge.dependency;
    const std::string& file = dependency.by->name;
    if (!edge.is_missing() || edge.need() != Need::needed || !report.first(file, edge.name())) return;
    const resolve::Answer& answer = dependency.answer;
    std::string why =
        answer.tried.empty() ? "no search path leads into the installation" : "searched " + join(answer.tried, ", ");
    if (answer.reason.kind != resolve::Reason::Kind::none) why = answer.reason.text();
    std::string message = fmt::format("it cannot find `{}`{} ({})", edge.name(), route(load, edge), why);
    if (dependency.through_plugin) message += ", so its owner will do without this plugin";
    const Severity severity = dependency.through_plugin ? Severity::warning : Severity::error;
    report.add(severity, file, message, remedy(subject, edge)).cause = edge.name();
  });
}

void check_symbol(const Subject& subject, Report& report) {
  // Another library of the same load may make up for what one lacks, so those cases are judged for each root.
  std::unordered_set<const resolve::Dependency*> suspects;
  subject.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (!edge.has_target()) return;
    const Load pair{load.root, {load.nodes[edge.from], load.nodes[edge.to]}};
    if (!resolve::lacking_symbols(pair, {0, 1, edge.dependency, edge.reason}, subject.libc()).empty())
      suspects.insert(edge.dependency);
  });
  for (const Load& load : subject.graph.loads()) {
    for (const Edge& edge : load.edges) {
      if (!suspects.contains(edge.dependency)) continue;
      const Library& library = load.library(edge.to);
      const std::string& file = edge.dependency->by->name;
      const Strings lacks = resolve::lacking_symbols(load, edge, subject.libc());
      if (lacks.empty() || !report.first(file, library.location)) continue;
      Finding& finding = report.error(
          file, fmt::format("it needs {}, which `{}` lacks{}", listed(lacks), library.name, route(load, edge)),
          fmt::format("ship the `{}` that it was built against", edge.name()));
      finding.cause = finding.library = library.name;
    }
  }
}

void check_companion(const Subject& subject, Report& report) {
  subject.for_each_dependency([&](const Load& load, const Edge& edge) {
    const std::string& file = edge.dependency->by->name;
    if (!edge.is_missing() || edge.need() != Need::companion || !report.first(file, edge.name())) return;
    const bool held = !subject.installation.locate(edge.name()).empty();
    const std::string message = fmt::format("it opens `{}`, which {}{}", edge.name(),
                                            held ? "no search path reaches" : "is not in the wheel", route(load, edge));
    const std::string hint =
        held ? subject.command("bundle") + " pins it" : subject.command("bundle --from DIR") + " brings it along";
    report.error(file, message, hint).cause = edge.name();
  });
}

void check_cuda_version(const Subject& subject, Report& report) {
  const gpu::Catalogue& catalogue = subject.catalogue;
  std::unordered_set<const resolve::Dependency*> telling;
  subject.graph.for_each_dependency([&](const Load&, const Edge& edge) {
    if (edge.need() == Need::needed && !catalogue.cuda_majors(gpu::unhashed(edge.name())).empty())
      telling.insert(edge.dependency);
  });
  if (telling.empty()) return;
  for (const Load& load : subject.graph.loads()) {
    Strings names;
    for (const Edge& edge : load.edges) {
      if (telling.contains(edge.dependency)) add_once(names, gpu::unhashed(edge.name()));
    }
    if (const auto common = catalogue.common_cuda_majors(names); !common || !common->empty()) continue;
    report.error(load.root->name,
                 "it loads libraries of different CUDA versions: " + catalogue.describe_cuda_majors(names),
                 "build it and all that it loads against one toolkit");
  }
}

void check_host(const Subject& subject, Report& report) {
  subject.for_each_dependency([&](const Load&, const Edge& edge) {
    const resolve::Dependency& it = *edge.dependency;
    const bool from_user =
        edge.kind() == DependencyKind::user_provided || (edge.kind() == DependencyKind::interpreter && it.for_program);
    if (!from_user || it.through_plugin || !report.first(it.by->name, it.name)) return;
    report.warning(
        it.by->name, fmt::format("it needs `{}` on the user's machine", it.name),
        fmt::format("say so in the installation notes, and declare it with `--exclude {}`", shell_word(it.name)));
  });
}

}  // namespace wheelfix::check
