#include "comm/buffers.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>

namespace hearth::detail {
namespace {

/// One for each direction, so that a result never queues behind data that is still being computed.
struct SideStreams {
  std::unique_ptr<Stream> download;
  std::unique_ptr<Stream> upload;
};

/// Never destroyed, like the back ends.
SideStreams& side_streams(Backend& backend) {
  static std::mutex mutex;
  static auto* streams = new std::map<Backend*, SideStreams>;
  const std::lock_guard lock(mutex);
  SideStreams& found = (*streams)[&backend];
  if (!found.upload) found = {backend.make_stream(), backend.make_stream()};
  return found;
}

Bytes memory_of(const Tensor& x) {
  return {static_cast<std::byte*>(x.raw_data()), static_cast<std::size_t>(x.nbytes())};
}

}  // namespace

void Buffers::note_device(const Tensor& x) {
  if (gpu_ == nullptr && !x.device().is_cpu()) gpu_ = &backend_of(x);
}

Bytes Buffers::add(const Tensor& x, bool reads, bool writes) {
  note_device(x);
  if (x.size() == 0) return {};
  Backend* gpu = x.device().is_cpu() ? nullptr : &backend_of(x);
  mixed_ |= gpu == nullptr || gpu != gpu_;
  const Tensor view = x.detach();
  Piece piece;
  piece.is_read = reads;
  if (reads) {
    piece.packed = view.contiguous();
  } else {
    const bool direct = view.is_contiguous() &&
                        std::none_of(pieces_.begin(), pieces_.end(),
                                     [&](const Piece& p) { return may_overlap(p.packed, view); });
    piece.packed = direct ? view : Tensor::empty(x.shape(), {x.dtype(), x.device()});
  }
  if (writes) {
    piece.target = view;
    mark_modified(view);
  }
  if (gpu != nullptr) piece.event = gpu->stream().record();
  pieces_.push_back(std::move(piece));
  return memory_of(pieces_.back().packed);
}

std::shared_ptr<Event> Buffers::computed() const {
  const auto last = std::find_if(pieces_.rbegin(), pieces_.rend(),
                                 [](const Piece& piece) { return piece.event != nullptr; });
  return last == pieces_.rend() ? nullptr : last->event;
}

void Buffers::stage() {
  for (Piece& piece : pieces_) {
    if (!piece.event || piece.staged.defined()) continue;
    const Tensor& packed = piece.packed;
    piece.staged = empty_staging(packed.shape(), packed.dtype(), packed.device());
    // Queued work may still use the staging memory, which is handed out in the main stream's order.
    piece.event = backend_of(packed).stream().record();
    if (!piece.is_read) continue;
    Stream& stream = *side_streams(backend_of(packed)).download;
    stream.wait(*piece.event);
    stream.copy(piece.staged.raw_data(), packed.raw_data(), packed.nbytes());
    piece.event = stream.record();
  }
}

bool Buffers::ready() const {
  return std::all_of(pieces_.begin(), pieces_.end(), [](const Piece& piece) {
    return !piece.staged.defined() || piece.event->done();
  });
}

Bytes Buffers::resolve(Bytes data) const {
  if (data.empty() || gpu_ == nullptr) return data;
  // Pieces that are read may overlap, and then hold the same values.
  for (const Piece& piece : pieces_) {
    if (!piece.staged.defined()) continue;
    const Bytes whole = memory_of(piece.packed);
    if (std::less_equal()(whole.data(), data.data()) &&
        std::less_equal()(data.data() + data.size(), whole.data() + whole.size())) {
      return memory_of(piece.staged).subspan(data.data() - whole.data(), data.size());
    }
  }
  return data;
}

void Buffers::set_in_use(const std::shared_ptr<Event>& done) {
  for (Piece& piece : pieces_) piece.event = done;
}

Task Buffers::release() {
  std::vector<Piece> in_use;
  for (Piece& piece : pieces_) {
    if (piece.staged.defined() && piece.target.defined()) {
      Stream& stream = *side_streams(backend_of(piece.packed)).upload;
      stream.copy(piece.packed.raw_data(), piece.staged.raw_data(), piece.staged.nbytes());
      piece.event = stream.record();
    }
    // `pieces_` keeps the device's memory, until `deliver` makes the main stream wait for the
    // event.
    if (piece.event) in_use.push_back({{}, {}, piece.staged, false, piece.event});
  }
  return in_use.empty() ? Task() : hold(std::move(in_use));
}

Task Buffers::hold(std::vector<Piece> pieces) {
  for (const Piece& piece : pieces) {
    while (!piece.event->done()) co_yield Step::blocked;
  }
}

void Buffers::deliver() {
  for (const Piece& piece : std::exchange(pieces_, {})) {
    // Also for a source, which the program may now overwrite.
    if (piece.event) backend_of(piece.packed).stream().wait(*piece.event);
    if (!piece.target.defined()) continue;
    if (!piece.packed.is(piece.target)) piece.target.copy_(piece.packed);
    mark_modified(piece.target);
  }
}

}  // namespace hearth::detail
