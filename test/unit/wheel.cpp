// A wheel's metadata: names, headers, requirements, RECORD, and where its files are installed.
#include "support/checks.hpp"
#include "support/streams.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::test {
namespace {

using namespace wheel;

bool applies(const std::string& marker) { return Requirement{.name = "a", .marker = marker}.applies("x86_64"); }

Package package_with(const std::string& wheel) { return {"any-name", "My.Demo-1.0.dist-info", {}, Headers(wheel)}; }

zip::Item item_of(std::string_view name, const std::string& text) {
  const zip::MemberPtr member = scan_stream(zlib_deflate(as_bytes(text)), as_bytes(text), kMiB);
  return {.name = name, .content = zip::content_of(member)};
}

/// Returns the errors in a wheel that has this RECORD, a signature, a directory, and `a.py`, which holds "abc".
Strings errors_of(const std::string& rows) {
  const std::vector<zip::Item> items{item_of("a.py", "abc"), item_of("RECORD", rows), item_of("RECORD.jws", "{}"),
                                     item_of("directory/", "")};
  std::vector<Recorded> files;
  for (const zip::Item& item : items) files.push_back({item.name, item.content});
  Strings errors;
  for (const RecordError& error : verify_record(files, "RECORD")) errors.push_back(error.member + " " + error.what);
  return errors;
}

/// True if this RECORD has exactly one error, which is about `file` and contains `keyword`.
bool has_only_error(const std::string& rows, const std::string& file, std::string_view keyword) {
  const Strings errors = errors_of(rows);
  return errors.size() == 1 && errors[0].starts_with(file + " ") && has(errors[0], keyword);
}

TEST_CASE("names and versions have many spellings") {
  CHECK(normalise("Nvidia_CUDA.-runtime") == "nvidia-cuda-runtime");
  CHECK(same_version("1.0-RC1", "1.0rc1"));
  CHECK(same_version("v1.02.0", "1.2"));
  CHECK(same_version("1.0alpha1+cu_12", "1a1+cu.12"));
  CHECK_FALSE(same_version("1.10", "1.1"));
  CHECK_FALSE(same_version("1.0", "1.0.post0"));
}

TEST_CASE("a file name is parsed and spelled again") {
  const std::string text = "demo-1.0+cu12-2a-py3.py2-none-linux_x86_64.any-blas.whl";
  const FileName name = FileName::parse(text).value_or(FileName{});
  CHECK(Strings{name.name, name.version, name.build, name.variant} == Strings{"demo", "1.0+cu12", "2a", "blas"});
  CHECK(name.tags() == Strings{"py2-none-any", "py2-none-linux_x86_64", "py3-none-any", "py3-none-linux_x86_64"});
  CHECK(name.spelled() == text);
  CHECK(FileName::parse("a-1-py3-none-any-blas.whl").value_or(FileName{}).pythons == Strings{"py3"});
  for (const char* bad : {"a-1-py3-none.whl", "a--py3-none-any.whl", "a-1-py3-none-any.zip", "a-1-b-c-d-e-f.whl"}) {
    CHECK_FALSE(FileName::parse(bad));
  }
}

TEST_CASE("the proper name comes from the dist-info") {
  const Package package = package_with("Build: 7\nTag: py3-none-linux_x86_64\nTag: py2-none-linux_x86_64\n");
  CHECK(package.proper_name().spelled() == "My.Demo-1.0-7-py2.py3-none-linux_x86_64.whl");
  CHECK(package.foreign_kind().empty());
  CHECK(has(package_with("Tag: py3-none-macosx_11_0_arm64\n").foreign_kind(), "macOS"));
  CHECK(has(package_with("Tag: py3-none-win_amd64\n").foreign_kind(), "Windows"));
}

TEST_CASE("headers ignore case, unfold lines, and stop at the description") {
  const Headers headers("Name: demo\nrequires-dist: a;\n  extra == 'x'\nRequires-Dist:b\n\nRequires-Dist: prose\n");
  CHECK(headers.all("Requires-Dist") == Strings{"a;  extra == 'x'", "b"});
  CHECK(headers.get("name") == "demo");
  CHECK(headers.get("Requires").empty());
}

TEST_CASE("edited headers keep their other bytes and their line ends") {
  Headers headers("\xEF\xBB\xBFTag: a\r\nTag: b\r\nName:  odd \r\n\r\nTag: prose\n");
  headers.set("Tag", {"c", "d"});
  headers.add("Build", "1");
  CHECK(headers.remove("tag", [](const std::string& value) { return value == "d"; }) == 1);
  CHECK(headers.text() == "\xEF\xBB\xBFTag: c\r\nName:  odd \r\nBuild: 1\r\n\r\nTag: prose\n");
  Headers cut("Name: a\n\r");  // a blank line that has lost its line feed
  cut.add("Tag", "b");
  CHECK(Headers(cut.text()).get("Tag") == "b");

  Headers unfinished("Name: a");
  unfinished.add("Tag", "b");
  CHECK(unfinished.text() == "Name: a\nTag: b\n");
}

TEST_CASE("metadata that would take long or much memory is rejected") {
  std::string many;
  for (int i = 0; i < 2000; ++i) many += std::to_string(i) + ".";
  CHECK_REFUSED(package_with("Tag: " + many + "-none-any\n").proper_name(), "limit");
  CHECK_REFUSED(package_with("Tag: " + many + "-.-any\n").proper_name(), "limit");
  CHECK_REFUSED(Headers(repeated("a\n", 1'100'000)), "limit");
  const std::string huge = repeated("0.", 100'000);
  CHECK_REFUSED(Headers("Version: " + huge + "\n").get("Version"), "limit");
  CHECK(Headers("License: " + huge + "\nName: a\n").get("Name") == "a");
}

TEST_CASE("a requirement is taken apart") {
  const Requirement parsed =
      Requirement::parse("CUDA_Toolkit [cuBLAS, nv_rtc] (>=12, <13) ; os_name == 'posix'").value_or(Requirement{});
  CHECK(parsed.name == "cuda-toolkit");
  CHECK(parsed.extras == Strings{"cublas", "nv-rtc"});
  CHECK(parsed.versions == ">=12,<13");
  CHECK(parsed.marker == "os_name == 'posix'");
  CHECK(Requirement::parse("a @ file:///a.whl").value_or(parsed).versions.empty());
  for (const char* bad : {"", ">=1", "a b", "a[b"}) CHECK_FALSE(Requirement::parse(bad));
}

TEST_CASE("markers are evaluated for a plain installation on Linux") {
  for (const char* marker : {
           "",
           "platform_system=='Linux' and platform_machine == \"x86_64\"",
           "python_version < '3.9'",
           "'x86' in platform_machine",
           "platform_machine not in 'aarch64 arm64'",
           "os_name == 'posix' or os_name == 'nt' and extra == 'x'",
           "(extra == 'x' or (sys_platform != 'win32'))",
       }) {
    CAPTURE(std::string(marker));
    CHECK(applies(marker));
  }
  for (const char* marker : {
           "extra == 'gpu'",
           "'aarch64' == platform_machine",
           "python_version >= '3.9' and sys_platform == 'win32'",
           "(os_name == 'posix' or os_name == 'nt') and extra == 'x'",
           "extra == 'a or b)'",
       }) {
    CAPTURE(std::string(marker));
    CHECK_FALSE(applies(marker));
  }
}

TEST_CASE("a specifier allows a major version if any version in that series satisfies it") {
  for (const char* versions : {"", "==12.8.*", "~=12.1", ">=11,<13", "<12.1", "<12.0.1", "<=12", ">12.1", "!=12.1"}) {
    CAPTURE(std::string(versions));
    CHECK(allows_major(versions, 12));
  }
  for (const char* versions : {"==13.0", "~=11.8", "<12", "<12.0.0", ">=11, <=11.9", ">=13"}) {
    CAPTURE(std::string(versions));
    CHECK_FALSE(allows_major(versions, 12));
  }
  CHECK(compatible_range("12.8.90", false) == ">=12.8,<13");
  CHECK(compatible_range("2.11.0+cu130", true) == ">=2.11,<2.12");
  CHECK(compatible_range("0.7rc1", false) == ">=0.7.dev0,<0.8");
}

TEST_CASE("CSV has quotes, any line end, and no blank rows") {
  CHECK(parse_csv("a,b,c\r\n\n\"x,\"\"y\"\"\nz\",,\rit\"s,1") ==
        std::vector<Strings>{{"a", "b", "c"}, {"x,\"y\"\nz", "", ""}, {"it\"s", "1"}});
  CHECK(parse_csv(repeated(",", 1000)).at(0).size() == 4);
}

TEST_CASE("RECORD is compared with the files") {
  const std::string hash = "sha256=ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0";
  const std::string row = "a.py," + hash + ",3\n";
  const std::string own = "RECORD,,\n";
  CHECK(errors_of(row + own).empty());
  CHECK(errors_of("a.py,sha384=ywB1P0WjXou1oD1pmsZQBycsMqsO3tFjGotgWkP_W-2AhgcroefMI1i67KE0yCWn,3\n" + own).empty());
  CHECK(has_only_error(own, "a.py", "listed"));
  CHECK(has_only_error("a.py," + hash + ",4\n" + own, "a.py", "size"));
  CHECK(has_only_error("a.py,sha256=AAAA,3\n" + own, "a.py", "hash"));
  CHECK(has_only_error("a.py,,\n" + own, "a.py", "hash"));
  CHECK(has_only_error("a.py,md5=kAFQmDzST7DWlj99KOF_cg,3\n" + own, "a.py", "SHA-256"));
  CHECK(has_only_error("a.py," + hash + "\n" + own, "a.py", "fields"));
  CHECK(has_only_error(row + row + own, "a.py", "twice"));
  CHECK(has_only_error(row + "RECORD," + hash + ",3\n", "RECORD", "hash"));
}

TEST_CASE("a new RECORD has its size before it has its hashes") {
  const zip::Item record = record_for({{.name = "d/"}, item_of("a,\"b\".py", "abc")}, "RECORD", {});
  const std::string text = text_of(record.summarise({{}, {3, hash_of(content_of("abc"))}}));
  CHECK(text == "\"a,\"\"b\"\".py\",sha256=ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0,3\nRECORD,,\n");
  CHECK(record.content.size() == text.size());
}

TEST_CASE("files are located where installers put them, and never outside") {
  CHECK(shown(installed_location("demo/./a.so")) == "demo/a.so");
  CHECK(shown(installed_location("demo-1.0.data/platlib/demo/a.so")) == "demo/a.so");
  CHECK(installed_location("demo-1.0.data/scripts/tool") == "/<prefix>/bin/tool");
  CHECK(installed_location("demo-1.0.data/data/lib/a.so") == "/<prefix>/lib/a.so");
  CHECK(data_key("demo/x.data/scripts/tool").empty());
  for (const char* name : {"", "/a", "\\a", "../a", "a/../../b", "a\\..\\b"}) CHECK(is_unsafe(name));
  CHECK(is_unsafe({"a\0b", 3}));
  CHECK_FALSE(is_unsafe("a/..b/c.."));
}

}  // namespace
}  // namespace wheelfix::test
