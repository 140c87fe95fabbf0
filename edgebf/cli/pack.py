"""`edgebf pack` and `edgebf unpack`."""

from pathlib import Path
from typing import Annotated, Any

from edgebf.cli.app import Algorithm, Format, Json, PassFile, app, load_pass, option
from edgebf.cli.export import UNKNOWN_ORIGIN, Simulated
from edgebf.cli.show import print_json


@app.command()
def pack(
    pass_file: PassFile,
    out: Annotated[Path, option("FILE", "Write the bytes here.")],
    network: Annotated[Path | None, option("FILE", "One unit's network. Default: the scenario's.")] = None,
    number_format: Format = None,
    algorithm: Algorithm = None,
    serial: Annotated[int, option("S", "The unit's serial number, below 2^32.")] = 0,
    simulated: Simulated = False,
    as_json: Json = False,
) -> None:
    """Write one unit's network as bytes for edgebf_load."""
    scenario = load_pass(pass_file, algorithm, number_format, network)
    from edgebf.exporting.packing import pack_file

    facts = pack_file(scenario, out, serial=serial, simulated=simulated)
    if as_json:
        return print_json(facts)
    print(f"{out}: {facts['bytes']:,} bytes in {facts['format']}: {_in_words(facts)}")
    if facts["neurons"] != facts["image_neurons"]:
        print(
            f"A plain export of this scenario has {facts['image_neurons']} neurons, and will refuse them:"
            " export with --network, giving any unit's."
        )
    return None if facts["origin"] else print(UNKNOWN_ORIGIN)


@app.command()
def unpack(
    pass_file: PassFile,
    given: Annotated[Path, option("FILE", "From `pack`, or from edgebf_save.", "--bytes")],
    out: Annotated[Path, option("FILE", "Write the network file here.")],
    number_format: Format = None,
    algorithm: Algorithm = None,
    as_json: Json = False,
) -> None:
    """Turn packed bytes, or a state that a board saved, back into a network file."""
    scenario = load_pass(pass_file, algorithm, number_format)
    from edgebf.exporting.packing import unpack_file

    facts = unpack_file(scenario, given, out)
    return print_json(facts) if as_json else print(f"{out}: from {facts['source']}: {_in_words(facts)}")


def _in_words(facts: dict[str, Any]) -> str:
    serial = f", serial number {facts['serial']}" * (facts["serial"] is not None)
    return f"{facts['neurons']} neurons on {facts['elements']} elements{serial}"
