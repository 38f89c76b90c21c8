// Decides before the run whether each result may go where the user asks, and puts it there after.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "common/drafts.hpp"

namespace common {

class OutputFiles {
 public:
  // The files that the program has read, with their sizes. It may add to them.
  explicit OutputFiles(const std::map<std::string, std::int64_t>& inputs) : inputs_(inputs) {}

  // Refuses a path that cannot be written, or where a file would be lost. Leaves nothing on disk.
  void reserve(const std::string& path);
  // The two halves of `reserve`, for a file that is read, and is written only at times.
  void protect(const std::string& path);
  void check_writable(const std::string& path) const;
  // The files in `folder` that are named like results, but were not reserved.
  [[nodiscard]] std::string stale_results(const std::string& folder) const;

  // Calls in a row for one path add to its bytes.
  void stage(const std::string& path, const std::string& bytes);
  void commit();

 private:
  [[nodiscard]] std::filesystem::path writable_target(const std::string& path) const;
  void claim(std::filesystem::path target, const std::string& path);

  const std::map<std::string, std::int64_t>& inputs_;
  std::map<std::filesystem::path, std::string> reserved_;     // Without links, and as it was given.
  std::vector<std::pair<std::string, std::string>> streams_;  // Path and bytes.
  std::optional<Drafts> drafts_;
};

// Whether `path` is `folder` or lies below it, by their names alone.
inline bool is_under(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

// Refuses a folder that can be neither written to nor made.
void check_folder(const std::filesystem::path& folder);

}  // namespace common
