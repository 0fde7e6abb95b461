#include "elf/rename_symbols.hpp"

#include <numeric>

#include "elf/corrupt.hpp"
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {
namespace {

/// Rebuilds a DT_GNU_HASH table, and returns the old index of the symbol that belongs at each new index. The table has
/// four words (bucket count, first hashed symbol, Bloom filter size and shift), the filter, the buckets, and one hash
/// for each hashed symbol, whose lowest bit marks the end of a bucket.
std::vector<Word> rebuild_gnu_hash(Bytes& table, Format format, const Strings& names) {
  std::vector<Word> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  if (table.empty()) return order;
  const auto field = [&](Word index) { return load(table, 4 * index, 4, format.order); };
  const Word buckets = field(0);
  const Word first = field(1);
  const Word filter_size = field(2);
  const Word shift = field(3);
  const Word buckets_at = 16 + (filter_size * format.word());
  const Word chain_at = buckets_at + (4 * buckets);
  const Word count = (table.size() - chain_at) / 4;
  if (count == 0) return order;
  if (buckets == 0 || filter_size == 0 || shift > 31 || !Range{first, count}.fits(names.size()))
    throw corrupt_elf("invalid DT_GNU_HASH table: inconsistent with the dynamic symbol table");

  std::vector<Word> hashes;
  for (const std::string& name : names) hashes.push_back(gnu_hash(name));
  const std::span<Word> hashed = std::span(order).subspan(first, count);
  std::ranges::stable_sort(hashed, {}, [&](Word symbol) { return hashes[symbol] % buckets; });
  std::ranges::fill(Buffer(table).subspan(16), 0);
  const Word bits = Word{8} * format.word();
  for (Word i = 0; i < count; ++i) {
    const Word hash = hashes[hashed[i]];
    const Word filter_at = 16 + (hash / bits % filter_size * format.word());
    const Word mask = (Word{1} << (hash % bits)) | (Word{1} << ((hash >> shift) % bits));
    store(table, filter_at, format.word(), load(table, filter_at, format.word(), format.order) | mask, format.order);
    const Word bucket = hash % buckets;
    if (i == 0 || hashes[hashed[i - 1]] % buckets != bucket)
      store(table, buckets_at + (4 * bucket), 4, first + i, format.order);
    const bool ends_bucket = i + 1 == count || hashes[hashed[i + 1]] % buckets != bucket;
    store(table, chain_at + (4 * i), 4, (hash & ~Word{1}) | (ends_bucket ? 1 : 0), format.order);
  }
  return order;
}

/// Rebuilds a DT_HASH table, which has two counts, the buckets, and for each symbol the next symbol in its bucket.
void rebuild_sysv_hash(Bytes& table, const Image& image, const Strings& names, const std::vector<Word>& order) {
  if (table.empty()) return;
  const unsigned width = image.header.machine == EM_S390 && image.format.wide ? 8 : 4;
  const std::endian endian = image.format.order;
  const Word buckets = load(table, 0, width, endian);
  if (buckets == 0) throw corrupt_elf("invalid DT_HASH table: the bucket count is zero");
  std::ranges::fill(Buffer(table).subspan(Word{2} * width), 0);
  for (Word position = 1; position < order.size(); ++position) {
    const Word bucket_at = (2 + (sysv_hash(names[order[position]]) % buckets)) * width;
    store(table, (2 + buckets + position) * width, width, load(table, bucket_at, width, endian), endian);
    store(table, bucket_at, width, position, endian);
  }
}

/// Updates the symbol index in every relocation. Each table is read from `original`, so an entry that is in two tables
/// is renumbered only once.
Content renumber_relocations(Reader& original, const Content& content, const Image& image,
                             const std::vector<Word>& order) {
  std::vector<Word> positions(order.size());
  for (Word position = 0; position < order.size(); ++position) positions[order[position]] = position;
  const Format format = image.format;
  // A linker may include the DT_JMPREL entries in the DT_RELA range.
  std::map<Word, Word> infos;
  for (const Word tag : {DT_RELA, DT_REL, DT_JMPREL}) {
    for_each_relocation(original, image, tag, [&](const Relocation& relocation) {
      if (relocation.symbol >= positions.size())
        throw corrupt_elf("invalid relocation: the symbol index is out of range");
      if (positions[relocation.symbol] != relocation.symbol)
        infos[relocation.entry] = relocation_info(format, positions[relocation.symbol], relocation.type);
      return true;
    });
  }
  Patches patches(content);
  for (const auto& [entry, info] : infos) {
    Bytes bytes(format.word());
    store(bytes, 0, format.word(), info, format.order);
    patches.write(entry + format.word(), std::move(bytes));
  }
  return std::move(patches).apply();
}

Bytes reordered(const Bytes& table, Word entry_size, const std::vector<Word>& order) {
  Bytes result;
  if (table.empty()) return result;
  for (const Word index : order) append(result, slice(table, {index * entry_size, entry_size}));
  return result;
}

}  // namespace

Content rename_symbols(const Content& content, const Image& image, const Tables& tables, StringTable& strings,
                       const std::map<std::string, std::string>& names) {
  if (names.empty()) return content;
  const auto reader = content.open();
  std::vector<Symbol> symbols = decode<Symbol>(image.format, read_table(*reader, tables[DT_SYMTAB]));
  Strings new_names;
  std::map<std::string, std::string> defined_as;
  bool has_changes = false;
  for (Symbol& symbol : symbols) {
    const std::string old = strings.at(symbol.name);
    const std::string& name = new_names.emplace_back(names.contains(old) ? names.at(old) : old);
    if (symbol.section != SHN_UNDEF && defined_as.emplace(name, old).first->second != old)
      throw refusal_error("cannot rename symbols: `{}` and `{}` would both be defined as `{}`", defined_as[name], old,
                          name)
          .with_hint("give each symbol a different name in the `--rename-dynamic-symbols` file");
    if (name == old) continue;
    symbol.name = strings.add(name);
    has_changes = true;
  }
  if (!has_changes) return content;
  constexpr Word kAndroidRel = 0x6000000F;
  constexpr Word kAndroidRela = 0x60000011;
  if (image.tag(kAndroidRel) || image.tag(kAndroidRela))
    throw refusal_error("cannot rename symbols in a file that has Android packed relocations")
        .with_hint("relink the file with `-Wl,--pack-dyn-relocs=none`");

  Bytes gnu = read_table(*reader, tables[DT_GNU_HASH]);
  Bytes sysv = read_table(*reader, tables[DT_HASH]);
  const std::vector<Word> order = rebuild_gnu_hash(gnu, image.format, new_names);
  rebuild_sysv_hash(sysv, image, new_names, order);
  Patches patches(content);
  patches.write(tables[DT_GNU_HASH].offset, std::move(gnu));
  patches.write(tables[DT_HASH].offset, std::move(sysv));
  patches.write(tables[DT_SYMTAB].offset,
                reordered(encode(image.format, symbols), size_of<Symbol>(image.format), order));
  patches.write(tables[DT_VERSYM].offset, reordered(read_table(*reader, tables[DT_VERSYM]), 2, order));
  return renumber_relocations(*reader, std::move(patches).apply(), image, order);
}

}  // namespace wheelfix::elf
