// The client of serve.py, which describes the protocol.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iomanip>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "peers/peers.hpp"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it.

namespace bench {
namespace {

class Server {
 public:
  Server(std::string python, std::string name) : name_(std::move(name)) {
    std::signal(SIGPIPE, SIG_IGN);  // If the child dies, say so rather than die too.
    int requests[2];
    int replies[2];
    require(pipe(requests) == 0 && pipe(replies) == 0);
    for (const int end : {requests[0], requests[1], replies[0], replies[1]}) {
      fcntl(end, F_SETFD, FD_CLOEXEC);
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, requests[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, replies[1], STDOUT_FILENO);
    std::string script = QK_BENCH_DIR "/peers/serve.py";
    char* arguments[] = {python.data(), script.data(), name_.data(), nullptr};
    const int error = posix_spawnp(&child_, python.c_str(), &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(requests[0]);
    close(replies[1]);
    if (error != 0) throw std::runtime_error("cannot start " + python);
    requests_ = fdopen(requests[1], "wb");
    replies_ = fdopen(replies[0], "rb");
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    std::fclose(requests_);
    std::fclose(replies_);
    waitpid(child_, nullptr, 0);
  }

  void send(const void* data, std::size_t size) {
    require(std::fwrite(&size, sizeof size, 1, requests_) == 1 &&
            (size == 0 || std::fwrite(data, size, 1, requests_) == 1) &&
            std::fflush(requests_) == 0);
  }
  void send(const std::string& text) { send(text.data(), text.size()); }

  Bytes receive() {
    std::size_t size = 0;
    require(std::fread(&size, sizeof size, 1, replies_) == 1);
    Bytes message(size);
    require(std::fread(message.data(), 1, size, replies_) == size);
    return message;
  }
  std::string receive_text() {
    const Bytes message = receive();
    return {message.data<char>(), message.size()};
  }

 private:
  void require(bool ok) const {
    if (!ok) throw std::runtime_error("lost the process that runs " + name_);
  }

  std::string name_;
  pid_t child_ = 0;
  std::FILE* requests_ = nullptr;
  std::FILE* replies_ = nullptr;
};

std::string describe(const Problem& p) {
  std::ostringstream json;
  json << std::setprecision(9) << R"({"op":")"
       << (p.op == Op::floats || p.is_float_product() ? "floats" : op_name(p.op))
       << R"(","groups":)" << p.groups;
  json << R"(,"step":")" << step_name(p.step) << '"' << std::boolalpha;
  const auto field = [&](const char* key, auto value) { json << ",\"" << key << "\":" << value; };
  field("slope", Problem::slope);
  field("float_output", p.float_output);
  field("transposed", p.transposed);
  field("nchw", p.nchw);
  field("op_word", std::quoted(p.op_word));
  field("format", std::quoted(p.format));
  field("keep_floats", p.keep_floats);
  field("skip", p.skip);
  field("masked", p.masked);
  field("interleaved", p.interleaved);
  field("causal", p.causal);
  field("plain_floats", p.float_output && !p.bytes && !p.cached);
  field("weight_zero_point", p.weight_zero_point);
  field("copies", p.copies);
  const auto list = [&](const char* key, auto first, auto... rest) {
    json << ",\"" << key << "\":[" << first;
    ((json << ',' << rest), ...);
    json << ']';
  };
  const qk::Window& w = p.window;
  list("x_shape", p.batch, p.input.height, p.input.width, p.input_channels);
  list("y_shape", p.batch, p.output().height, p.output().width, p.output_channels);
  list("kernel", w.kernel.height, w.kernel.width);
  list("stride", w.stride.height, w.stride.width);
  list("dilation", w.dilation.height, w.dilation.width);
  list("padding", w.padding.top, w.padding.left);
  list("x_q", p.x_q.scale, p.x_q.zero_point);
  list("operand_q", p.operand_q.scale, p.operand_q.zero_point);
  list("y_q", p.y_q.scale, p.y_q.zero_point);
  list("step_q", p.step_q.scale, p.step_q.zero_point);
  return json.str() + "}";
}

Timer remote_timer(const std::shared_ptr<Server>& server, const std::string& setup) {
  return [server, setup](std::size_t calls) {
    server->send("time\t" + setup + "\t" + std::to_string(calls));
    return std::stod(server->receive_text());
  };
}

std::vector<Contender> prepare(const std::shared_ptr<Server>& server, const Problem& p) {
  server->send("prepare\t" + describe(p));
  for (const Bytes* tensor : {&p.x, &p.operand, &p.weights}) {
    server->send(tensor->data(), tensor->size());
  }
  server->send(p.bias.data(), p.bias.size() * sizeof(std::int32_t));
  server->send(p.channel_scales.data(), p.channel_scales.size() * sizeof(float));

  std::vector<Contender> all;
  std::istringstream setups(server->receive_text());
  for (std::string setup; std::getline(setups, setup, '\t');) {
    Contender& contender = all.emplace_back();
    contender.setup = setup;
    contender.time = remote_timer(server, setup);
    contender.overhead = remote_timer(server, "overhead");
    contender.output = [server, setup] {
      server->send("output\t" + setup);
      return server->receive();
    };
  }
  return all;
}

}  // namespace

Peer python_peer(const std::string& python, const std::string& name) {
  const auto server = std::make_shared<Server>(python, name);
  Peer peer{name, server->receive_text(), nullptr};
  peer.configurations = [server](const Problem& p) { return prepare(server, p); };
  return peer;
}

}  // namespace bench
