"""Files and checkpoints.

Every call is collective, and each rank reads or writes its own part. A file that cannot be read or
written is an OSError on all ranks, and a save that fails leaves an existing file as it was. A load
keeps the stored dtype unless it is given one. The exception is a Tensor that is saved by itself:
the calling rank writes it alone.
"""

from hearth.io._checkpoint import *
from hearth.io._csv import *
from hearth.io._files import *
from hearth.io._hdf5 import *
