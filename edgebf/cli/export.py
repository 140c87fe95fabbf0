"""`edgebf export`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import edgebf
from edgebf.base import ledger
from edgebf.base.errors import InputError
from edgebf.cli.app import Algorithm, Format, Json, NetworkFile, app, flag, load_pass, option, parse_sizes
from edgebf.cli.show import print_json, print_table, progress_bar

_TARGETS = (
    "host, x86-64, aarch64, armv7, cortex-m0, -m3, -m4f, -m7, -m33, -m55, -m85, riscv32,"
    " or a board such as jetson-orin."
)
UNKNOWN_ORIGIN = "The network does not say whether it was measured or simulated. Fly only a measured one."
Simulated = Annotated[bool, flag("--simulated", "Accept a network that was learnt on a simulated plant.")]


@app.command()
def export(
    out: Annotated[Path, option("DIR", "Write the library here.")],
    pass_file: Annotated[
        Path | None, option("FILE", "The scenario whose controller is built.", "--pass")
    ] = None,
    target: Annotated[str, option("T", _TARGETS)] = "host",
    number_format: Format = None,
    algorithm: Algorithm = None,
    network: NetworkFile = None,
    simulated: Simulated = False,
    epoch: Annotated[
        str | None, option("P,N,Q", "Add the paper's epoch for P elements, N neurons and Q sensors.")
    ] = None,
    surrogate: Annotated[
        Path | None, option("FILE", "Add a model from `surrogate train`, in float32.")
    ] = None,
    equalizer: Annotated[Path | None, option("FILE", "Add a saved equalizer.")] = None,
    prefix: Annotated[str, option("NAME", "Starts every C name.")] = "edgebf",
    float_abi: Annotated[
        str | None,
        option("ABI", "soft, softfp or hard. On ARM the default links under the last two."),
    ] = None,
    runtime: Annotated[
        bool, flag("--runtime", "Build the library that takes its sizes at run time instead.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a C library for a board, with a header, an example and a self-test."""
    if runtime:
        if any((pass_file, number_format, algorithm, network, epoch, surrogate, equalizer, float_abi)) or (
            (target, prefix) != ("host", "edgebf")
        ):
            raise InputError("--runtime takes only --out: it is built here, and given its scenario from C")
        return _export_runtime(out, as_json)
    if not pass_file and (algorithm or network):
        raise InputError("--algorithm and --network are the controller's, so they need --pass")
    scenario = load_pass(pass_file, algorithm, number_format, network) if pass_file else None
    if surrogate and not (scenario or equalizer or epoch) and number_format not in (None, "float32"):
        raise InputError(f"--format {number_format}: a surrogate is always float32")
    with progress_bar() as progress:
        from edgebf.exporting import epoch_part

        parts, chosen = [], (scenario.beamformer.format if scenario else number_format) or "float32"
        if epoch is not None:
            parts.append(epoch_part(*parse_sizes("--epoch", epoch), format=chosen))
        if surrogate:
            from edgebf.surrogate.export import library_part as surrogate_part

            parts.append(surrogate_part(surrogate))
        if equalizer:
            from edgebf.equalizer.export import library_part as equalizer_part

            parts.append(equalizer_part(equalizer, chosen))
        manifest = edgebf.export_library(
            scenario,
            out,
            target,
            simulated=simulated,
            parts=parts,
            prefix=prefix,
            float_abi=float_abi,
            progress=progress,
        )
    return print_json(manifest) if as_json else _show(manifest, out)


def _export_runtime(out: Path, as_json: bool) -> None:
    with progress_bar() as progress:
        from edgebf.exporting import export_runtime

        files = export_runtime(out, progress)
    return print_json({"files": files}) if as_json else print(f"Wrote {', '.join(files)} to {out}")


def _show(manifest: dict[str, Any], out: Path) -> None:
    columns = "format", "flash_bytes", "state_bytes", "stack_bytes"
    rows = [[name, *(part[column] for column in columns)] for name, part in manifest["parts"].items()]
    title = (
        f"{out / ('lib' + manifest['prefix'] + '.a')} for {manifest['target']}: "
        f"{manifest['flash_bytes']:,} bytes of flash and {manifest['ram_bytes']:,} of RAM, stack included"
    )
    print_table(["part", *columns], rows, title)
    beam = manifest["settings"].get("scenario", {}).get("beam", {})
    if beam.get("nulls"):
        print(f"\nNulls move with the beam, so give them to {manifest['prefix']}_null, or weights to _shape.")
    if beam.get("geo_keep_out"):
        print(f"\nPoint with {manifest['prefix']}_follow: it lowers the keep-out band, and _point does not.")
    if manifest["settings"].get("trained") and not manifest["settings"]["network_origin"]:
        print(f"\n{UNKNOWN_ORIGIN}")
    if ledger.objection(out / "example.c"):
        print("\nYour edited example.c was kept. Export to another folder to see today's.")
    if manifest["compiler_helpers"]:
        print(f"\nThe compiler adds its arithmetic helpers: {', '.join(manifest['compiler_helpers'])}")
    if manifest["link_shared"]:
        print(f"\nThere is no linker for it here, so no shared library. In {out}, one would make it with:")
        print(f"  {shlex.join(manifest['link_shared'])}")
    print(f"\nTo check it, in {out}:")
    for command in manifest["selftest"].values():
        print(f"  {shlex.join(command)}")
