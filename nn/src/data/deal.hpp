#pragma once

#include <hearth/core/dndarray.hpp>

#include "data/sample_share.hpp"
#include "data/schedule.hpp"

namespace hearth::detail {

/// One epoch's samples on their way to the ranks that will use them.
class Deal {
 public:
  /// Starts the exchange. The arrays are replicated, or cut as the route's schedule says.
  /// Collective.
  Deal(const std::vector<DNDarray>& arrays, Route route, Index epoch, const Communicator& comm);

  Index epoch() const { return epoch_; }
  /// Waits for the samples, and puts them in their order, in memory of their own.
  SampleShare finish() &&;

 private:
  struct Field {
    Tensor rows;  ///< The inbox, or a whole array where nothing need travel.
    bool is_inbox = false;
    Request arrival;
  };

  Field start_exchange(const Tensor& shard, const Communicator& comm) const;

  Route route_;
  Index epoch_;
  std::vector<Field> fields_;
};

}  // namespace hearth::detail
