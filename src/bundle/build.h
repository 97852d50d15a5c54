// Compiles and links a bundle, to measure it or to run it on a board.
#pragma once

#include <string>

#include "bundle/platform.h"

namespace runnel::bundle {

/// The one that CXX names, or c++.
Tool system_compiler();

/// What compiles the platform's bundles. `choice` is "gcc", "clang" or empty.
Tool compiler_for(const Platform& platform, const std::string& choice);

/// A bundle's object file, in a folder of its own.
class Build {
 public:
  Build(const Platform& platform, const Tool& compiler, std::string name, const Files& files);

  const TemporaryFolder& folder() const { return folder_; }
  /// On a microcontroller, with the library routines that a step and a reset call.
  size_t code_bytes() const;
  /// Makes a program for the board from the bundle and these C files and flags. Returns its name.
  std::string link(const Arguments& arguments) const;

 private:
  const Platform& platform_;
  std::string name_;
  TemporaryFolder folder_;
};

}  // namespace runnel::bundle
