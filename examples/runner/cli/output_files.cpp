#include "cli/output_files.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>

#include "base/error.hpp"

namespace runner {
namespace {

namespace fs = std::filesystem;

void write(const fs::path& path, const std::string& bytes, const fs::path& shown) {
  std::ofstream stream(path, std::ios::binary | std::ios::app);
  stream.write(bytes.data(), count(bytes));
  stream.close();
  if (!stream) fail(shown.string(), ": cannot write it: ", std::strerror(errno));
}

}  // namespace

OutputFiles::~OutputFiles() {
  std::error_code ignored;
  for (const Staged& file : files_) fs::remove(file.draft, ignored);
  for (auto folder = new_folders_.rbegin(); folder != new_folders_.rend(); ++folder)
    fs::remove(*folder, ignored);
}

void OutputFiles::make_folder(const fs::path& folder) {
  std::error_code error;
  if (folder.empty() || fs::is_directory(folder, error)) return;
  make_folder(folder.parent_path());
  if (fs::create_directory(folder, error)) new_folders_.push_back(folder);
  require(!error, folder.string(), ": cannot make this folder: ", error.message());
}

void OutputFiles::stage(const fs::path& path, const std::string& bytes) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  require(!fs::is_directory(status) && path.has_filename(), path.string(),
          ": cannot write it: it is a folder");
  if (fs::is_other(status)) return void(streams_.emplace_back(path, bytes));
  make_folder(path.parent_path());
  const fs::path target = fs::exists(status) ? fs::canonical(path) : path;  // Keeps a link a link.
  files_.push_back({target.parent_path() / join(".qk-run-", std::random_device{}()), target});
  write(files_.back().draft, bytes, path);
}

void OutputFiles::commit() {
  for (const auto& [path, bytes] : streams_) write(path, bytes, path);
  for (const Staged& file : files_) fs::rename(file.draft, file.target);
  files_.clear();
  new_folders_.clear();
}

}  // namespace runner
