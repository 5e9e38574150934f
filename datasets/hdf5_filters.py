"""The HDF5 compression filters that h5py lacks, such as Blosc, LZ4 and Zstandard."""

from importlib import import_module

import h5py

from ..golden.extras import require


def load_filters(dataset: h5py.Dataset) -> None:
    """Makes `dataset` readable. hdf5plugin is large and optional, so it is asked for only if it is needed."""
    pipeline = dataset.id.get_create_plist()
    if not all(h5py.h5z.filter_avail(pipeline.get_filter(n)[0]) for n in range(pipeline.get_nfilters())):
        require("hdf5plugin", extra="hdf5", purpose="this HDF5 file's compression")
        import_module("hdf5plugin")  # Importing it registers its filters.
