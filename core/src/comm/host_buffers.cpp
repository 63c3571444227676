#include "comm/host_buffers.hpp"

#include <algorithm>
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

}  // namespace

Bytes HostBuffers::add(const Tensor& x, bool reads, bool writes) {
  if (x.size() == 0) return {};
  const Tensor view = x.detach();
  Piece piece;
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
  piece.host = piece.packed;
  if (!x.device().is_cpu()) {
    piece.host = empty_staging(x.shape(), x.dtype(), x.device());
    piece.event = backend_of(x).stream().record();
    if (reads) {
      Stream& stream = *side_streams(backend_of(x)).download;
      stream.wait(*piece.event);
      stream.copy(piece.host.raw_data(), piece.packed.raw_data(), x.nbytes());
      piece.event = stream.record();
    }
  }
  const Bytes bytes(static_cast<std::byte*>(piece.host.raw_data()), x.nbytes());
  pieces_.push_back(std::move(piece));
  return bytes;
}

bool HostBuffers::on_device() const {
  return std::any_of(pieces_.begin(), pieces_.end(),
                     [](const Piece& piece) { return piece.event != nullptr; });
}

bool HostBuffers::ready() const {
  return std::all_of(pieces_.begin(), pieces_.end(),
                     [](const Piece& piece) { return !piece.event || piece.event->done(); });
}

Task HostBuffers::upload() {
  std::vector<Piece> moving;
  for (Piece& piece : pieces_) {
    if (!piece.event || !piece.target.defined()) continue;
    Stream& stream = *side_streams(backend_of(piece.packed)).upload;
    stream.copy(piece.packed.raw_data(), piece.host.raw_data(), piece.host.nbytes());
    piece.event = stream.record();
    moving.push_back(piece);
  }
  return moving.empty() ? Task() : hold(std::move(moving));
}

Task HostBuffers::hold(std::vector<Piece> pieces) {
  for (const Piece& piece : pieces) {
    while (!piece.event->done()) co_yield Step::blocked;
  }
}

void HostBuffers::deliver() {
  for (const Piece& piece : std::exchange(pieces_, {})) {
    if (!piece.target.defined()) continue;
    if (piece.event) backend_of(piece.target).stream().wait(*piece.event);
    if (!piece.packed.is(piece.target)) piece.target.copy_(piece.packed);
    mark_modified(piece.target);
  }
}

}  // namespace hearth::detail
