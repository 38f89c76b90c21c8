#include "common/weight_cache.hpp"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <fstream>

namespace common {
namespace {

constexpr std::string_view cache_magic = "\x89QKCACHE";
constexpr std::uint32_t cache_version = 1;
static_assert(sizeof(CacheHeader) == qk::stored_alignment);

std::uint64_t checksum_of(const CacheHeader& header) {
  return qk::stored_checksum(&header, offsetof(CacheHeader, checksum));
}

std::size_t bytes_of_keys(std::size_t count) {
  return (8 * count + qk::stored_alignment - 1) / qk::stored_alignment * qk::stored_alignment;
}

// Piece by piece, so that the file never counts as the process's memory.
std::uint64_t digest_of_file(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  std::vector<char> piece(1U << 17U);
  std::uint64_t digest = 0;
  while (stream.read(piece.data(), static_cast<std::streamsize>(piece.size())).gcount() != 0)
    digest = qk::stored_checksum(piece.data(), static_cast<std::size_t>(stream.gcount()), digest);
  if (!stream.eof()) fail(std::strerror(errno));
  return digest;
}

}  // namespace

WeightCache::WeightCache(std::string path, OutputFiles& files)
    : path_(std::move(path)), files_(files) {
  within("--cache " + path_, [&] {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path_, error);
    if (status.type() == std::filesystem::file_type::not_found) return;
    require(!error, "cannot read it: ", error.message());
    require(std::filesystem::is_regular_file(status), "it is no cache, but a ",
            std::filesystem::is_directory(status) ? "folder" : "device or a pipe");
    file_ = MappedFile(path_);
    flaw_ = read_entries();
    must_write_ = !flaw_.empty();
    if (must_write_) entries_.clear();
  });
  files_.protect(path_);
}

// Returns what is wrong with the file, if it is a cache at all.
std::string WeightCache::read_entries() {
  const std::string_view bytes(file_.data(), file_.size());
  require(bytes.substr(0, cache_magic.size()) == cache_magic.substr(0, bytes.size()),
          "it is no cache of qk, and stays as it is");
  CacheHeader header{};
  if (bytes.size() < sizeof header) return join("is cut short, at ", bytes.size(), " bytes");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.checksum != checksum_of(header)) return "is damaged";
  // Rebuilding would take it away from the release that wrote it, at every run.
  require(header.version <= cache_version && header.stored_version <= qk::stored_version,
          "a later release wrote it, in format ", header.version, ".", header.stored_version,
          ", and this one reads ", cache_version, ".", qk::stored_version,
          "; remove it or name another file");
  if (bytes.size() < header.size)
    return join("is cut short, at ", bytes.size(), " of ", header.size, " bytes");

  std::string_view rest = bytes.substr(sizeof header);
  if (header.count > rest.size() / qk::stored_alignment) return "is damaged";
  const std::string_view keys = rest.substr(0, bytes_of_keys(header.count));
  if (qk::stored_checksum(keys.data(), keys.size()) != header.keys_checksum) return "is damaged";
  rest.remove_prefix(keys.size());
  for (std::size_t i = 0; i < header.count; ++i) {
    const qk::Result<qk::StoredInfo> info = qk::stored_info(rest.data(), rest.size());
    if (!info.ok()) return "is damaged";
    std::uint64_t key = 0;
    std::memcpy(&key, &keys[8 * i], sizeof key);
    entries_.emplace(key, rest.substr(0, info->size));
    rest.remove_prefix(info->size);
  }
  header_ = header;
  return rest.empty() ? "" : "is damaged";
}

void WeightCache::identify_model(const std::string& model) {
  model_ = model;
  model_stamp_ = stamp_of(model);
  // Reading a pipe would use it up. The program's own reader refuses that, and all else but files.
  if (std::error_code ignored; !std::filesystem::is_regular_file(model, ignored)) return;
  const bool known = header_.model_stamp != 0 && header_.model_stamp == model_stamp_.hash;
  model_digest_ =
      known ? header_.model_digest : within(model, [&] { return digest_of_file(model); });
}

std::string WeightCache::conclude() {
  require(model_.empty() || stamp_of(model_).hash == model_stamp_.hash, model_,
          ": it changed while it was read");
  const auto is_there = [&](const Used& used) { return entries_.count(used.key) != 0; };
  const bool is_of_these =
      used_.size() == entries_.size() && std::all_of(used_.begin(), used_.end(), is_there);
  if (!must_write_ && flaw_.empty() && !is_of_these) flaw_ = "is of other weights or options";
  must_write_ = must_write_ || !flaw_.empty();
  const std::string subject = "the cache " + path_ + " ";
  if (must_write_) {
    within(flaw_.empty() ? "--cache" : subject + flaw_, [&] { files_.check_writable(path_); });
    return flaw_.empty() ? "" : subject + flaw_ + ", so it is rebuilt";
  }
  return converted_ ? subject +
                          "was packed for another CPU or release, so its weights were "
                          "converted; remove it to have it rebuilt for this one"
                    : "";
}

// One entry at a time, so that the weights are never in memory twice.
void WeightCache::stage() {
  if (!must_write_) return;
  std::string keys(bytes_of_keys(used_.size()), '\0');
  CacheHeader header{};
  cache_magic.copy(header.magic, sizeof header.magic);
  header.version = cache_version;
  header.stored_version = qk::stored_version;
  header.size = sizeof header + keys.size();
  for (const Used& used : used_) {
    std::memcpy(&keys[8 * header.count++], &used.key, sizeof used.key);
    header.size += used.size;
  }
  header.model_stamp = model_stamp_.is_settled ? model_stamp_.hash : 0;
  header.model_digest = model_digest_;
  header.keys_checksum = qk::stored_checksum(keys.data(), keys.size());
  header.checksum = checksum_of(header);
  files_.stage(path_, std::string(reinterpret_cast<const char*>(&header), sizeof header) + keys);
  std::string bytes;
  for (const Used& used : used_) {
    bytes.resize(used.size);
    used.store({bytes.data(), bytes.size()});
    files_.stage(path_, bytes);
  }
}

}  // namespace common
