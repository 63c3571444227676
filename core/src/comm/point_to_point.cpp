#include <array>

#include "base/check.hpp"
#include "comm/collective.hpp"
#include "comm/messages.hpp"
#include "comm/stats.hpp"

namespace hearth {
namespace {

using namespace detail;

/// Travels under the user's tag, and is posted at the call, so messages keep their order however
/// long their data takes to reach the host.
struct Envelope {
  Index elements = 0;
  DType dtype = float32;
  /// The tag under which the data follows, or 0 if it is enclosed.
  int payload_tag = 0;
  std::array<std::byte, 1024> enclosed;
};

class Transfer : public Operation {
 public:
  Transfer(std::shared_ptr<Group> members, const char* name, const Tensor& x, int other, int tag)
      : Operation(std::move(members)), name_(name), tag_(tag) {
    group->check_open(name);
    check_defined(name, x);
    group->check_rank(name, "rank", other);
    if (tag < 0 || tag >= tag_count) {
      fail<ValueError>("{}: tag {} is not among 0 to {}", name, tag, tag_count - 1);
    }
    peer = other_ = other;
    elements_ = x.size();
    dtype_ = x.dtype();
  }

  std::string describe() const override {
    return fmt::format("{}({} of {}, rank {}, tag {})", name_, elements_, dtype_, other_, tag_);
  }

  Bytes on_host(Bytes data) {
    buffers.stage();
    return buffers.resolve(data);
  }

  Task send(Bytes data) {
    Envelope envelope;
    envelope.elements = elements_;
    envelope.dtype = dtype_;
    const std::size_t header = offsetof(Envelope, enclosed);
    stats::count_sent(group->layout, other_, Index{header} + std::ssize(data));
    stats::count_messages(1);
    Messages announcement(group->comm);
    Messages messages(group->comm);
    std::vector<std::byte> copy;
    if (data.size() <= envelope.enclosed.size() && !on_device) {
      copy_bytes(envelope.enclosed, data);
      announcement.send_whole(bytes_of(envelope).first(header + data.size()), other_, tag_);
    } else {
      envelope.payload_tag =
          first_payload_tag + static_cast<int>(group->long_messages++ % (tag_count - 1));
      announcement.send_acknowledged(bytes_of(envelope).first(header), other_, tag_);
      unanswered = false;
      while (!buffers.ready()) co_yield Step::blocked;
      // A rank that waited for its own receive would wait for ever.
      const bool to_self = other_ == group->rank;
      if (to_self) {
        copy.assign(data.begin(), data.end());
        data = copy;
      }
      stats::count_messages(message_count(data));
      messages.send(data, other_, envelope.payload_tag);
      while (!to_self && !messages.test()) {
        unanswered = !announcement.test();
        co_yield Step::blocked;
      }
    }
    co_await complete();
    co_await announcement.finish();
    co_await messages.finish();
  }

  Task receive(Bytes data) {
    Envelope envelope;
    Messages messages(group->comm);
    messages.receive_whole(bytes_of(envelope), other_, tag_);
    co_await messages.finish();
    unanswered = false;
    while (!buffers.ready()) co_yield Step::blocked;

    std::vector<std::byte> discarded;
    if (envelope.elements != elements_ || envelope.dtype != dtype_) {
      error = std::make_exception_ptr(CommError(
          fmt::format("recv: expected {} of {} from rank {} with tag {}, but it sent {} of {}",
                      elements_, dtype_, other_, tag_, envelope.elements, envelope.dtype)));
      discarded.resize(envelope.elements * itemsize(envelope.dtype));
      data = discarded;
    }
    if (envelope.payload_tag == 0) {
      copy_bytes(data, Bytes(envelope.enclosed).first(data.size()));
    } else {
      co_yield Step::busy;
      messages.receive(data, other_, envelope.payload_tag);
      co_await messages.finish();
    }
    co_await complete();
  }

 private:
  const char* name_;
  int tag_;
  int other_ = 0;
  Index elements_ = 0;
  DType dtype_ = float32;
};

}  // namespace

Request Communicator::isend(const Tensor& x, int destination, int tag) const {
  const auto transfer = std::make_shared<Transfer>(group_, "send", x, destination, tag);
  transfer->task = transfer->send(transfer->on_host(transfer->buffers.read(x)));
  return progress::launch(transfer);
}

Pending<Tensor> Communicator::irecv(Tensor x, int source, int tag) const {
  const auto transfer = std::make_shared<Transfer>(group_, "recv", x, source, tag);
  transfer->task = transfer->receive(transfer->on_host(transfer->buffers.write(x)));
  return {progress::launch(transfer), std::move(x)};
}

void Communicator::send(const Tensor& x, int destination, int tag) const {
  blocking([&] { return isend(x, destination, tag); });
}

void Communicator::recv(const Tensor& x, int source, int tag) const {
  blocking([&] { return irecv(x, source, tag); });
}

}  // namespace hearth
