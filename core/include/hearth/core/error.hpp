#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace hearth {

/// The base of everything Hearth throws. Messages read "operation: cause; way out".
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A shape, option or value that the operation cannot take.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// A dtype that the operation cannot take.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// An index, axis or label out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read or written.
class IOError : public Error {
 public:
  using Error::Error;
};

/// A device that is missing, out of memory or failing, or operands on different devices.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A failure of MPI, or ranks that disagree on a collective.
class CommError : public Error {
 public:
  using Error::Error;
};

using WarningHandler = std::function<void(const std::string&)>;

/// Redirects warnings, and returns the previous handler. An empty one prints to standard error.
WarningHandler set_warning_handler(WarningHandler handler);

void warn(const std::string& message);

}  // namespace hearth
