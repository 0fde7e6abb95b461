#include "wheelfix/check/rules.hpp"
#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::check {
namespace {

using resolve::Class;
using resolve::Edge;
using resolve::Library;
using resolve::Load;
using resolve::Need;
using resolve::Origin;

std::string route(const Load& load, const Edge& edge) {
  return edge.from == 0 ? "" : fmt::format(" when loaded as {}", load.chain(edge.from));
}

std::string remedy(const Subject& subject, const Edge& edge) {
  const std::string declare = fmt::format("`--exclude {}`", shell_word(base_name(edge.name)));
  const std::string from_python =
      "if Python code loads it first, which cannot be seen from here, declare that with " + declare;
  for (const resolve::LibraryPtr& file : subject.site.own()) {
    if (file->file_name() != base_name(edge.name) && file->linkage().soname != edge.name) continue;
    return fmt::format("the wheel has it as `{}`, out of reach; {} adds the path, or {}", file->name(),
                       subject.command("bundle"), from_python);
  }
  if (const Strings places = subject.site.locate(edge.name); !places.empty()) {
    const resolve::LibraryPtr other = subject.site.at(places[0]);
    if (other && other->origin != Origin::wheel)
      return fmt::format("{} supplies it, but no search path leads there; `bundle --link` adds one, or {}",
                         other->distribution, from_python);
  }
  const auto suppliers = subject.catalogue.suppliers(edge.name);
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
  report.error(file.name(), fmt::format("its interpreter is `{}`, which other machines lack", interpreter),
               "give it the platform's with `--set-interpreter`");
}

}  // namespace

void check_unresolved(const Subject& subject, Report& report) {
  for (const Load& load : subject.graph.loads) check_interpreter(load.library(0), report);
  subject.for_each_edge([&](const Load& load, const Edge& edge) {
    const std::string& file = load.library(edge.from).name();
    if (edge.answer.kind != Class::missing || edge.need != Need::needed || !report.first(file, edge.name)) return;
    std::string why = edge.answer.tried.empty() ? "no search path leads into the installation"
                                                : "searched " + join(edge.answer.tried, ", ");
    if (!edge.answer.reason.empty()) why = edge.answer.reason;
    const std::string message = fmt::format("it cannot find `{}`{} ({})", edge.name, route(load, edge), why);
    if (load.plugin_above(edge.from))
      return report.warning(file, message + ", so its owner will do without this plugin", remedy(subject, edge));
    report.error(file, message, remedy(subject, edge));
  });
}

void check_symbol(const Subject& subject, Report& report) {
  subject.for_each_edge([&](const Load& load, const Edge& edge) {
    if (!edge.answer.library) return;
    const std::string& file = load.library(edge.from).name();
    if (!report.first(file, edge.answer.library->location)) return;
    const Strings lacks = resolve::lacking_symbols(load, edge, subject.graph.platform.libc);
    if (lacks.empty()) return;
    report.error(
        file,
        fmt::format("it needs {}, which `{}` lacks{}", listed(lacks), edge.answer.library->name(), route(load, edge)),
        fmt::format("ship the `{}` that it was built against", edge.name));
  });
}

void check_companion(const Subject& subject, Report& report) {
  subject.for_each_edge([&](const Load& load, const Edge& edge) {
    const std::string& file = load.library(edge.from).name();
    if (edge.answer.kind != Class::missing || edge.need != Need::companion || !report.first(file, edge.name)) return;
    const bool held = !subject.site.locate(edge.name).empty();
    report.error(file,
                 fmt::format("it opens `{}`, which {}{}", edge.name,
                             held ? "no search path reaches" : "is not in the wheel", route(load, edge)),
                 fmt::format("{} {}", subject.command(held ? "bundle" : "bundle --from DIR"),
                             held ? "pins it" : "brings it along"));
  });
}

void check_cuda_version(const Subject& subject, Report& report) {
  for (const Load& load : subject.graph.loads) {
    const Strings names = load.needed_names();
    if (const auto common = subject.catalogue.common_cuda_majors(names); !common || !common->empty()) continue;
    report.error(load.library(0).name(),
                 "it loads libraries of different CUDA versions: " + subject.catalogue.describe_cuda_majors(names),
                 "build it and all that it loads against one toolkit");
  }
}

void check_host(const Subject& subject, Report& report) {
  subject.for_each_edge([&](const Load& load, const Edge& edge) {
    const bool host =
        edge.answer.kind == Class::host || (edge.answer.kind == Class::interpreter && load.library(0).facts().program);
    const std::string& file = load.library(edge.from).name();
    if (!host || load.plugin_above(edge.from) || !report.first(file, edge.name)) return;
    report.warning(
        file, fmt::format("it needs `{}` on the user's machine", edge.name),
        fmt::format("say so in the installation notes, and declare it with `--exclude {}`", shell_word(edge.name)));
  });
}

}  // namespace wheelfix::check
