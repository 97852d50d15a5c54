#ifndef RUNNEL_KERNELS_PARAMS_TEAM_H
#define RUNNEL_KERNELS_PARAMS_TEAM_H

namespace runnel::kernels {

/// One of the threads that run a kernel together. The engine passes it after the last operand.
struct Teammate {
  int index;
  int count;
  /// Returns once every thread has called it.
  void (*meet)(void* team);
  void* team;
};

}  // namespace runnel::kernels

#endif
