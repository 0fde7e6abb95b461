// RECORD: a CSV file that lists every member with its hash and size.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "wheelfix/io/text.hpp"
#include "wheelfix/zip/item.hpp"

namespace wheelfix::wheel {

/// The rows of a CSV text, without the blank ones.
std::vector<Strings> parse_csv(std::string_view text);

/// The rows of an installed RECORD. None if there is no such file.
std::vector<Strings> read_record(const std::string& path);
std::string csv_line(const Strings& row, std::string_view line_end);

/// Signatures of RECORD, which it does not list, and which any change to it voids.
bool is_signature(std::string_view name, const std::string& record_name);

/// By name, the SHA-256 that the archive's RECORD gives for each member whose size it has right.
std::map<std::string, Bytes> recorded_hashes(const zip::Archive& archive, const std::string& record_name);

struct RecordFault {
  std::string member;
  std::string what;
};

struct Recorded {
  std::string_view name;
  Content content;
};

/// Compares the RECORD among `files` with all of them.
std::vector<RecordFault> verify_record(const std::vector<Recorded>& files, const std::string& record_name);

/// A RECORD for `items` that is written after them, from the bytes that were written.
zip::Item record_for(const std::vector<zip::Item>& items, std::string_view record_name, zip::Time time);

}  // namespace wheelfix::wheel
