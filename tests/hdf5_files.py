"""HDF5 files as h5py's users write them, and as MATLAB does with -v7.3."""

import h5py
import numpy as np


def save_hdf5(path, variables, attributes=None, *, matlab=False):
    """`attributes` are by the path of their group or data set."""
    with h5py.File(path, "w", userblock_size=512 * matlab) as file:
        _fill(file, variables, matlab)
        for name, values in (attributes or {}).items():
            file[name].attrs.update(values)
    if matlab:
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def _fill(group, variables, matlab):
    for name, value in variables.items():
        if isinstance(value, dict):
            _fill(group.create_group(name), value, matlab)
        elif isinstance(value, str) and matlab:
            group[name] = np.array([[ord(letter)] for letter in value], np.uint16)
            group[name].attrs["MATLAB_class"] = np.bytes_("char")
        elif np.ndim(value) or matlab:
            group.create_dataset(name, data=np.atleast_2d(value).T if matlab else value, compression="gzip")
        else:
            group[name] = value
