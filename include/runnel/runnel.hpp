#pragma once

#include "runnel/error.h"
#include "runnel/model.h"
#include "runnel/stream.h"
#include "runnel/tensor.h"
