#include "cli/formats/json.h"

#include "cli/formats/numbers.h"

namespace runnel::cli {
namespace {

/// In ASCII, and with bytes that are not UTF-8 replaced: names come from the model.
std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

class ArrayWriter {
 public:
  ArrayWriter(std::FILE* file, const Recording& recording) : file_(file), recording_(recording) {}

  void write(std::span<const int64_t> shape) {
    if (shape.empty()) {
      write_element();
      return;
    }
    fmt::print(file_, "[");
    for (int64_t index = 0; index < shape.front(); ++index) {
      if (index > 0) fmt::print(file_, ",");
      write(shape.subspan(1));
    }
    fmt::print(file_, "]");
  }

 private:
  static constexpr int64_t block_size = 4096;

  void write_element() {
    if (written_ % block_size == 0) {
      block_ = format_elements(recording_.read(written_, block_size), NumberStyle::json);
    }
    fmt::print(file_, "{}", block_[written_++ % block_size]);
  }

  std::FILE* file_;
  const Recording& recording_;
  std::vector<std::string> block_;
  int64_t written_ = 0;
};

}  // namespace

void print_json(const Json& json) { fmt::print("{}\n", dump(json, 2)); }

void print_json(const Json& object, const Recordings& outputs) {
  fmt::print("{{");
  for (const auto& item : object.items()) {
    fmt::print("{}: {},\n", dump(item.key()), dump(item.value()));
  }
  fmt::print("\"outputs\": ");
  write_json(stdout, outputs);
  fmt::print("}}\n");
}

void write_json(std::FILE* file, const Recordings& recordings) {
  fmt::print(file, "{{");
  const char* separator = "";
  for (const Recording& recording : recordings) {
    fmt::print(file, "{}\n  {}: ", std::exchange(separator, ","), dump(recording.name()));
    ArrayWriter(file, recording).write(recording.shape());
  }
  fmt::print(file, "\n}}\n");
  flush(file);
}

}  // namespace runnel::cli
