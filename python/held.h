// References to Python's objects from inside the library, in a form that the collector can follow.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "gil.h"

namespace runnel::python {

/// An object that the library may copy and drop without the GIL. The copies share one reference.
class Held {
 public:
  explicit Held(nanobind::handle object) : shared_(std::make_shared<Shared>(object.inc_ref())) {}
  nanobind::handle get() const { return shared_->object; }

 private:
  friend class Kept;
  struct Shared {
    explicit Shared(nanobind::handle owned) : object(owned) {}
    Shared(const Shared&) = delete;
    ~Shared() {
      if (nanobind::is_alive()) with_gil([this] { object.dec_ref(); });
    }
    nanobind::handle object;
    int keepers = 0;
  };
  std::shared_ptr<Shared> shared_;
};

/// The collector frees a cycle only if it is shown every reference once, and a shared one belongs
/// to no single object. So each wrapper of something that holds an object keeps a reference of its
/// own, and the shared one is given up while any does. Needs the GIL.
class Kept {
 public:
  explicit Kept(Held held) : held_(std::move(held)) {
    if (held_.shared_->keepers++ > 0) get().inc_ref();
  }
  Kept(const Kept& other) : Kept(other.held_) {}
  Kept& operator=(const Kept&) = delete;
  ~Kept() {
    if (--held_.shared_->keepers > 0) get().dec_ref();
  }
  nanobind::handle get() const { return held_.get(); }

 private:
  Held held_;
};

class Keeper {
 public:
  void keep(const Held& held) { kept_.emplace_back(held); }
  void keep(const Keeper& other) { std::ranges::copy(other.kept_, std::back_inserter(kept_)); }
  int traverse(visitproc visit, void* arg) const {
    for (const Kept& each : kept_) Py_VISIT(each.get().ptr());
    return 0;
  }

 private:
  std::vector<Kept> kept_;
};

/// For a class that has a `keeper`.
template <class Wrapper>
nanobind::type_slots collectable() {
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nanobind::inst_ready(self)) return 0;
    return nanobind::inst_ptr<Wrapper>(self)->keeper.traverse(visit, arg);
  };
  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {}};
  return {slots};
}

}  // namespace runnel::python
