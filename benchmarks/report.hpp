#pragma once

#include <memory>

#include "measure.hpp"

namespace bench {

/// Prints a JSON line for each result, and keeps a file of all so far, with the hardware, the
/// versions and each rank's counts. Only the world's rank 0 writes.
class Report {
 public:
  /// An empty path means no file. One that cannot be written is an IOError. Collective.
  explicit Report(std::string path);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;
  ~Report();

  /// `sync` is empty where the case does not train.
  void add(const std::string& name, const std::string& sync, const Options& options,
           const Measurement& measurement);

 private:
  struct Document;

  void save() const;

  std::string path_;
  std::unique_ptr<Document> document_;
};

}  // namespace bench
