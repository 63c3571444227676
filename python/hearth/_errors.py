"""Errors beyond Python's own ValueError, TypeError, IndexError and OSError."""


class DeviceError(RuntimeError):
    """A device that is missing, out of memory or failing, or operands on different devices."""


class CommError(RuntimeError):
    """A failure of MPI, or ranks that disagree on a collective."""


class LinAlgError(ValueError):
    """A matrix that is singular or not positive definite, or a method that does not converge."""


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""
