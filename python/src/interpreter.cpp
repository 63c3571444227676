#include "interpreter.hpp"

#include <chrono>
#include <cstdlib>
#include <hearth/core/environment.hpp>
#include <hearth/core/linalg.hpp>
#include <hearth/ml/estimator.hpp>
#include <mutex>
#include <thread>

#include "base/interrupts.hpp"
#include "casters.hpp"
#include "comm/notices.hpp"
#include "comm/progress.hpp"

namespace hearth::python {
namespace {

using namespace std::chrono_literals;

struct Release {
  void (*release)(void*);
  void* held;
};

struct PutOffReleases {
  std::mutex mutex;
  std::vector<Release> list;
  std::atomic<bool> any = false;
  /// Once the interpreter is ending, objects are left to the end of the process.
  std::atomic<bool> closed = false;
};

/// Never destroyed, since tensors may outlive the interpreter.
PutOffReleases& put_off() {
  static auto* instance = new PutOffReleases;
  return *instance;
}

int release_put_off(void* /*unused*/ = nullptr) {
  std::unique_lock lock(put_off().mutex);
  const std::vector<Release> due = std::exchange(put_off().list, {});
  put_off().any = false;
  lock.unlock();
  for (const Release& entry : due) entry.release(entry.held);
  return 0;
}

thread_local std::exception_ptr raised_warning;
std::thread::id main_thread;

void warn_in_python(const std::string& message) {
  if (!nb::is_alive() || PyGILState_GetThisThreadState() == nullptr) {
    std::fputs(("hearth: warning: " + message + "\n").c_str(), stderr);
    return;
  }
  const nb::gil_scoped_acquire locked;
  try {
    package().attr("warn")(message);
  } catch (const nb::python_error&) {
    // Throwing now would leave the call half done, perhaps on this rank alone.
    raised_warning = std::current_exception();
  }
}

void run_signal_handlers() {
  if (std::this_thread::get_id() != main_thread || std::uncaught_exceptions() > 0) return;
  static auto last = std::chrono::steady_clock::now();
  const auto now = std::chrono::steady_clock::now();
  if (now - last < 50ms) return;
  last = now;
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void translate(const std::exception_ptr& error, void* /*unused*/) {
  const auto raise = [](nb::handle type, const Error& cause) {
    // A message may quote a file name that is not UTF-8.
    PyErr_SetObject(
        type.ptr(),
        nb::steal(PyUnicode_DecodeUTF8(cause.what(), std::strlen(cause.what()), "backslashreplace"))
            .ptr());
  };
  try {
    std::rethrow_exception(error);
  } catch (const linalg::LinAlgError& cause) {
    raise(package().attr("LinAlgError"), cause);
  } catch (const ml::NotFittedError& cause) {
    raise(package().attr("NotFittedError"), cause);
  } catch (const DeviceError& cause) {
    raise(package().attr("DeviceError"), cause);
  } catch (const CommError& cause) {
    raise(package().attr("CommError"), cause);
  } catch (const ValueError& cause) {
    raise(PyExc_ValueError, cause);
  } catch (const TypeError& cause) {
    raise(PyExc_TypeError, cause);
  } catch (const IndexError& cause) {
    raise(PyExc_IndexError, cause);
  } catch (const IOError& cause) {
    raise(PyExc_OSError, cause);
  }
}

/// Not a static object: a rank that has failed must exit without waiting for the others.
Environment* environment = nullptr;

void start(nb::handle registry) {
  main_thread = std::this_thread::get_id();
  environment = new Environment;
  // Runs ahead of mpi4py's MPI_Finalize, which must find no other thread inside MPI.
  Py_AtExit(detail::progress::end_thread);
  open_casters(registry);
  set_warning_handler(warn_in_python);
  detail::interrupt_check = run_signal_handlers;
}

/// For Python's `atexit`, which is not told the exit status. A handler that is added this late runs
/// before any static object is destroyed.
void finish() {
  detail::interrupt_check = nullptr;
  set_warning_handler(nullptr);
  const std::lock_guard lock(put_off().mutex);
  put_off().closed = true;
  on_exit(
      [](int status, void* /*unused*/) {
        // After a failure, exiting inside the Environment is what ends the other ranks.
        if (status == 0) delete std::exchange(environment, nullptr);
      },
      nullptr);
}

/// Python's own shutdown can hang, as on a thread that never ends.
void end_job_soon() {
  std::thread([] {
    std::this_thread::sleep_for(5s);
    detail::abort_job();
  }).detach();
}

std::vector<std::pair<const char*, void (*)(nb::module_)>>& all_bindings() {
  static std::vector<std::pair<const char*, void (*)(nb::module_)>> list;
  return list;
}

}  // namespace

Unlocked::~Unlocked() noexcept(false) {
  PyEval_RestoreThread(state_);
  if (put_off().any) release_put_off();
  if (const auto warning = std::exchange(raised_warning, nullptr)) {
    if (std::uncaught_exceptions() == 0) std::rethrow_exception(warning);
  }
}

void release_with_gil(void (*release)(void*), void* held) {
  if (put_off().closed) return;
  if (PyGILState_Check() != 0) return release(held);
  const std::lock_guard lock(put_off().mutex);
  if (put_off().closed) return;
  put_off().list.push_back({release, held});
  if (!put_off().any.exchange(true)) Py_AddPendingCall(release_put_off, nullptr);
}

Bindings::Bindings(const char* submodule, void (*define)(nb::module_)) {
  all_bindings().emplace_back(submodule, define);
}

}  // namespace hearth::python

NB_MODULE(_core, m) {
  using namespace hearth::python;
  // Arrays in a script's globals outlive the check.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  m.attr("version") = NB_TOSTRING(HEARTH_VERSION);
  m.def("start", start);
  m.def("finish", finish, unlocked);
  m.def("end_job_soon", end_job_soon);
  for (const auto& [name, define] : all_bindings())
    define(*name == '\0' ? m : m.def_submodule(name));
}
