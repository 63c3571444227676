#pragma once

#include <mpi.h>

#include <vector>

#include "base/shapes.hpp"
#include "comm/bytes.hpp"
#include "comm/limits.hpp"
#include "comm/task.hpp"

namespace hearth::detail {

/// Turns an MPI error code into a CommError.
void check_mpi(int code, const char* function);

/// Users' tags come first, then the one of collectives, then those of long messages' payloads.
inline constexpr int tag_count = 32768;
inline constexpr int collective_tag = tag_count;
inline constexpr int first_payload_tag = tag_count + 1;

inline Index message_count(Bytes data) {
  return ceil_div(std::ssize(data), comm_limits().message_bytes);
}

inline Bytes message(Bytes data, Index index) {
  return chunk(data, index, comm_limits().message_bytes);
}

/// MPI requests in flight on one communicator.
class Messages {
 public:
  explicit Messages(MPI_Comm comm) : comm_(comm) {}
  Messages(const Messages&) = delete;
  Messages& operator=(const Messages&) = delete;
  /// Withdraws unfinished sends and receives, of which there are some only at shutdown.
  ~Messages();

  // These cut data of any size at the message limit. Empty data makes no message.
  void send(Bytes data, int destination, int tag);
  void receive(Bytes data, int source, int tag);

  // One message each, which may be shorter than the space given for it.
  void send_whole(Bytes data, int destination, int tag);
  /// Finishes only once a receive has matched it.
  void send_acknowledged(Bytes data, int destination, int tag);
  void receive_whole(Bytes space, int source, int tag);

  bool test();
  Task finish();

 private:
  struct Message {
    MPI_Request request = MPI_REQUEST_NULL;
    bool incoming = false;
  };

  MPI_Comm comm_;
  std::vector<Message> messages_;
  std::size_t finished_ = 0;
};

bool test_mpi(MPI_Request& request);
Task finish_mpi(MPI_Request request);
/// Unlike MPI_Wait, gives the core away. It advances nothing else, so is for start-up and shutdown.
void wait_mpi(MPI_Request& request);

/// For start-up, before there is a Communicator.
template <class T>
std::vector<T> gather_from_all(MPI_Comm comm, const T& own) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  std::vector<T> all(size);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(
      MPI_Iallgather(&own, sizeof(T), MPI_BYTE, all.data(), sizeof(T), MPI_BYTE, comm, &request),
      "MPI_Iallgather");
  wait_mpi(request);
  return all;
}

}  // namespace hearth::detail
