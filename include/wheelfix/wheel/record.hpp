// Reads, verifies and writes RECORD, the CSV file that lists every file in a wheel with its hash and size.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "wheelfix/io/text.hpp"
#include "wheelfix/zip/item.hpp"

namespace wheelfix::wheel {

/// Parses CSV text into rows, skipping blank lines.
std::vector<Strings> parse_csv(std::string_view text);

/// Returns the rows of an installed RECORD, or no rows if the file does not exist.
std::vector<Strings> read_record(const std::string& path);
std::string csv_line(const Strings& row, std::string_view line_end);

/// Returns true for a signature file of RECORD. RECORD does not list these, and any change to it invalidates them.
bool is_signature(std::string_view name, const std::string& record_name);

/// Returns the SHA-256 from RECORD for each file whose recorded size is correct, keyed by file name.
std::map<std::string, Bytes> recorded_hashes(const zip::Archive& archive, const std::string& record_name);

struct RecordError {
  std::string member;
  std::string what;  ///< a predicate whose subject is the file, such as "is not listed in RECORD"
};

struct Recorded {
  std::string_view name;
  Content content;
};

/// Verifies `files` against RECORD, which must be one of them.
std::vector<RecordError> verify_record(const std::vector<Recorded>& files, const std::string& record_name);

/// Returns a RECORD for `items`. It must be written after them, because it uses the hashes of the bytes written.
zip::Item record_for(const std::vector<zip::Item>& items, std::string_view record_name, zip::Time time);

}  // namespace wheelfix::wheel
