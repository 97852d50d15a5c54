#include "functions.h"

#include <cstring>
#include <memory>
#include <utility>

#include "arrays.h"
#include "graph/fail.h"
#include "options.h"
#include "text.h"

#include <nanobind/stl/vector.h>

namespace runnel::python {
namespace {

/// Owned. A plain pointer, since a thread ends without the GIL.
thread_local nb::python_error* pending = nullptr;

template <class Work>
auto inside_step(Work work) {
  return with_gil([&] {
    // Only a failure replaces what waits, since the other streams of a group go on to step.
    try {
      return unless_exiting(work);
    } catch (nb::python_error& error) {
      delete std::exchange(pending, std::make_unique<nb::python_error>(std::move(error)).release());
      fail("it raised {}", nb::repr(pending->value()).c_str());
    } catch (...) {
      delete std::exchange(pending, nullptr);
      throw;
    }
  });
}

nb::dict to_keywords(std::span<const FunctionAttribute> attributes) {
  nb::dict keywords;
  for (const auto& [name, value, is_text] : attributes) {
    const nb::object array = copy_to_array(value.view());
    keywords[to_text(name)] =
        is_text ? to_text({reinterpret_cast<const char*>(value.bytes().data()), value.size()})
        : value.shape().empty() ? array.attr("item")()
                                : array;
  }
  return keywords;
}

nb::list one_for_each_output(nb::handle results, size_t count) {
  const bool is_list = nb::isinstance<nb::tuple>(results) || nb::isinstance<nb::list>(results);
  if (!is_list || nb::len(results) != count)
    fail("it must return a list or tuple with an item for each of {} outputs", count);
  return nb::list(results);
}

void store(nb::handle result, const OutputView& output) {
  if (result.is_none()) fail("it returned None, not an array");
  const BorrowedArray array = borrow_array(result, output.type);
  if (array.view.type != output.type || !std::ranges::equal(array.view.shape, output.shape)) {
    fail("it returned {} {}, but its output is declared as {} {}", name_of(array.view.type),
         to_string(array.view.shape), name_of(output.type), to_string(output.shape));
  }
  std::copy_n(static_cast<const std::byte*>(array.view.data),
              element_count(output.shape) * size_of(output.type),
              static_cast<std::byte*>(output.data));
}

struct Run {
  void operator()(const FunctionCall& call) const {
    inside_step([&] {
      // Copies, so that the function may keep or change them.
      nb::list arrays;
      for (const TensorView& input : call.inputs) arrays.append(copy_to_array(input));
      const nb::object results = function.get()(*arrays, **to_keywords(call.attributes));
      if (call.outputs.size() == 1 && !nb::isinstance<nb::tuple>(results))
        return store(results, call.outputs[0]);
      const nb::list each = one_for_each_output(results, call.outputs.size());
      for (size_t i = 0; i < call.outputs.size(); ++i) store(each[i], call.outputs[i]);
    });
  }
  Held function;
};

struct Outputs {
  void operator()(std::span<const TensorInfo> inputs, std::span<const FunctionAttribute> attributes,
                  std::span<TensorInfo> outputs) const {
    with_gil([&] {
      nb::list infos;
      for (const TensorInfo& input : inputs) infos.append(nb::cast(input, nb::rv_policy::copy));
      const nb::list forms =
          one_for_each_output(function.get()(*infos, **to_keywords(attributes)), outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) {
        const auto form = expect<nb::tuple>(forms[i], "(shape, dtype) for each output");
        if (form.size() != 2)
          fail("expected (shape, dtype) for each output, not {}", nb::repr(form).c_str());
        outputs[i] = {"", to_data_type(form[1]), expect<Shape>(form[0], "a shape")};
      }
    });
  }
  Held function;
};

struct Callback {
  bool operator()(const std::string& name, TensorView output) const {
    return inside_step([&] {
      const nb::object answer = function.get()(to_text(name), copy_to_array(output));
      const int goes_on = answer.is_none() ? 1 : PyObject_IsTrue(answer.ptr());
      if (goes_on < 0) nb::raise_python_error();
      return goes_on == 1;
    });
  }
  Held function;
};

template <class Wrapper, class Function>
Function wrapped(nb::handle callable) {
  if (callable.is_none()) return {};
  if (PyCallable_Check(callable.ptr()) == 0)
    fail("expected a function, not {}", class_name(callable));
  return Wrapper{Held(callable)};
}

template <class Wrapper, class Function>
nb::object unwrapped(const Function& function) {
  return function ? nb::borrow(function.template target<Wrapper>()->function.get()) : nb::none();
}

template <class Wrapper, class Function>
void keep(Keeper& keeper, const Function& function) {
  if (function) keeper.keep(function.template target<Wrapper>()->function);
}

nb::object function_class() { return nb::module_::import_("runnel.functions").attr("Function"); }

}  // namespace

UserFunction to_function(nb::handle value) {
  if (!nb::isinstance(value, function_class())) return {wrapped<Run, UserFunction::Run>(value)};
  return {wrapped<Run, UserFunction::Run>(value.attr("run")),
          wrapped<Outputs, decltype(UserFunction::outputs)>(value.attr("outputs")),
          expect<bool>(value.attr("per_frame"), "True or False")};
}

AfterLayer to_after_layer(nb::handle callback) { return wrapped<Callback, AfterLayer>(callback); }

nb::object to_python(const UserFunction& function) {
  return function_class()(unwrapped<Run>(function.run), unwrapped<Outputs>(function.outputs),
                          function.per_frame);
}

nb::object to_python(const AfterLayer& callback) { return unwrapped<Callback>(callback); }

Keeper keeper_of(const UserFunction& function) {
  Keeper keeper;
  keep<Run>(keeper, function.run);
  keep<Outputs>(keeper, function.outputs);
  return keeper;
}

Keeper keeper_of(const Options& options) {
  Keeper keeper;
  for (const auto& [name, function] : options.functions) keeper.keep(keeper_of(function));
  keep<Callback>(keeper, options.after_layer);
  return keeper;
}

bool restore_exception_behind(const std::exception& failure) {
  const std::unique_ptr<nb::python_error> raised(std::exchange(pending, nullptr));
  if (!raised || std::strstr(failure.what(), describe(Status::function_failed)) == nullptr)
    return false;
  raised->restore();
  return true;
}

}  // namespace runnel::python
