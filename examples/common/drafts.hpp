// Files that appear all together or not at all, also if a signal ends the program.
#pragma once

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

// All that drafts need beyond standard C++: access, rmdir, unlink, write, and these signals.
#ifdef _WIN32
#include <direct.h>
#include <io.h>
inline constexpr int ending_signals[] = {SIGINT, SIGTERM};
#else
#include <unistd.h>
inline constexpr int ending_signals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGPIPE,
                                         SIGQUIT, SIGALRM, SIGXCPU, SIGXFSZ};
#endif

namespace common {

// Only one may exist at a time. Its signal handlers stay, and then end the program as usual.
class Drafts {
 public:
  Drafts();
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  ~Drafts();  // Removes all that was not committed, new folders too.

  void make_folder(const std::filesystem::path& folder);
  // Writes a hidden file beside `target`. `commit` gives it that name. If the last call had the
  // same target, the bytes follow that one's.
  void write(const std::filesystem::path& target, const std::string& bytes);
  void commit();

 private:
  static void on_signal(int number);
  void discard() const;

  std::vector<std::pair<std::string, std::filesystem::path>> files_;  // Draft and target.
  std::vector<std::string> new_folders_;
};

// Throws the system's reason if that fails.
void append_to_file(const std::filesystem::path& path, const std::string& bytes);

}  // namespace common
