// The texts in a wheel. One input is read as each: METADATA and WHEEL, RECORD, and names of every kind.
#include "../unit/support/streams.hpp"
#include "target.hpp"
#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/tree/mentions.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::test {
namespace {

void as_headers(const std::string& text) {
  wheel::Headers headers(text);
  require(headers.text() == text, "headers keep their bytes");
  const wheel::Package package{"demo.whl", "demo.dist-info", headers, headers};
  attempt([&] { return std::pair(package.proper_name().tags(), package.foreign_kind()); });
  for (const wheel::Requirement& requirement : package.requirements("x86_64")) {
    wheel::allows_major(requirement.versions, 12);
  }
  const Strings tags{"py3-none-any", "py2-none-any"};
  headers.set("Tag", tags);
  require(wheel::Headers(headers.text()).all("Tag") == tags, "a field that was set reads back");
}

void as_record(const std::string& text) {
  static const zip::MemberPtr kMember = scan_stream(zlib_deflate(as_bytes("pass\n")), as_bytes("pass\n"), kMiB);
  const zip::Item record{.name = "demo-1.0.dist-info/RECORD", .content = content_of(text)};
  const zip::Item module{.name = "demo/__init__.py", .content = zip::content_of(kMember)};
  wheel::verify_record({{record.name, record.content}, {module.name, module.content}}, std::string(record.name));
}

void as_name(const std::string& text) {
  if (!text.empty() && !text.ends_with('/')) {
    const zip::Item record = wheel::record_for({{.name = text}}, "RECORD", {});
    const std::string written = text_of(record.summarise({{0, Bytes(32)}}));
    require(written.size() == record.content.size(), "RECORD has the size that was announced");
    require(wheel::parse_csv(written).at(0).at(0) == text, "a file name survives RECORD");
  }
  if (const auto name = wheel::FileName::parse(text)) std::ignore = name->spelled();
  require(wheel::normalise(wheel::normalise(text)) == wheel::normalise(text), "a normalised name stays as it is");
  require(wheel::same_version(text, text), "a version equals itself");
  require(printable(printable(text)) == printable(text), "escaped text is printable");
  wheel::compatible_range(text, false);
  if (!wheel::is_unsafe(text)) wheel::shown(wheel::installed_location(text));
  policy::Tag::parse(text);
  gpu::data_matches_gpus(text, {{gpu::Code::amd, 0, "gfx942"}});
  attempt([&] { gpu::parse_archs({text}); });
  attempt([&] { parse_size(text); });
}

void as_binary(ByteView input) {
  tree::MentionScanner whole;
  tree::MentionScanner halves;
  whole.feed(input);
  halves.feed(input.first(input.size() / 2));
  halves.feed(input.subspan(input.size() / 2));
  require(whole.names() == halves.names(), "mentions do not depend on where the pieces end");
}

}  // namespace

void fuzz(ByteView input) {
  const std::string text(as_text(input));

  as_binary(input);
  as_name(text.substr(0, text.find('\0')));
  as_record(text);
  as_headers(text);
}

}  // namespace wheelfix::test
