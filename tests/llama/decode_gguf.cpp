// decode_gguf TYPE ROWS COLUMNS: turns a tensor's bytes on standard input into floats.
#include <cstdio>
#include <qk/block_weights.hpp>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  qk::GgufDesc desc{static_cast<qk::GgufType>(std::stoul(argv[1])), std::stoul(argv[2]),
                    std::stoul(argv[3])};
  std::vector<char> bytes(*qk::gguf_size(desc));
  desc.data = bytes.data();
  desc.size = std::fread(bytes.data(), 1, bytes.size(), stdin);
  const qk::Result<qk::BlockWeights> weights = qk::pack_gguf(desc);
  std::vector<float> floats(desc.output_channels * desc.input_channels);
  const qk::Status status =
      weights.ok() ? qk::read_block_rows(*weights, 0,
                                         {floats.data(), desc.output_channels, desc.input_channels})
                   : weights.status();
  std::fputs(status.message(), stderr);
  return status.ok() && std::fwrite(floats.data(), 4, floats.size(), stdout) == floats.size() ? 0
                                                                                              : 1;
}
