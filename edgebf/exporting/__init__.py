"""From a scenario and saved models to a C library."""

from edgebf.exporting.library import export_library
from edgebf.exporting.runtime import export_runtime

__all__ = ["export_library", "export_runtime"]
