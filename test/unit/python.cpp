// Which imports the Python source scanner treats as unconditional. Each expectation is what CPython does.
#include "support/checks.hpp"
#include "wheelfix/python/entry_points.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/source.hpp"

namespace wheelfix::test {
namespace {

/// The modules that it imports, each with a `?` if the import is conditional.
std::string imports_of(const std::string& text) {
  Strings modules;
  for (const python::Import& it : python::scan_source(text).imports)
    modules.push_back(
        fmt::format("{}{}{}{}", it.module, it.names.empty() ? "" : ":", join(it.names, ","), it.is_certain ? "" : "?"));
  return join(modules, " ");
}

TEST_CASE("a logical line counts, however it is laid out") {
  for (const char* text :
       {"from . import (a, b)\n", "from . import (\n  a,  # one\n  b,\n)", "from . import a, \\\n b\n",
        "\xEF\xBB\xBF\f\r\nfrom . import (a,\r\nb)\r\n", "x = 1; from . import a, b as c\r"})
    CHECK(imports_of(text) == ".:a,b");
}

TEST_CASE("strings and comments import nothing") {
  CHECK(imports_of("'''\nimport a\n'''\n# import b\nx = f\"{y[\"import c\"]}\"\nimport d") == "d");
}

TEST_CASE("an import is unconditional only if its failure would stop the module") {
  CHECK(imports_of("def f():\n  import a\nclass C:\n  import b\n") == "a? b");
  CHECK(imports_of("try:\n  import a\nexcept ImportError:\n  a = None\n") == "a?");
  CHECK(imports_of("try:\n  import a\nexcept ImportError:\n  raise RuntimeError('build it')\n") == "a");
  CHECK(imports_of("if x:\n  import a, b\nelse:\n  import a\n") == "a b? a?");
  CHECK(imports_of("if TYPE_CHECKING:\n  import a\nelse:\n  import b\n") == "b");
}

TEST_CASE("a header ends at its own colon, not at that of `:=` or of a lambda") {
  for (const char* header : {"if x := f():", "if x:=f():", "while x := f():", "if y:\n  pass\nelif x := f():",
                             "if lambda: 0 and x:", "for f in lambda: 1, lambda x=lambda: 2: x:"}) {
    CHECK(imports_of(fmt::format("{}\n  import a\nimport b\n", header)) == "a? b");
    CHECK(imports_of(fmt::format("{} import a\nimport b\n", header)) == "a? b");
  }
  CHECK(imports_of("if x := f():\n  import a\nelse:\n  raise ImportError\n") == "a");
}

TEST_CASE("a file's name makes it a module") {
  CHECK(python::module_name_of("a/lib.cpython-312-x86_64-linux-gnu.so") == "a.lib");
  CHECK(python::module_name_of("a/b/__init__.abi3.so") == "a.b");
  CHECK(python::module_name_of("a.libs/libz.so").empty());
  CHECK(python::is_named_as_extension("a/lib.so"));
  CHECK(!python::is_named_as_extension("a/libz.so"));
  CHECK(python::is_test("a/tests/b.py"));
  CHECK(!python::is_test("a/testing/b.py"));
  CHECK(python::absolute_name("..c", "a/b/__init__.py") == "a.c");
}

TEST_CASE("entry points and path files name modules") {
  const auto entries = python::parse_entry_points("[a.plugins]\r\n# x = y\r\ngreen = a.green : Plugin [extra]\r\n");
  REQUIRE(entries.size() == 1);
  CHECK(entries[0].group + " " + entries[0].name + " " + entries[0].module == "a.plugins green a.green");
  CHECK(python::imports_of_path_file("/a/import b\nimport c; c.run()\n") == Strings{"c"});
}

}  // namespace
}  // namespace wheelfix::test
