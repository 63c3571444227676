#include "capture/recording.hpp"

#include "autograd/recomputation.hpp"
#include "base/check.hpp"
#include "capture/tape.hpp"

namespace hearth {

void outside_capture(const std::function<void()>& work) {
  detail::Tape* tape = detail::Tape::open();
  tape != nullptr ? tape->interrupt(work) : work();
}

namespace detail {

std::atomic<int> memory_watchers = 0;

void note_use(const TensorImpl& x) {
  if (Tape* tape = Tape::open()) tape->note_use(x);
  Recomputation::note_access(x.storage, false);
}

void note_write(const TensorImpl& x) { Recomputation::note_access(x.storage, true); }

bool is_being_recorded() { return Tape::open() != nullptr; }

void refuse_recording(const char* what) {
  if (is_being_recorded()) fail<ValueError>("capture: a captured step cannot {}", what);
}

void repeat_in_replays(std::function<void()> change) {
  if (Tape* tape = Tape::open()) tape->repeat(std::move(change));
}

void run_ahead(const std::function<void()>& work) {
  Tape* tape = Tape::open();
  tape != nullptr ? tape->run_ahead(work) : work();
}

void note_gradient_read(const Tensor& leaf) {
  if (Tape* tape = Tape::open()) tape->note_gradient_read(leaf);
}

void note_gradient_written(const Tensor& leaf) {
  if (Tape* tape = Tape::open()) tape->note_gradient_written(leaf);
}

Tensor drift_of(int stream, const std::function<Index()>& position) {
  Tape* tape = Tape::open();
  return tape != nullptr ? tape->drift_of(stream, position) : Tensor();
}

void outdate_recordings() { Tape::outdate_all(); }

}  // namespace detail
}  // namespace hearth
