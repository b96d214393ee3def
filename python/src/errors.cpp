#include "errors.hpp"

namespace stillwell::detail::python {
namespace {

void raise(const char* type, const std::exception& error) {
  py::set_error(package_function("_errors", type), to_str(error.what()));
}

void raise_again(const py::error_already_set& error) {
  if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
  py::set_error(error.type(), error.value());
}

/// Re-raises the handler's own exception, with a note that identifies the row.
void raise_for_handler(const HandlerError& error) {
  try {
    std::rethrow_exception(error.cause());
  } catch (const RaisedAs<Error>& raised) {
    py::list notes{py::getattr(raised.error.value(), "__notes__", py::list{})};
    notes.append(to_str(error.what()));
    py::setattr(raised.error.value(), "__notes__", notes);
    raise_again(raised.error);
  } catch (...) {
    raise("InputError", error);
  }
}

}  // namespace

std::string summary(const py::error_already_set& error) {
  return package_function("_errors", "summary")(error.value()).cast<std::string>();
}

void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(std::move(thrown));
  } catch (const RaisedAs<Error>& raised) {
    raise_again(raised.error);
  } catch (const RaisedAs<Interrupt>& raised) {
    raise_again(raised.error);
  } catch (const HandlerError& error) {
    raise_for_handler(error);
  } catch (const UsageError& error) {
    raise("UsageError", error);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const StoreError& error) {
    raise("StoreError", error);
  } catch (const IoError& error) {
    // With an errno, OSError becomes the matching subclass, such as FileNotFoundError.
    py::set_error(PyExc_OSError, py::make_tuple(error.code(), to_str(error.what())));
  }
}

}  // namespace stillwell::detail::python
