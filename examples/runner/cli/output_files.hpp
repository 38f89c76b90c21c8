// Decides before the run whether each result may go where the user asks, and puts it there after.
#pragma once

#include "cli/drafts.hpp"
#include "load/load.hpp"

namespace runner {

class OutputFiles {
 public:
  explicit OutputFiles(const LoadLog& log) : log_(log) {}

  // Refuses a path that cannot be written, or where a file would be lost. Leaves nothing on disk.
  void reserve(const std::string& path);
  // The files in `folder` that are named like results, but were not reserved.
  [[nodiscard]] std::string stale_results(const std::string& folder) const;

  void stage(const std::string& path, const std::string& bytes);
  void commit();

 private:
  const LoadLog& log_;
  std::map<std::filesystem::path, std::string> reserved_;     // Without links, and as it was given.
  std::vector<std::pair<std::string, std::string>> streams_;  // Path and bytes.
  std::optional<Drafts> drafts_;
};

// Refuses a folder that can be neither written to nor made.
void check_folder(const std::filesystem::path& folder);

}  // namespace runner
