"""From a scenario and saved models to a C library, and to the bytes that it loads."""

from edgebf.exporting.library import export_library
from edgebf.exporting.packing import pack_file, pack_network, unpack_file, unpack_network
from edgebf.exporting.paper import epoch_part
from edgebf.exporting.runtime import export_runtime

__all__ = [
    "epoch_part",
    "export_library",
    "export_runtime",
    "pack_file",
    "pack_network",
    "unpack_file",
    "unpack_network",
]
