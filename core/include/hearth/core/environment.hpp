#pragma once

namespace hearth {

/// Starts MPI, or adopts the caller's, for as long as it lives. Make one at the top of `main`.
class Environment {
 public:
  Environment();
  Environment(int& argc, char**& argv);
  ~Environment();
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
};

}  // namespace hearth
