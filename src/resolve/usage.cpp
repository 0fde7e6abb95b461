#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::resolve {

Usage usage_of(const elf::Facts& file, const std::string& name, const Library* provider,
               const gpu::Catalogue& catalogue) {
  const bool at_hand = provider != nullptr && provider->origin != Origin::promised;
  const gpu::VendorLibrary* vendor = catalogue.vendor(gpu::unhashed(base_name(name)));
  const Strings prefixes = vendor == nullptr ? Strings{} : vendor->symbols;
  Usage usage{{}, at_hand || !prefixes.empty()};
  for (const elf::Import& import : file.imports) {
    bool from_it = import.file == name;
    if (import.file.empty() && at_hand) from_it = provider->facts().exports.provides(import.name);
    if (import.file.empty() && !at_hand && !import.copied) {
      from_it =
          std::ranges::any_of(prefixes, [&](const std::string& prefix) { return import.name.starts_with(prefix); });
    }
    if (from_it) usage.symbols.push_back(&import);
  }
  return usage;
}

}  // namespace wheelfix::resolve
