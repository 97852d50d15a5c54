#pragma once

#include "runnel/builder.h"
#include "runnel/bundle.h"
#include "runnel/error.h"
#include "runnel/evaluate.h"
#include "runnel/model.h"
#include "runnel/quantize.h"
#include "runnel/stream.h"
#include "runnel/tensor.h"
