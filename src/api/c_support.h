// What the sources of the C interface share.
#pragma once

#include <cstring>
#include <new>

#include "graph/fail.h"
#include "runnel/model.h"
#include "runnel/runnel.h"

namespace runnel::c {

// A failed step points `last_error` at a literal, so that it too allocates nothing.
inline thread_local const char* last_error = "";
inline thread_local std::string last_message;

inline runnel_status report(runnel_status status, const char* literal) noexcept {
  last_error = literal;
  return status;
}

template <class Body>
runnel_status guarded(Body body) noexcept {
  try {
    try {
      body();
      return RUNNEL_OK;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      last_message = error.what();
      if (dynamic_cast<const Stopped*>(&error) != nullptr)
        return report(RUNNEL_STOPPED, last_message.c_str());
      const bool is_unsupported = dynamic_cast<const UnsupportedError*>(&error) != nullptr;
      return report(is_unsupported ? RUNNEL_UNSUPPORTED : RUNNEL_ERROR, last_message.c_str());
    }
  } catch (const std::bad_alloc&) {
    return report(RUNNEL_OUT_OF_MEMORY, "out of memory");
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail("argument \"{}\" is NULL", name);
  return pointer;
}

#define REQUIRED(argument) required(argument, #argument)

template <class T>
std::span<const T> to_span(const T* data, size_t size, const char* name) {
  return {size == 0 ? data : required(data, name), size};
}

inline std::span<const std::byte> to_bytes(const void* data, size_t size, const char* name) {
  return to_span(static_cast<const std::byte*>(data), size, name);
}

inline DataType to_type(int type) {
  constexpr int onnx_string = 8;
  if (type < RUNNEL_FLOAT32 || type > RUNNEL_UINT64 || type == onnx_string) {
    fail("{} is not a runnel_type", type);
  }
  return static_cast<DataType>(type);
}

inline TensorView to_view(const runnel_tensor& tensor) {
  const DataType type = to_type(tensor.type);
  const auto shape = to_span(tensor.shape, tensor.rank, "shape");
  if (element_count(shape) > 0) required(tensor.data, "data");
  return {type, shape, tensor.data};
}

inline runnel_type to_c(DataType type) { return static_cast<runnel_type>(type); }

inline runnel_tensor_info to_c(const TensorInfo& info) {
  return {info.name.c_str(), to_c(info.type), info.shape.data(), info.shape.size(), info.has_rank};
}

inline runnel_tensor to_c(TensorView view) {
  return {to_c(view.type), view.shape.data(), view.shape.size(), view.data};
}

inline runnel_pair to_c(const std::pair<const std::string, std::string>& pair) {
  return {pair.first.c_str(), pair.second.c_str()};
}

inline runnel_layer to_c(const Layer& layer) {
  return {layer.name.c_str(), layer.op.c_str(),   layer.kernel.c_str(), to_c(layer.type),
          layer.shape.data(), layer.shape.size(), layer.macs,           layer.weight_bytes,
          layer.output_bytes, layer.live_bytes};
}

/// The result points into `items`.
template <class Items>
auto list_for_c(const Items& items) {
  std::vector<decltype(to_c(*items.begin()))> list;
  list.reserve(items.size());
  for (const auto& item : items) list.push_back(to_c(item));
  return list;
}

template <class T>
void give(const std::vector<T>& list, const T** items, size_t* count) {
  required(items, "list");
  *REQUIRED(count) = list.size();
  *items = list.data();
}

template <class Pointer, class Bytes>
void give_buffer(Bytes bytes, Pointer* data, size_t* size) {
  *REQUIRED(data) = bytes.data();
  if (size != nullptr) *size = bytes.size();
}

/// With a null `buffer`, gives only the size.
inline void copy_out(std::span<const std::byte> bytes, const char* what, void* buffer,
                     size_t capacity, size_t* size) {
  REQUIRED(size);
  if (buffer != nullptr) {
    if (capacity < bytes.size())
      fail("the {} needs {} bytes, not {}", what, bytes.size(), capacity);
    std::memcpy(buffer, bytes.data(), bytes.size());
  }
  *size = bytes.size();
}

}  // namespace runnel::c

struct runnel_options {
  runnel::Options options;
};

struct runnel_model {
  runnel::Model model;
  std::map<std::string, std::string> state_pairs = model.likely_state();
  std::vector<runnel_tensor_info> inputs = runnel::c::list_for_c(model.inputs());
  std::vector<runnel_tensor_info> outputs = runnel::c::list_for_c(model.outputs());
  std::vector<runnel_pair> metadata = runnel::c::list_for_c(model.metadata());
  std::vector<runnel_pair> likely_state = runnel::c::list_for_c(state_pairs);
};
