// qk-llama: runs a Llama-architecture GGUF file on token ids.
#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "common/npy.hpp"
#include "common/output_files.hpp"
#include "decoder.hpp"
#include "qk/thread_pool.hpp"

namespace llama {
namespace {

constexpr const char* usage = R"(usage: qk-llama MODEL.gguf --ids 1,2,3 [OPTIONS]

  --ids LIST         the prompt's tokens
  --generate N       then print N more, each the likeliest; the default is 0
  --stop ID          stop after generating this token
  --logits FILE.npy  write the prompt's logits, as float32 [tokens, vocabulary]
  --batch N          prompt tokens in one pass; the default is 144
  --threads N        from 1, the default, to 1024
  --isa NAME         use no instruction set above NAME, such as portable or avx2
  --cache FILE       use the packed weights in FILE, or else pack and write them there
)";

struct Options {
  std::string model, logits, cache;
  std::vector<std::size_t> ids;
  std::size_t generate = 0, stop = SIZE_MAX, batch = 144, threads = 1;
  std::optional<qk::Isa> isa;
};

std::size_t parse_number(const std::string& flag, const std::string& text, std::size_t least,
                         std::size_t most = INT32_MAX) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  require(error == std::errc{} && *end == '\0' && number >= least && number <= most, flag, ": '",
          text, "' is not a number from ", least, " to ", most);
  return number;
}

void set_option(Options& options, const std::string& flag, const std::string& value) {
  if (flag == "--ids") {
    std::istringstream list(value + ",");
    for (std::string id; std::getline(list >> std::ws, id, ',');)
      options.ids.push_back(parse_number(flag, id, 0));
  } else if (flag == "--generate" || flag == "--stop") {
    (flag == "--stop" ? options.stop : options.generate) = parse_number(flag, value, 0);
  } else if (flag == "--batch") {
    options.batch = parse_number(flag, value, 1);
  } else if (flag == "--threads") {
    options.threads = parse_number(flag, value, 1, 1024);
  } else if (flag == "--isa") {
    options.isa = within("--isa " + value, [&] { return checked(qk::parse_isa(value.c_str())); });
  } else {
    require(flag == "--logits" || flag == "--cache", "unknown option ", flag);
    require(!value.empty(), flag, " needs a file");
    (flag == "--cache" ? options.cache : options.logits) = value;
  }
}

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word.rfind('-', 0) != 0) {
      require(options.model.empty(), "two models are given: ", options.model, " and ", word);
      options.model = word;
    } else if (const std::size_t equals = word.find('='); equals != std::string::npos) {
      set_option(options, word.substr(0, equals), word.substr(equals + 1));
    } else {
      set_option(options, word, ++i < words.size() ? words[i] : "");
    }
  }
  require(!options.model.empty() && !options.ids.empty(), "a model and --ids are needed");
  return options;
}

Model load(const std::string& path, common::WeightCache* cache) {
  require(!std::filesystem::is_directory(path), "it is a folder");
  std::ifstream stream(path, std::ios::binary);
  require(stream.is_open(), std::strerror(errno));
  Gguf file(stream);
  return Model(file, cache);
}

class Stopwatch {
 public:
  void report(const char* phase, std::size_t tokens) const {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start_;
    std::cerr << phase << ": " << tokens << " tokens, "
              << static_cast<double>(tokens) / time.count() << " a second\n";
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// `logits` are those of the prompt's last token.
void generate(const Options& options, Decoder& decoder, std::vector<float> logits) {
  const Stopwatch watch;
  std::size_t passes = 0;
  for (;; ++passes) {
    const auto best = std::max_element(logits.begin(), logits.end());
    require(std::isfinite(*best), "the logits overflow float32");
    const auto id = static_cast<std::size_t>(best - logits.begin());
    const bool last = passes + 1 == options.generate || id == options.stop;
    require((std::cout << id << (last ? '\n' : ' ') << std::flush).good(),
            "cannot write to standard output");
    if (last) break;
    decoder.run(&id, 1, 1, logits.data());
  }
  if (passes != 0) watch.report("generation", passes);
}

void run(const Options& options) {
  if (options.isa) check(qk::set_max_isa(*options.isa));
  std::map<std::string, std::int64_t> inputs;
  common::OutputFiles files(inputs);
  std::optional<common::WeightCache> cache;
  if (!options.cache.empty()) cache.emplace(options.cache, files).identify_model(options.model);
  const Model model =
      within(options.model, [&] { return load(options.model, cache ? &*cache : nullptr); });
  inputs.emplace(options.model, std::filesystem::file_size(options.model));
  const bool keeps_all = !options.logits.empty();
  if (keeps_all) files.reserve(options.logits);
  const std::size_t vocabulary = model.embedding.outputs;
  const std::size_t tokens = options.ids.size();
  for (const std::size_t id : options.ids)
    require(id < vocabulary, "--ids: token ", id, " is outside the vocabulary of ", vocabulary);
  const std::size_t capacity = tokens + std::max<std::size_t>(options.generate, 1) - 1;
  require(capacity <= model.context_length, tokens, " tokens and ", options.generate,
          " more do not fit the model's context of ", model.context_length);
  if (const std::string note = cache ? cache->conclude() : ""; !note.empty())
    std::cerr << "note: " << note << '\n';

  qk::ThreadPool pool(options.threads);
  const std::size_t batch = std::min(options.batch, tokens);
  Decoder decoder(model, capacity, batch, pool.parallel_for());
  std::vector<float> logits((keeps_all ? tokens : 1) * vocabulary);
  const Stopwatch watch;
  for (std::size_t first = 0; first < tokens; first += batch) {
    const std::size_t count = std::min(batch, tokens - first);
    const std::size_t wanted = keeps_all ? count : first + count == tokens ? 1 : 0;
    decoder.run(&options.ids[first], count, wanted, &logits[keeps_all ? first * vocabulary : 0]);
  }
  watch.report("prompt", tokens);
  if (options.generate != 0)
    generate(options, decoder,
             {logits.end() - static_cast<std::ptrdiff_t>(vocabulary), logits.end()});
  if (cache) cache->stage();
  if (!keeps_all) return files.commit();
  std::string bytes = common::npy_header(
      "<f4", {static_cast<std::int64_t>(tokens), static_cast<std::int64_t>(vocabulary)});
  files.stage(options.logits,
              bytes.append(reinterpret_cast<const char*>(logits.data()), 4 * logits.size()));
  files.commit();
}

}  // namespace
}  // namespace llama

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (const std::string& word : words) {
    if (word == "--help" || word == "-h") return std::cout << llama::usage << std::flush ? 0 : 1;
  }
  int status = 2;
  try {
    const llama::Options options = llama::parse_options(words);
    status = 1;
    llama::run(options);
    return 0;
  } catch (const std::bad_alloc&) {
    std::cerr << "qk-llama: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "qk-llama: " << error.what() << '\n' << (status == 2 ? llama::usage : "");
  }
  return status;
}
