#include "common/drafts.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>
#include <thread>

#include "common/error.hpp"

namespace common {
namespace {

namespace fs = std::filesystem;

std::atomic<const Drafts*> current_drafts{nullptr};
std::atomic<bool> drafts_in_use{false};
std::atomic<int> caught_signal{0};

// A handler may run at any moment and on any thread. While one of these lives, it only records its
// signal, which is raised again afterwards. So it never sees half a list, or half a commit.
struct HoldSignals {
  HoldSignals() {
    if (!drafts_in_use.exchange(true)) return;
    // A handler came first and is ending the process, unless that is a container's process 1.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    std::_Exit(128 + caught_signal);
  }
  ~HoldSignals() {
    drafts_in_use = false;
    if (const int number = caught_signal.exchange(0)) std::raise(number);
  }
};

}  // namespace

void append_to_file(const fs::path& path, const std::string& bytes) {
  std::ofstream stream(path, std::ios::binary | std::ios::app);
  stream.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  stream.close();
  if (!stream) fail(std::strerror(errno));
}

Drafts::Drafts() {
  const HoldSignals hold;
  current_drafts = this;
  for (const int number : ending_signals) {
    if (std::signal(number, on_signal) == SIG_IGN) std::signal(number, SIG_IGN);  // As by nohup.
  }
}

Drafts::~Drafts() {
  const HoldSignals hold;
  discard();
  current_drafts = nullptr;
}

void Drafts::on_signal(int number) {
  caught_signal = number;
  if (drafts_in_use.exchange(true)) return;
  if (const Drafts* drafts = current_drafts) drafts->discard();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// Makes only calls that a signal handler may make.
void Drafts::discard() const {
  for (const auto& file : files_) unlink(file.first.c_str());
  for (auto folder = new_folders_.rbegin(); folder != new_folders_.rend(); ++folder)
    rmdir(folder->c_str());
}

void Drafts::make_folder(const fs::path& folder) {
  if (folder.empty() || fs::is_directory(folder)) return;
  make_folder(folder.parent_path());
  const HoldSignals hold;
  if (fs::create_directory(folder)) new_folders_.push_back(folder.string());
}

void Drafts::write(const fs::path& target, const std::string& bytes) {
  if (!files_.empty() && files_.back().second == target) {
    const HoldSignals hold;  // Or a handler could remove the draft, and this would make it again.
    return append_to_file(files_.back().first, bytes);
  }
  make_folder(target.parent_path());
  const fs::path draft = target.parent_path() / join(".qk-run-", std::random_device{}());
  const HoldSignals hold;
  files_.emplace_back(draft.string(), target);
  append_to_file(draft, bytes);
  std::error_code ignored;  // Some file systems have no permissions.
  if (fs::exists(target))
    fs::permissions(draft, fs::status(target).permissions() & fs::perms::all, ignored);
}

void Drafts::commit() {
  const HoldSignals hold;
  for (const auto& [draft, target] : files_) {
    std::error_code error;
    fs::rename(draft, target, error);
    require(!error, target.string(), ": cannot write it: ", error.message());
  }
  files_.clear();
  new_folders_.clear();
}

}  // namespace common
