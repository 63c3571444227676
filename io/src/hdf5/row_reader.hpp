#pragma once

#include <hearth/core/communicator.hpp>
#include <memory>
#include <string>
#include <vector>

namespace hearth::detail {

/// HDF5 datasets of one length, kept open to read runs of their rows (entries of axis 0).
class RowReader {
 public:
  struct Field {
    Shape shape;
    DType dtype;
    Index packed_rows;  ///< Rows that can only be unpacked together: 1 unless it is compressed.
  };

  /// Collective. `op` heads its errors.
  RowReader(const char* op, const std::string& path, const std::vector<std::string>& names,
            const Communicator& comm);
  ~RowReader();

  const std::vector<Field>& fields() const;
  /// Fills host memory, on any thread. Not collective. A bool may come as any byte.
  void read(std::size_t field, Index first, Index count, void* out) const;
  /// If any rank has an error of `read`, all throw it. Collective.
  void rethrow_together(const std::exception_ptr& error) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hearth::detail
