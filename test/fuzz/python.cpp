// Python source, and the other files that name modules.
#include "target.hpp"
#include "wheelfix/python/entry_points.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/python/tokenizer.hpp"
#include "wheelfix/python/writing.hpp"

namespace wheelfix::test {
namespace {

void as_tokens(const std::string& text) {
  python::Tokenizer tokens(text);
  std::size_t last_end = 0;
  for (std::size_t count = 0; tokens.current().kind != python::Token::Kind::end_of_file; ++count) {
    const python::Token token = tokens.take();
    require(last_end <= token.start && token.start <= token.end && token.end <= text.size(),
            "tokens are in order, and inside the text");
    require(count <= (2 * text.size()) + 1, "each token makes progress");
    last_end = token.end;
  }
}

Strings imports_in(const std::string& text) {
  Strings imports;
  for (const python::Import& it : python::scan_source(text).imports)
    imports.push_back(
        fmt::format("{} {} {}", python::absolute_name(it.module, "a/b/c.py"), join(it.names, ","), it.is_certain));
  return imports;
}

}  // namespace

void fuzz(ByteView input) {
  const std::string text(as_text(input));
  as_tokens(text);
  const Strings imports = imports_in(text);
  // A string with a line end in it may be mistaken for a module's name, and would differ.
  if (!has(text, "\r") && !has(text, "import_module") && !has(text, "__import__"))
    require(imports_in(replace_all(text, "\n", "\r\n")) == imports, "line ends change nothing");
  require(python::after_preamble(text) <= text.size(), "the preamble ends inside the module");
  python::Mentions().add_source(text);
  python::parse_entry_points(text);
  python::imports_of_path_file(text);
  python::directories_of_path_file(text);
  python::module_name_of(text);
  python::is_named_as_extension(text);
}

}  // namespace wheelfix::test
