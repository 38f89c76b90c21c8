// The file of --cache: stored weights one after another, each under a key that stands for all that
// it was packed from.
//
//   | CacheHeader | a key for each entry | zeros, to a multiple of 64 | stored weights | ... |
//
// It is mapped and never changed. A run that lacks anything in it replaces it whole.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/error.hpp"
#include "common/mapped_file.hpp"
#include "common/output_files.hpp"
#include "qk/stored.hpp"

namespace common {

// Little-endian. Every version has 64 bytes, with the first three fields and the last.
struct CacheHeader {
  char magic[8];
  std::uint32_t version;
  std::uint32_t stored_version;  // No entry has a later one.
  std::uint64_t size;            // Of the file.
  std::uint64_t count;           // Of entries.
  std::uint64_t model_stamp;     // While a file has this FileStamp, it has the digest. Or 0.
  std::uint64_t model_digest;
  std::uint64_t keys_checksum;
  std::uint64_t checksum;  // Of the fields above.
};

// It must outlive the weights that it gives.
class WeightCache {
 public:
  // The file need not exist. One that is no cache, or is of a later release, is refused. No other
  // result of `files` may then go to this path.
  WeightCache(std::string path, OutputFiles& files);

  // For a program whose weights all come from one file, so that keys need only name them. Call it
  // before the file is opened.
  void identify_model(const std::string& model);
  [[nodiscard]] std::uint64_t key_in_model(const std::string& name) const {
    return qk::stored_checksum(name.data(), name.size(), model_digest_);
  }

  // The weights of this key, or else those that `pack` returns. It is a template so that a program
  // compiles the opening of its own kind of weights only.
  template <class Pack, class Weights = std::invoke_result_t<Pack>>
  std::shared_ptr<const Weights> get(std::uint64_t key, const Pack& pack) {
    std::shared_ptr<const Weights> weights = open<Weights>(key);
    if (!weights) weights = std::make_shared<const Weights>(pack());
    if (used_keys_.insert(key).second) {
      used_.push_back({key, checked(qk::stored_size(*weights)),
                       [=](qk::Memory memory) { check(qk::store_weights(*weights, memory)); }});
    }
    return weights;
  }

  // After the last `get`. Refuses a file that must be written and cannot be. Returns a note for the
  // user, or nothing.
  std::string conclude();
  // Hands the new file, if one is due, to `files`.
  void stage();

 private:
  struct Used {
    std::uint64_t key;
    std::size_t size;
    std::function<void(qk::Memory)> store;
  };

  // Null if they are missing or damaged.
  template <class Weights>
  std::shared_ptr<const Weights> open(std::uint64_t key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    const std::string_view bytes = found->second;
    const qk::OpenOptions options{/*verify_checksum=*/true};
    qk::Result<Weights> opened = Weights();
    if constexpr (std::is_same_v<Weights, qk::BlockWeights>) {
      opened = qk::open_block_weights(bytes.data(), bytes.size(), options);
    } else {
      opened = qk::open_weights(bytes.data(), bytes.size(), options);
      file_.rest(bytes.data(), bytes.size());  // The checksum has read more than a run will.
    }
    if (opened.status().code() == qk::StatusCode::out_of_memory) check(opened.status());
    if (!opened.ok()) flaw_ = "is damaged";
    if (opened.ok() && !opened->in_place()) converted_ = true;
    return opened.ok() ? std::make_shared<const Weights>(*std::move(opened)) : nullptr;
  }

  std::string read_entries();

  std::string path_;
  OutputFiles& files_;
  MappedFile file_;
  CacheHeader header_{};  // Zeros unless the file has a sound one.
  std::map<std::uint64_t, std::string_view> entries_;
  std::string flaw_;  // Why a file that exists must be rebuilt.
  bool must_write_ = true;
  bool converted_ = false;

  std::string model_;
  FileStamp model_stamp_;
  std::uint64_t model_digest_ = 0;

  std::set<std::uint64_t> used_keys_;
  std::vector<Used> used_;  // In the order of their use, which is also the best for reading them.
};

// As `get`, for a cache that may be null. `key` is called only if there is one.
template <class Key, class Pack, class Weights = std::invoke_result_t<Pack>>
std::shared_ptr<const Weights> cached(WeightCache* cache, const Key& key, const Pack& pack) {
  return cache != nullptr ? cache->get(key(), pack) : std::make_shared<const Weights>(pack());
}

}  // namespace common
