#include "wheelfix/tree/file.hpp"

#include "wheelfix/io/error.hpp"

namespace wheelfix::tree {

FilePtr File::with_listing(Listing listing) const { return std::make_shared<File>(std::move(listing), body_); }

FilePtr File::renamed(const std::string& name) const {
  Listing listing = listing_;
  listing.name = name;
  return with_listing(std::move(listing));
}

FilePtr File::with_body(Body body) const { return make_file(listing_, std::move(body)); }

FilePtr make_file(Listing listing, Body body) {
  listing.size = body.content.size();
  return std::make_shared<File>(std::move(listing), std::make_shared<Lazy<Body>>(std::move(body)));
}

FilePtr make_lazy_file(Listing listing, std::function<Body()> read) {
  return std::make_shared<File>(std::move(listing), std::make_shared<Lazy<Body>>(std::move(read)));
}

FilePtr text_file(const std::string& name, std::string_view text, std::uint32_t rights) {
  return make_file({name, S_IFREG | rights}, {content_of(text)});
}

Body examine(const Content& content) {
  Body body{content};
  try {
    body.facts = elf::read_facts(content);
  } catch (const Error& error) {
    body.damage = error.what();
  }
  return body;
}

}  // namespace wheelfix::tree
