#include "bundle/tools.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "graph/fail.h"

namespace runnel::bundle {
namespace {

constexpr const char* log_name = "tool.log";

/// Returns an errno value.
int start(pid_t& child, Arguments& command, const TemporaryFolder& folder) {
  std::vector<char*> pointers;
  for (std::string& argument : command) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.path().c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log_name, O_WRONLY | O_CREAT | O_TRUNC,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

std::string run(const Tool& tool, std::initializer_list<Arguments> arguments,
                const TemporaryFolder& folder) {
  Arguments command = tool.command;
  const std::string& program = tool.command.front();
  // The tool starts in another folder.
  if (program.contains('/')) command.front() = std::filesystem::absolute(program);
  for (const Arguments& some : arguments) command.append_range(some);

  pid_t child = 0;
  if (const int error = start(child, command, folder)) {
    fail("cannot run {}: {}; on Debian or Ubuntu, install {}", program,
         std::generic_category().message(error), tool.packages);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  std::string printed = folder.read(log_name);
  if (WIFSIGNALED(status)) fail("{} was ended by signal {}", program, WTERMSIG(status));
  if (status != 0) {
    constexpr size_t longest_quote = 2000;
    fail("{} (from {}) failed:\n{}", program, tool.packages, printed.substr(0, longest_quote));
  }
  return printed;
}

}  // namespace runnel::bundle
