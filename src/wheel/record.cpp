#include "wheelfix/wheel/record.hpp"

#include <openssl/evp.h>

#include <set>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::wheel {
namespace {

std::string quoted(const std::string& field) {
  return field.find_first_of(",\"\r\n") == std::string::npos ? field : "\"" + replace_all(field, "\"", "\"\"") + "\"";
}

/// Checks a file against its RECORD row, which has three fields. Returns the problem, or "".
std::string verify_row(const Strings& row, const Recorded& item) {
  const std::string algorithm = row[1].substr(0, row[1].find('='));
  if (!contains(Strings{"sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s"},
                algorithm)) {
    return algorithm.empty() ? "has no hash in RECORD"
                             : "has a hash in RECORD whose algorithm is unknown or weaker than SHA-256";
  }
  const std::string openssl_name =
      replace_all(replace_all(replace_all(algorithm, "_", "-"), "2b", "2b512"), "2s", "2s256");
  const Bytes hash = hash_of(item.content, openssl_name);
  if (row[1] != algorithm + "=" + base64url(hash)) return "does not match its hash in RECORD";
  return parse_number(row[2]) == item.content.size() ? "" : "does not match its size in RECORD";
}

/// Decodes a RECORD hash field. Returns no bytes unless it is a SHA-256 in exactly the form that wheelfix writes.
Bytes sha256_in(const std::string& field) {
  constexpr std::string_view kPrefix = "sha256=";
  if (!field.starts_with(kPrefix) || field.size() != kPrefix.size() + 43) return {};
  const std::string text = field.substr(kPrefix.size());
  const std::string padded = replace_all(replace_all(text, "-", "+"), "_", "/") + "=";
  Bytes hash(33);
  EVP_DecodeBlock(hash.data(), as_bytes(padded).data(), static_cast<int>(padded.size()));
  hash.pop_back();
  return base64url(hash) == text ? hash : Bytes{};
}

}  // namespace

std::vector<Strings> parse_csv(std::string_view text) {
  std::vector<Strings> rows;
  Strings row(1);
  const auto end_row = [&] {
    if (row.size() > 1 || !row[0].empty()) rows.push_back(std::move(row));
    limits::kMembers.enforce(rows.size());
    row = Strings(1);
  };
  bool in_quotes = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (in_quotes && text.substr(i, 2) == "\"\"") {
      row.back() += text[i++];
    } else if (letter == '"' && (in_quotes || row.back().empty())) {
      in_quotes = !in_quotes;
    } else if (!in_quotes && letter == ',' && row.size() < 4) {
      row.emplace_back();
    } else if (!in_quotes && (letter == '\n' || letter == '\r')) {
      end_row();
    } else {
      row.back() += letter;
    }
  }
  end_row();
  return rows;
}

std::vector<Strings> read_record(const std::string& path) {
  if (!is_file(path)) return {};
  const Content content = content_at(path);
  with_context(path, [&] { limits::kRecord.enforce(content.size()); });
  return parse_csv(text_of(content));
}

std::string csv_line(const Strings& row, std::string_view line_end) {
  Strings fields;
  for (const std::string& field : row) fields.push_back(quoted(field));
  return join(fields, ",") + std::string(line_end);
}

bool is_signature(std::string_view name, const std::string& record_name) {
  return name.starts_with(record_name) && contains(Strings{".jws", ".p7s"}, name.substr(record_name.size()));
}

std::map<std::string, Bytes> recorded_hashes(const zip::Archive& archive, const std::string& record_name) {
  std::map<std::string_view, const zip::Entry*> entries;
  for (const zip::Entry& entry : archive.entries) {
    if (!entries.emplace(entry.name, &entry).second) return {};  // duplicates can be distinguished only by hashing
  }
  std::map<std::string, Bytes> hashes;
  if (!entries.contains(record_name)) return hashes;
  for (const Strings& row :
       parse_csv(with_context(record_name, [&] { return zip::read_member(archive, *entries[record_name]); }))) {
    if (row.size() == 3 && entries.contains(row[0]) && parse_number(row[2]) == entries[row[0]]->size)
      hashes[row[0]] = sha256_in(row[1]);
  }
  return hashes;
}

std::vector<RecordError> verify_record(const std::vector<Recorded>& files, const std::string& record_name) {
  std::map<std::string_view, const Recorded*> unlisted;
  for (const Recorded& file : files) {
    if (!file.name.ends_with('/') && !is_signature(file.name, record_name)) unlisted[file.name] = &file;
  }
  if (!unlisted.contains(record_name)) return {{record_name, "is missing"}};
  std::vector<RecordError> faults;
  std::set<std::string> rows;
  for (const Strings& row : parse_csv(text_of(unlisted[record_name]->content))) {
    const auto found = unlisted.find(row[0]);
    std::string what;
    if (found == unlisted.end()) {
      what = rows.contains(row[0]) ? "is listed twice in RECORD" : "is listed in RECORD but not found in the wheel";
    } else if (row.size() != 3) {
      what = "has an invalid row in RECORD: expected three fields";
    } else if (row[0] == record_name) {
      what = row[1].empty() ? "" : "must not list a hash for itself";
    } else {
      what = verify_row(row, *found->second);
    }
    if (found != unlisted.end()) rows.insert(row[0]);
    if (!what.empty()) faults.push_back({row[0], what});
    if (found != unlisted.end()) unlisted.erase(found);
  }
  for (const auto& [name, item] : unlisted) faults.push_back({std::string(name), "is not listed in RECORD"});
  return faults;
}

zip::Item record_for(const std::vector<zip::Item>& items, std::string_view record_name, zip::Time time) {
  // All hashes have the same length, so the text is laid out now, with a gap for each hash that is not yet known.
  struct Gap {
    std::size_t item;
    std::size_t offset;
  };
  const std::string no_hash(base64url(Hasher().finish()).size(), ' ');
  const auto text = std::make_shared<Bytes>();
  std::vector<Gap> gaps;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].name.ends_with('/')) continue;
    append(*text, as_bytes(quoted(std::string(items[i].name)) + ",sha256="));
    const Content& content = items[i].content;
    const bool is_untouched = content.original() && content.is_original() && !items[i].recompress;
    const Bytes known = is_untouched ? content.original()->known_sha256() : Bytes{};
    if (known.empty()) gaps.push_back({i, text->size()});
    append(*text,
           as_bytes(fmt::format("{},{}\n", known.empty() ? no_hash : base64url(known), items[i].content.size())));
  }
  append(*text, as_bytes(quoted(std::string(record_name)) + ",,\n"));
  text->shrink_to_fit();
  zip::Item record{.name = record_name, .time = time, .content = {text->size(), {}}};
  record.summarise = [text, gaps = std::move(gaps)](const std::vector<zip::Digest>& digests) {
    for (const auto& [item, offset] : gaps) {
      if (digests.at(item).sha256.empty())
        throw internal_error("cannot write RECORD: a file in the wheel was not hashed");
      std::ranges::copy(base64url(digests.at(item).sha256), Buffer(*text).subspan(offset).begin());
    }
    return content_of(std::move(*text));
  };
  return record;
}

}  // namespace wheelfix::wheel
