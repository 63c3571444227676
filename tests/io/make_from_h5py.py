"""Writes from_h5py.h5, which shows the tests how h5py stores things."""

from pathlib import Path

import h5py
import numpy as np

NAMES = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
NAMES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def main() -> None:
    values = np.arange(15).reshape(5, 3)
    with h5py.File(Path(__file__).with_name("from_h5py.h5"), "w") as file:
        for name in NAMES:
            source = values - 1j * values if name.startswith("complex") else values
            file[f"little/{name}"] = source.astype(np.dtype(name).newbyteorder("<"))
            file[f"big/{name}"] = source.astype(np.dtype(name).newbyteorder(">"))

        cube = np.arange(105, dtype=">i4").reshape(7, 5, 3)
        file.create_dataset("a/b/gzip", data=cube, chunks=(2, 3, 2), compression=9, shuffle=True)
        file.create_dataset("a/unwritten", (5, 3), "i2", chunks=(2, 2), fillvalue=7)
        colours = h5py.enum_dtype({"red": 0, "green": 300}, basetype=">u2")
        file.create_dataset("a/enum", data=[300, 0, 300], dtype=colours)
        file["a/link"] = h5py.SoftLink("/little/int8")

        file["a"].attrs.update(count=3, ok=True, title="größe", fixed=np.bytes_("abc"))
        file["a"].attrs.update(grid=np.array([[1, 2], [3, 4]], ">f4"), labels=["x", "yz"])
        file["a"].attrs.update(reference=file["little"].ref)

        file.create_dataset("refused/lzf", data=np.zeros(100), compression="lzf")
        file.create_dataset("refused/vast", (2**28, 2**28), "u1", chunks=(8, 8))
        file["refused/strings"] = np.array([b"one", b"two"])
        file["refused/records"] = np.zeros(2, [("x", "f4"), ("y", "f4")])
        file["refused/null"] = h5py.Empty("f4")
        file["refused/link"] = h5py.SoftLink("/nowhere")


if __name__ == "__main__":
    main()
