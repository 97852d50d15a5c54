#include "runnel/model.h"

const char* runnel::version() noexcept { return RUNNEL_VERSION; }
