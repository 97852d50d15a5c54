#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "runnel/model.h"

namespace runnel::cli {

/// The command line itself is wrong, whatever its files hold: exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What every command takes, as typed.
struct ModelArguments {
  std::filesystem::path model;
  std::vector<std::string> shapes;
  std::vector<std::string> constants;
  std::vector<std::string> state;
  std::vector<std::string> stream_axes;
  std::vector<std::string> functions;
  int64_t chunk = 1;
  int threads = 1;
  std::string weights = "f32";
  bool no_optimise = false;
  bool jit = false;
  bool json = false;
};

Options to_options(const ModelArguments& arguments);

}  // namespace runnel::cli
