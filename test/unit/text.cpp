// Text, bytes and patches, and the scanners of TOML, Python and a binary's strings.
#include "support/checks.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/python/writing.hpp"
#include "wheelfix/tree/mentions.hpp"

namespace wheelfix::test {
namespace {

using namespace std::string_literals;

constexpr std::uint64_t kLargest = ~std::uint64_t{0};

Bytes bytes(std::string_view text) { return {text.begin(), text.end()}; }

TEST_CASE("split keeps empty fields, and split_nonempty drops them") {
  CHECK(split("a::b:", ":") == Strings{"a", "", "b", ""});
  CHECK(split("", ":").empty());
  CHECK(split_nonempty(",a; b,", ",; ") == Strings{"a", "b"});
  CHECK(trim(" \t a b\r\n") == "a b");
  CHECK(trim(" \n").empty());
  CHECK(replace_all("aXaa", "a", "aa") == "aaXaaaa");
}

TEST_CASE("numbers and sizes are read whole or not at all") {
  CHECK(parse_number("18446744073709551615") == kLargest);
  for (const char* bad : {"", "-1", "+1", "1 ", "0x1", "18446744073709551616"}) CHECK_FALSE(parse_number(bad));
  CHECK(parse_size("4096") == 4096);
  CHECK(parse_size("300MiB") == 314'572'800);
  CHECK(parse_size("1.5 GB") == 1'500'000'000);
  CHECK(parse_size("2k") == 2048);
  for (const char* bad : {"", "MiB", "1.2.3", "5 parsecs", "-1", "1bb", "9999999TiB"}) {
    CHECK_REFUSED(parse_size(bad), "size");
  }
  CHECK(format_size(1023) == "1023 B");
  CHECK(format_size(3 * kMiB / 2) == "1.5 MiB");
}

TEST_CASE("messages list, count, quote and suggest") {
  CHECK(format_list({"a", "b", "c"}, 2) == "`a`, `b` and 1 more");
  CHECK(pluralize(1, "library", "libraries") == "1 library");
  CHECK(pluralize(0, "file") == "0 files");
  CHECK(shell_word("lib/a.so") == "lib/a.so");
  CHECK(shell_word("$ORIGIN's") == R"('$ORIGIN'\''s')");
  CHECK(shell_word("") == "''");
  CHECK(near_misses("chekc", {"bundle", "check"}) == Strings{"check"});
  CHECK(near_misses("unrelated", {"bundle", "check"}).empty());
}

TEST_CASE("printable escapes what could drive a terminal, and nothing else") {
  CHECK(printable("caf\xC3\xA9 \xF0\x9F\x90\x8D") == "caf\xC3\xA9 \xF0\x9F\x90\x8D");
  CHECK(printable("a\x1B[2J\n\x7F") == R"(a\x1b[2J\x0a\x7f)");
  CHECK(printable("\xC2\x9B") == R"(\xc2\x9b)");          // a C1 control
  CHECK(printable("\xE2\x80\xA8") == R"(\xe2\x80\xa8)");  // a line separator
  CHECK(printable("\xC0\xAF") == R"(\xc0\xaf)");          // overlong
  CHECK(printable("\xED\xA0\x80") == R"(\xed\xa0\x80)");  // a surrogate
  CHECK(printable("\xE2\x82") == R"(\xe2\x82)");          // truncated
}

TEST_CASE("paths and globs are handled as text") {
  CHECK(base_name("a/b.so") == "b.so");
  CHECK(base_name("b.so") == "b.so");
  CHECK(directory_of("/a") == "/");
  CHECK(directory_of("a").empty());
  CHECK(join_path("/a/b", "../c/./") == "/a/c");
  CHECK(join_path("/a", "/b") == "/b");
  CHECK(relative_path("/site/demo/sub", "/site/demo.libs") == "../../demo.libs");
  CHECK(matches("*.so", "a/b.so"));
  CHECK(matches("a[1].so", "a[1].so"));
  CHECK_FALSE(matches("lib*.so", "liba.so.1"));
}

TEST_CASE("integers are bounded, in both byte orders") {
  Bytes data{1, 2, 3, 4};
  CHECK(load(data, 1, 2) == 0x0302);
  CHECK(load(data, 1, 2, std::endian::big) == 0x0203);
  store(data, 0, 2, 0xAABB, std::endian::big);
  CHECK(data == Bytes{0xAA, 0xBB, 3, 4});
  CHECK_REFUSED(load(data, 1, 4), "offset");
  CHECK_REFUSED(load(data, kLargest, 2), "offset");
  CHECK_REFUSED(store(data, 0, 1, 256), "256");
  CHECK_REFUSED(string_at(data, 0), "offset");
  CHECK_FALSE(Range{2, kLargest}.fits(10));
  CHECK_FALSE(Range{0, 2}.overlaps({2, 2}));
}

TEST_CASE("hashes are spelled as RECORD spells them") {
  CHECK(hex(hash_of(content_of("abc"))) == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  CHECK(base64url(Hasher().finish()) == "47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU");
}

TEST_CASE("patches write, zero, copy and grow, and any window of the result can be read") {
  Patches patches(content_of("0123456789"));
  patches.copy(6, {0, 3});
  patches.write(1, bytes("ab"));
  patches.zero({3, 1});
  patches.write(12, bytes("z"));
  const Content content = std::move(patches).apply();
  const std::string expected = "0ab\0"s + "450129\0\0z"s;
  REQUIRE(content.size() == expected.size());
  CHECK(content.kept() == std::vector<Kept>{{{0, 1}, 0}, {{4, 2}, 4}, {{6, 3}, 0}, {{9, 1}, 9}});
  const auto reader = content.open();
  for (std::size_t from = 0; from <= expected.size(); ++from) {
    for (std::size_t size = 0; from + size <= expected.size(); ++size) {
      CHECK(reader->read({from, size}) == bytes(expected.substr(from, size)));
    }
  }
  CHECK_REFUSED(reader->read({12, 2}), "offset");
}

TEST_CASE("patches over patches keep account of all that changed") {
  Patches first(content_of("0123456789"));
  first.update(0, as_bytes("01234"), as_bytes("01x34"));
  first.write(8, bytes("y"));
  first.resize(6);
  Patches second(std::move(first).apply());
  second.resize(8);
  const Content content = std::move(second).apply();
  CHECK(text_of(content) == "01x345\0\0"s);
  CHECK(content.kept() == std::vector<Kept>{{{0, 2}, 0}, {{3, 3}, 3}});
}

TEST_CASE("patches may not overlap, copy from outside, or wrap around") {
  Patches patches(content_of("0123"));
  CHECK_REFUSED(patches.copy(0, {3, 2}), "offset");
  CHECK_THROWS_AS(patches.write(kLargest, bytes("ab")), Error);
  patches.write(0, bytes("ab"));
  patches.write(1, bytes("c"));
  CHECK_REFUSED(std::move(patches).apply(), "overlap");
}

TEST_CASE("a pattern is found once where it spans two pieces") {
  const std::uint64_t at = (256 * kKiB) - 3;
  const Content content = content_of(std::string(at, '.') + "needle.needle");
  CHECK(content.open()->find({0, content.size()}, "needle", 9) == std::vector<std::uint64_t>{at, at + 7});
  CHECK(content.open()->find({1, content.size() - 1}, "needle", 1) == std::vector<std::uint64_t>{at});
}

TEST_CASE("TOML is read strictly, and errors give the line") {
  const toml::table table = parse_toml("\xEF\xBB\xBFone = 'a'\r\nmany = ['a', 1]\r\nsize = -1\r\n", "f.toml");
  CHECK(toml_strings(table, "one") == Strings{"a"});
  CHECK_REFUSED(toml_strings(table, "many"), "f.toml:2: `many`");
  CHECK_REFUSED(toml_number(table, "size"), "f.toml:3:");
  CHECK_REFUSED(require_known_keys(table, {"one", "many"}), "`size`");
  CHECK_REFUSED(parse_toml("\n= 1", "f.toml"), "f.toml:2:");
}

TEST_CASE("bad keys are errors, and reach no assertion or undefined behaviour in toml++") {
  CHECK_REFUSED(parse_toml("[=", "f.toml"), "f.toml:1:");
  CHECK_REFUSED(parse_toml("[caf\xC3\xA9]", "f.toml"), "f.toml:1:");
}

TEST_CASE("a TOML key too deep for the stack is rejected") {
  CHECK_THROWS_AS(parse_toml(repeated("a.", 200'000) + "a = 1", "f.toml"), Error);
}

TEST_CASE("a statement goes after a module's comments, docstring and future imports") {
  for (const std::string preamble : {
           "",
           "\xEF\xBB\xBF",
           "#!/usr/bin/env python\n# it's a comment\n\n",
           "\"\"\"One.\n\nimport two\n\"\"\"\n",
           "r'''A \\''' quote # and a hash'''  # a comment (\n",
           "('One '\n 'two')\n",
           "'Doc'\r\nfrom __future__ import \\\r\n  annotations\r\n",
           "from __future__ import (\n  annotations,  # )\n)\nfrom  __future__  import division\n",
       }) {
    CAPTURE(preamble);
    CHECK(python::after_preamble(preamble + "from os import path\n'not a docstring'\n") == preamble.size());
  }
  CHECK(python::after_preamble("'Doc'\n'only a string'\n") == 6);
  CHECK(python::after_preamble("'''never closed\\") == 16);
}

TEST_CASE("mentions are whole C strings that name libraries, wherever the pieces end") {
  const std::string binary = "\0libone.so\0/opt/libtwo.so.1.2\0cannot open libprose.so\0libmore.so failed\0"s +
                             "module.so\0libprefix.so.\0libsort.sorted\0"s;
  for (std::size_t cut = 0; cut <= binary.size(); ++cut) {
    tree::MentionScanner scanner;
    scanner.feed(as_bytes(binary).first(cut));
    scanner.feed(as_bytes(binary).subspan(cut));
    CHECK(scanner.names() == Strings{"libone.so", "libtwo.so.1.2"});
  }
}

}  // namespace
}  // namespace wheelfix::test
