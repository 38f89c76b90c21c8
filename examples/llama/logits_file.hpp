// Writes logits as a NumPy file, whole or not at all.
#pragma once

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "error.hpp"

namespace llama {

// Before the run, so that no work is lost.
inline void check_logits_file(const std::filesystem::path& path, const std::string& model) {
  namespace fs = std::filesystem;
  std::error_code absent;
  const fs::file_status status = fs::status(path, absent);
  const auto writers = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  require(!fs::equivalent(path, model, absent), "--logits: ", path, " is the model");
  require(!fs::is_directory(status), "--logits: ", path, " is a folder");
  require((status.permissions() & writers) != fs::perms::none, "--logits: ", path, " is read-only");
  require(fs::is_directory(fs::absolute(path).parent_path()), "--logits: the folder of ", path,
          " does not exist");
}

inline void write_logits_file(const std::filesystem::path& path, const std::vector<float>& logits,
                              std::size_t vocabulary) {
  namespace fs = std::filesystem;
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" +
                       std::to_string(logits.size() / vocabulary) + ", " +
                       std::to_string(vocabulary) + ")}";
  header.resize(117, ' ');  // With the magic, its length and a newline, it takes 128 bytes.
  // A device, a pipe or an open descriptor is written through. A file is replaced when it is whole.
  const fs::path folder = fs::absolute(path).parent_path();
  const bool is_stream = fs::is_other(path) || folder == "/dev" || folder.filename() == "fd";
  const fs::path target = is_stream ? path : fs::weakly_canonical(path);
  fs::path draft = target;
  if (!is_stream) draft += "." + std::to_string(std::random_device{}());
  std::ofstream file(draft, std::ios::binary | std::ios::app);
  file.write("\x93NUMPY\x01\x00\x76\x00", 10) << header << '\n';
  file.write(reinterpret_cast<const char*>(logits.data()),
             static_cast<std::streamsize>(4 * logits.size()));
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file && !is_stream) fs::rename(draft, target, error);
  if (file && !error) return;
  if (!is_stream) fs::remove(draft);
  fail("--logits: cannot write ", path, ": ", error.message());
}

}  // namespace llama
