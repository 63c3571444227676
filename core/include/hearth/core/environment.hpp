#pragma once

namespace hearth {

/// Starts MPI, or adopts the caller's, for as long as it lives. Make one at the top of `main`.
/// Making and ending it are collective; further ones inside its life do nothing. While it lives, a
/// rank that throws, exits or leaves before the others ends the whole job with a message.
class Environment {
 public:
  Environment();
  Environment(int& argc, char**& argv);
  ~Environment();
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
};

}  // namespace hearth
