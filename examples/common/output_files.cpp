#include "common/output_files.hpp"

#include <cerrno>
#include <cstring>
#include <set>

#include "common/error.hpp"

namespace common {
namespace {

namespace fs = std::filesystem;

// Whether this is /dev/fd/N or /proc/.../fd/N, which stand for a file that is already open.
bool names_descriptor(const fs::path& path) {
  return path.parent_path() == "/dev/fd" ||
         (is_under(path, "/proc") && path.parent_path().filename() == "fd");
}

// Follows links, also to a file that does not exist yet, but not through a descriptor.
fs::path target_of(const fs::path& given) {
  fs::path path = fs::weakly_canonical(fs::absolute(given).parent_path()) / given.filename();
  if (names_descriptor(path) || !fs::is_symlink(path)) return path;
  static_cast<void>(fs::status(path));  // Throws on a loop of links.
  return target_of(path.parent_path() / fs::read_symlink(path));
}

// The descriptor of this process that has `target` open, or -1. Opening the file again would lose
// the position that the descriptor shares with the shell.
int descriptor_of(const fs::path& target) {
  if (target.parent_path() == target_of("/dev/fd/0").parent_path())
    return std::atoi(target.filename().string().c_str());
  std::error_code ignored;
  for (const int descriptor : {1, 2}) {
    if (fs::equivalent(target, join("/dev/fd/", descriptor), ignored)) return descriptor;
  }
  return -1;
}

bool is_stream(const fs::path& target) {
  return names_descriptor(target) || fs::is_other(target) || descriptor_of(target) >= 0;
}

// output_7.npy, or 0007_step.npy.
bool is_named_like_a_result(const fs::path& path) {
  const std::string stem = path.stem().string();
  const auto digits_end = [&](std::size_t first) {
    return stem.find_first_not_of("0123456789", first);
  };
  const bool is_output =
      stem.rfind("output_", 0) == 0 && stem.size() > 7 && digits_end(7) == std::string::npos;
  const bool is_step =
      digits_end(0) >= 4 && digits_end(0) < stem.size() - 1 && stem[digits_end(0)] == '_';
  return path.extension() == ".npy" && (is_output || is_step);
}

// With no bytes, this only checks that the descriptor is open for writing.
void write_to(int descriptor, std::string_view bytes) {
  do {
    const auto written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0) fail(std::strerror(errno));
    bytes.remove_prefix(written);
  } while (!bytes.empty());
}

template <class Function>
void while_writing(const std::string& path, const Function& function) {
  try {
    within(path + ": cannot write it", function);
  } catch (const fs::filesystem_error& error) {
    fail(path, ": cannot write it: ", error.code().message());
  }
}

}  // namespace

void check_folder(const fs::path& folder) {
  while_writing(folder.string(), [&] {
    fs::path existing = fs::absolute(folder);
    while (!fs::exists(fs::symlink_status(existing))) existing = existing.parent_path();
    require(fs::is_directory(existing), "cannot make this folder: ", existing.string(),
            " is not a folder");
    Drafts().write(existing / ".qk-run-trial", "");
  });
}

fs::path OutputFiles::writable_target(const std::string& path) const {
  fs::path target;
  while_writing(path, [&] {
    target = target_of(path);
    const fs::file_status status = fs::status(target);
    require(!fs::is_directory(status) && target.lexically_normal().has_filename(),
            "it is a folder");
    const std::int64_t size =
        fs::is_regular_file(status) ? static_cast<std::int64_t>(fs::file_size(target)) : -1;
    for (const auto& [input, input_size] : inputs_) {
      require(input_size != size || !fs::equivalent(target, input), "it is the input ", input);
    }
    require(fs::exists(status) || !names_descriptor(target), "that descriptor is not open");
    if (const int descriptor = descriptor_of(target); descriptor >= 0)
      return write_to(descriptor, "");
    // The mode bits also bind root, whom `access` lets write anything.
    const auto writers = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
    require(!fs::exists(status) || ((status.permissions() & writers) != fs::perms::none &&
                                    access(target.string().c_str(), /*W_OK*/ 2) == 0),
            "it is read-only");
  });
  return target;
}

void OutputFiles::claim(fs::path target, const std::string& path) {
  if (fs::is_other(target)) return;  // A device or a pipe takes any number of results.
  std::error_code nameless;          // A descriptor's file may have been deleted.
  if (const fs::path file = fs::canonical(target, nameless); !nameless) target = file;
  // Paths sort by their parts, so a folder comes right before what it holds.
  const auto next = reserved_.lower_bound(target);
  for (const auto& other : {next, next == reserved_.begin() ? next : std::prev(next)}) {
    if (other != reserved_.end() &&
        (is_under(other->first, target) || is_under(target, other->first)))
      fail(path, ": cannot write it: it clashes with the output ", other->second);
  }
  reserved_.emplace(target, path);
}

void OutputFiles::reserve(const std::string& path) {
  const fs::path target = writable_target(path);
  claim(target, path);
  if (!is_stream(target)) check_folder(target.parent_path());
}

void OutputFiles::protect(const std::string& path) {
  fs::path target;
  while_writing(path, [&] { target = target_of(path); });
  claim(target, path);
}

void OutputFiles::check_writable(const std::string& path) const {
  const fs::path target = writable_target(path);
  require(!is_stream(target), path, ": cannot write it: it is an open stream");
  check_folder(target.parent_path());
}

std::string OutputFiles::stale_results(const std::string& folder) const {
  std::set<std::string> names;
  std::error_code ignored;  // The folder may be new.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (is_named_like_a_result(entry.path()) && entry.is_regular_file(ignored) &&
        reserved_.count(target_of(entry)) == 0)
      names.insert(name);
  }
  std::string list;
  for (const std::string& name : names) append(list, name);
  return list;
}

void OutputFiles::stage(const std::string& path, const std::string& bytes) {
  while_writing(path, [&] {
    const fs::path target = target_of(path);
    if (is_stream(target)) return void(streams_.emplace_back(path, bytes));
    if (!drafts_) drafts_.emplace();
    drafts_->make_folder(fs::path(path).parent_path());
    drafts_->write(target, bytes);
  });
}

// Streams come first: they may still fail, and cannot be taken back.
void OutputFiles::commit() {
  for (const auto& stream : streams_) {
    while_writing(stream.first, [&] {
      const int descriptor = descriptor_of(target_of(stream.first));
      descriptor >= 0 ? write_to(descriptor, stream.second)
                      : append_to_file(stream.first, stream.second);
    });
  }
  if (drafts_) drafts_->commit();
}

}  // namespace common
