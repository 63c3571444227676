#include "comm/collective.hpp"

#include "base/check.hpp"
#include "comm/agreement.hpp"
#include "comm/errors.hpp"
#include "comm/limits.hpp"

namespace hearth::detail {
namespace {

Task share_text(Transport& transport, std::string& text, int root) {
  std::size_t length = text.size();
  co_await transport.broadcast(bytes_of(length), root);
  text.resize(length);
  const Bytes characters = std::as_writable_bytes(std::span(text));
  co_await transport.broadcast(characters, root);
}

Task choose_mover(Collective& collective) {
  Buffers& buffers = collective.buffers;
  co_await GpuMover::open(*collective.group, collective.offer, collective.gpu_mover);
  if (!collective.gpu_mover) buffers.stage();
  while (!buffers.ready()) co_yield Step::blocked;
}

Task run(Collective& collective) {
  Group& group = *collective.group;
  while (group.finished + 1 != collective.number || !collective.buffers.ready()) {
    co_yield Step::blocked;
  }
  if (collective.started != 0) collective.started = timeline::now();
  co_await collective.agree();
  if (!collective.error && collective.entry.gpu != 0) co_await choose_mover(collective);
  if (!collective.error) co_await collective.body;
  GpuMover* gpus = collective.error ? nullptr : collective.gpu_mover.get();
  if (gpus != nullptr) co_await gpus->submit();
  ++group.finished;
  if (gpus != nullptr) {
    while (!gpus->completion()) co_yield Step::blocked;
    // Peers may launch it only after a job that this rank has yet to propose, in a later poll.
    while (!progress::has_thread() && !gpus->completion()->done()) co_yield Step::blocked;
    collective.buffers.set_in_use(gpus->completion());
  }
  co_await collective.complete();
}

/// The first rank whose entry satisfies `matches`, or the group's size.
template <class Predicate>
int find_rank(const Transport& transport, const Predicate& matches) {
  int rank = 0;
  while (rank < transport.size() && !matches(transport.entry(rank))) ++rank;
  return rank;
}

}  // namespace

// Whether to take the GPUs' link is known only after the roll call, since any rank may object.
void Collective::offer_gpu_or_stage() {
  Backend* gpu = buffers.only_gpu();
  if (gpu != nullptr && suits_gpus && comm_limits().uses_nccl && !group->shares_gpus &&
      gpu->network() != nullptr) {
    offer = GpuMover::make_offer(*group, *gpu, buffers.computed(), scratch_bytes);
    on_device = true;
    entry.gpu = gpu->network()->identity();
    return;
  }
  buffers.stage();
  payload = resolve(payload);
}

Task Collective::agree() {
  entry.refused = !refusal.empty();
  entry.digest = entry.refused ? digest_of(refusal) : call.digest();
  co_await transport().roll_call(entry, payload);
  unanswered = false;
  if (started != 0) joined = timeline::now();
  const int dissenter = find_rank(transport(), [&](const Entry& other) {
    return other.refused || other.digest != entry.digest;
  });
  if (dissenter < group->size) co_await explain_disagreement();
}

Task Collective::explain_disagreement() {
  const std::uint64_t first = transport().entry(0).digest;
  const int differing = find_rank(transport(), [&](const Entry& e) { return e.digest != first; });
  const int refusing = find_rank(transport(), [](const Entry& e) { return e.refused; });
  if (refusing < group->size) {
    co_await share_text(transport(), refusal, refusing);
    error = decode_error(differing < group->size ? naming_rank(refusal, refusing) : refusal);
    co_return;
  }
  std::string first_call = describe();
  std::string other_call = first_call;
  co_await share_text(transport(), first_call, 0);
  co_await share_text(transport(), other_call, differing);
  error = std::make_exception_ptr(
      CommError(fmt::format("{}: rank 0 called {}, but rank {} called {}; all ranks "
                            "must call the same collectives in the same order",
                            disagreement, first_call, differing, other_call)));
}

Request launch_collective(const std::shared_ptr<Collective>& collective) {
  collective->task = run(*collective);
  return progress::launch(collective);
}

Task move_pieces(Collective& collective, std::vector<Bytes> outgoing, std::vector<Bytes> incoming,
                 std::optional<Index> longest) {
  outgoing = collective.resolve(std::move(outgoing));
  incoming = collective.resolve(std::move(incoming));
  co_await collective.mover().exchange(outgoing, incoming, longest);
}

void refuse_collective(const std::shared_ptr<Collective>& collective,
                       const std::exception_ptr& reason) {
  collective->refusal = encode_error(reason);
  collective->payload = {};
  launch_collective(collective).wait();
  std::rethrow_exception(reason);
}

void check_defined(const char* op, const Tensor& x) {
  if (!x.defined()) fail<ValueError>("{}: the tensor is undefined", op);
}

Shape row_shape(const char* op, const Tensor& x) {
  check_defined(op, x);
  if (x.ndim() == 0) fail<ValueError>("{}: a tensor of shape () has no rows; reshape it", op);
  return {x.shape().begin() + 1, x.shape().end()};
}

Index checked_total(const Collective& collective, const Counts& counts) {
  const char* op = collective.call.name;
  if (std::ssize(counts) != collective.group->size) {
    fail<ValueError>("{}: got {} counts for {} ranks", op, counts.size(), collective.group->size);
  }
  Index total = 0;
  for (const Index count : counts) {
    if (count < 0) fail<ValueError>("{}: the count {} is negative", op, count);
    if (__builtin_add_overflow(total, count, &total)) {
      fail<ValueError>("{}: the sum of the counts is too large", op);
    }
  }
  return total;
}

void check_rows(const char* op, const Tensor& x, Index expected) {
  if (x.shape(0) != expected) {
    fail<ValueError>("{}: expected {} rows, got shape {}", op, expected, x.shape());
  }
}

}  // namespace hearth::detail
