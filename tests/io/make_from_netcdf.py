"""Writes from_netcdf.nc, and prints the values that the netCDF4 package reads from it."""

from pathlib import Path

import netCDF4
import numpy as np


def main() -> None:
    path = Path(__file__).with_name("from_netcdf.nc")
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", 4)
        file.createDimension("clash", 2)

        def add(name, dtype, values, fill=None, **attributes):
            variable = file.createVariable(name, dtype, ("x",), fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable.setncatts(attributes)
            variable[: len(values)] = values

        half, ten = np.float32(0.5), np.float32(10)
        add("packed", "i2", [1, -99, 3, 4], -99, scale_factor=half, add_offset=ten, units="K")
        add("wide", "i4", [1, 2, 3, 2**30 + 1], scale_factor=0.25)
        add("unsigned", "i1", [-1, -2, 0, 1], -2, _Unsigned="true", add_offset=ten)
        add("counts", "i4", [1, 2, 3, -1], -1)
        add("unwritten", "f4", [1, 2])
        add("limited", "f8", [-1, 0, 5, 9], valid_range=[0.0, 8.0], missing_value=5.0)
        add("clash", "u1", [1, 2, 3, 255])

        # Only the last of these is written to the end of the unlimited dimension.
        file.createDimension("time", None)
        file.createVariable("time", "f8", ("time",), chunksizes=(2,))[:2] = [10, 20]
        short = file.createVariable("short", "i2", ("time", "clash"), chunksizes=(2, 2))
        short[:3] = [[1, 2], [3, 4], [5, 6]]
        file.createVariable("long", "f4", ("time",), chunksizes=(4,))[:4] = [1, 2, 3, 4]
    with netCDF4.Dataset(path) as file:
        for name, variable in file.variables.items():
            print(name, variable[:].dtype, variable[:])


if __name__ == "__main__":
    main()
