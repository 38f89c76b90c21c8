// Files that appear all together or not at all.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace runner {

class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();  // Removes all that was not committed, new folders too.

  void stage(const std::filesystem::path& path, const std::string& bytes);
  void commit();

 private:
  struct Staged {
    std::filesystem::path draft, target;
  };
  void make_folder(const std::filesystem::path& folder);

  std::vector<Staged> files_;
  std::vector<std::pair<std::filesystem::path, std::string>> streams_;  // Such as /dev/stdout.
  std::vector<std::filesystem::path> new_folders_;
};

}  // namespace runner
