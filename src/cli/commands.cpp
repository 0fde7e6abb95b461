#include "wheelfix/cli/commands.hpp"

#include "wheelfix/cli/flags.hpp"

namespace wheelfix::cli {

const std::vector<Command>& commands() {
  using Inputs = Command::Inputs;
  static const std::vector<Command> kCommands{
      {.name = "edit",
       .summary = "Edit wheels or ELF files in place (the default command)",
       .input_kind = "FILE",
       .inputs = Inputs::one_or_more,
       .formats = {"text", "json"},
       .examples = {"--remove-needed libcurand.so.10 torch.whl", "--set-rpath '$ORIGIN/lib' --only '_C*.so' torch.whl",
                    "--keep-arch sm_90 -w slim torch.whl", "edit torch.whl"},
       .add_flags = add_flags_of_edit,
       .run = run_edit},
      {.name = "bundle",
       .alias = "repair",
       .summary = "Write self-sufficient wheels; `repair` is the same",
       .input_kind = "WHEEL",
       .inputs = Inputs::any,
       .formats = {"text", "json"},
       .examples = {"bundle --from /usr/local/cuda/lib64", "bundle --link nvidia dist/*.whl",
                    "repair --plat manylinux_2_28_x86_64 -w out dist/*.whl"},
       .add_flags = add_flags_of_bundle,
       .run = run_bundle},
      {.name = "check",
       .summary = "Fail if a wheel would not install and load on a clean machine",
       .input_kind = "WHEEL",
       .inputs = Inputs::any,
       .formats = {"text", "json", "github"},
       .examples = {"check", "check --gpu-arch '8.0;9.0+PTX' --max-size 300MiB demo.whl",
                    "check --format github --ignore unused demo.whl"},
       .add_flags = add_flags_of_check,
       .run = run_check},
      {.name = "show",
       .summary = "Show a wheel's tag, libraries, GPU code and size",
       .input_kind = "WHEEL",
       .inputs = Inputs::one,
       .formats = {"text", "json"},
       .examples = {"show demo.whl", "show --format json demo.whl"},
       .add_flags = add_flags_of_show,
       .run = run_show},
      {.name = "diff",
       .summary = "Show why a wheel grew",
       .input_kind = "OLD NEW",
       .inputs = Inputs::two,
       .formats = {"text", "json", "markdown"},
       .examples = {"diff torch.whl demo.whl", "diff --format markdown --max-growth 10MiB torch.whl demo.whl"},
       .add_flags = add_flags_of_diff,
       .run = run_diff},
      {.name = "tree",
       .summary = "Show the dependency tree, with reasons",
       .input_kind = "WHEEL|ELF",
       .inputs = Inputs::one,
       .formats = {"text", "json"},
       .examples = {"tree demo.whl", "tree --why 'libcurand*' demo.whl", "tree --dot demo.whl"},
       .add_flags = add_flags_of_tree,
       .run = run_tree},
      {.name = "lddtree",
       .summary = "Print an ELF file's dependencies as auditwheel does",
       .input_kind = "ELF",
       .inputs = Inputs::one,
       .formats = {"text", "json"},
       .examples = {"lddtree ext.so"},
       .add_flags = add_flags_of_lddtree,
       .run = run_lddtree},
  };
  return kCommands;
}

}  // namespace wheelfix::cli
