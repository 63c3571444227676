#include "comm/messages.hpp"

#include <array>
#include <thread>

#include "base/check.hpp"

namespace hearth::detail {

CommLimits& comm_limits() {
  static CommLimits limits;
  return limits;
}

void check_mpi(int code, const char* function) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  fail<CommError>("{}: {}", function, text.data());
}

bool test_mpi(MPI_Request& request) {
  int finished = 0;
  check_mpi(MPI_Test(&request, &finished, MPI_STATUS_IGNORE), "MPI_Test");
  return finished != 0;
}

Task finish_mpi(MPI_Request request) {
  while (!test_mpi(request)) co_yield Step::blocked;
}

void wait_mpi(MPI_Request& request) {
  while (!test_mpi(request)) std::this_thread::yield();
}

Messages::~Messages() {
  for (Message& pending : messages_) {
    if (pending.request == MPI_REQUEST_NULL) continue;
    if (pending.incoming) MPI_Cancel(&pending.request);
    MPI_Request_free(&pending.request);
  }
}

void Messages::send(Bytes data, int destination, int tag) {
  for (Index i = 0; i < message_count(data); ++i) send_whole(message(data, i), destination, tag);
}

void Messages::receive(Bytes data, int source, int tag) {
  for (Index i = 0; i < message_count(data); ++i) receive_whole(message(data, i), source, tag);
}

void Messages::send_whole(Bytes data, int destination, int tag) {
  check_mpi(MPI_Isend(data.data(), static_cast<int>(data.size()), MPI_BYTE, destination, tag, comm_,
                      &messages_.emplace_back().request),
            "MPI_Isend");
}

void Messages::send_acknowledged(Bytes data, int destination, int tag) {
  check_mpi(MPI_Issend(data.data(), static_cast<int>(data.size()), MPI_BYTE, destination, tag,
                       comm_, &messages_.emplace_back().request),
            "MPI_Issend");
}

void Messages::receive_whole(Bytes space, int source, int tag) {
  messages_.push_back({.incoming = true});
  check_mpi(MPI_Irecv(space.data(), static_cast<int>(space.size()), MPI_BYTE, source, tag, comm_,
                      &messages_.back().request),
            "MPI_Irecv");
}

bool Messages::test() {
  while (finished_ < messages_.size() && test_mpi(messages_[finished_].request)) ++finished_;
  return finished_ == messages_.size();
}

Task Messages::finish() {
  while (!test()) co_yield Step::blocked;
}

}  // namespace hearth::detail
