"""The bundled scenarios. Each is one file that needs no other."""

from importlib.resources import files

from edgebf.base.errors import InputError

EXAMPLES = {
    "ku": "A dual-fed Ku-band terminal: one network for both hands, the band, the power and the temperature",
    "leo": "An 8x8 S-band panel follows the ISS over Toronto",
    "ku-terminal": "A 16x16 Ku-band user terminal with a geostationary keep-out, a mask and a link",
    "service": "An hour in service under a Walker shell, with a handover every 15 s and no warm-up",
    "terminal": "A solved dipole panel with 6-bit chips, 16APSK and four probes, optimised for EIRP",
    "cubesat": "A CubeSat's 4x4 S-band downlink array looks down at its station",
    "paper-circle": "The CMM-RBF paper's ring of six dipoles on a low pass",
}


def example_text(name: str = "leo") -> str:
    """A bundled scenario's JSON, ready to save and edit."""
    known = name.lower().removesuffix(".json").replace("_", "-")
    if known not in EXAMPLES:
        raise InputError(f"no example {name[:80]!r}; choose from {', '.join(EXAMPLES)}")
    return (files(__name__) / f"{known}.json").read_text(encoding="utf-8")
