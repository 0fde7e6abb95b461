// A configuration file or a catalogue. The first byte says which, and for which command; the rest is TOML.
#include "../unit/support/streams.hpp"
#include "cli/options.hpp"
#include "target.hpp"
#include "wheelfix/gpu/catalogue.hpp"

void wheelfix::test::fuzz(ByteView input) {
  static const Strings kCommands{"edit", "bundle", "check", "show", "tree"};
  static const gpu::Catalogue kBuiltIn;
  const std::uint64_t choice = load(input, 0, 1);
  const std::string_view text = as_text(input.subspan(1));
  if (choice >= kCommands.size()) {
    gpu::Catalogue catalogue = kBuiltIn;
    catalogue.extend_with(text, "catalogue.toml");
    std::ignore = catalogue.vendor("libdemo.so.1");
    std::ignore = catalogue.describe_cuda_majors({"libdemo.so.1"});
    return;
  }
  if (has(text, "@") || has(text, "0040")) return;  // `@FILE`, escaped or not, would read this system's files
  const OpenFilePtr file = memory_file(as_bytes(text));
  cli::parse_arguments({kCommands[choice], "--config", file->path(), "demo.whl"});
}
