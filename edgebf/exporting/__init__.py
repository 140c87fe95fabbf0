"""From a scenario and saved models to a C library."""

from edgebf.exporting.library import export_library
from edgebf.exporting.paper import epoch_part
from edgebf.exporting.runtime import export_runtime

__all__ = ["epoch_part", "export_library", "export_runtime"]
