"""Remake the manual's pictures.

The tutorial's come from running its own commands, and need Chromium. The README's calibrates
`edgebf example ku`, which takes minutes, unless --network gives a network for it.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from matplotlib.figure import Figure

import edgebf
from edgebf.studies.figures import LIMIT, OPEN_LOOP, TRACKED, panels

DOCS = Path(__file__).parents[1] / "docs"
IMAGES = DOCS / "images"
DPI = 100


def design(folder: Path) -> Figure:
    """The taper, and each element's place on the amplifier's curve."""
    scenario = edgebf.load_scenario(folder / "panel.json")
    array = edgebf.build_array(scenario)
    plant = edgebf.Plant(scenario, array)
    amplifier, nominal = plant.amplifier, abs(edgebf.build_design(scenario, array).nominal)
    figure, (layout, curve) = panels(1, 2)

    levels_db = 20 * np.log10(nominal)
    x_mm, y_mm = array.positions_wavelengths[:, :2].T * 299.792458e9 / scenario.frequency_hz
    elements = layout.scatter(x_mm, y_mm, 330, levels_db, marker="s", cmap="viridis")
    layout.set(title="The taper", xlabel="x, mm", ylabel="y, mm", aspect="equal")
    layout.margins(0.12)
    layout.grid(False)
    figure.colorbar(elements, label="dB")

    def output_dbm(input_db: np.ndarray) -> np.ndarray:
        amplitude = amplifier.full_input * 10 ** (input_db / 20)
        output = abs(amplifier.gain(amplitude)) * amplitude / amplifier.saturation
        return amplifier.saturation_dbm + 20 * np.log10(output)

    swept_db, driven_db = np.linspace(-24, 6), levels_db - scenario.amplifier.backoff_db
    curve.plot(swept_db, output_dbm(swept_db), color="grey")
    curve.scatter(driven_db, output_dbm(driven_db), 50, levels_db, cmap="viridis", zorder=3)
    curve.set(title="The amplifier", xlabel="Mean input, dB against full input", ylabel="Output, dBm")
    return figure


def trim(folder: Path) -> Figure:
    """The second unit's sidelobes, with each network and with none."""
    unit = edgebf.load_scenario(folder / "unit.json")
    golden, own = (
        edgebf.track(unit.replace({"network_file": folder / f"{name}.network"}))
        for name in ("golden", "unit")
    )
    figure, (axes,) = panels(1, 1)
    figure.set_size_inches(8, 3)
    for label, columns, colour in (
        ("The golden unit's network", golden.steps, "grey"),
        ("Open loop", own.open_loop, OPEN_LOOP),
        ("Trimmed", own.steps, TRACKED),
    ):
        axes.plot(own.steps["seconds"], columns["sidelobe_db"], color=colour, label=label)
    axes.axhline(unit.requirements[0].bound, color=LIMIT, linestyle="--", label="Required")
    axes.set(xlabel="Seconds into the pass", ylabel="Highest sidelobe, dB")
    axes.margins(x=0)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def image(folder: Path) -> Figure:
    """What the board's flash and RAM hold."""
    with open(folder / "image.elf", "rb") as file:
        sections = [each.header for each in ELFFile(file).iter_sections()]
    loaded = [each for each in sections if each.sh_flags & SH_FLAGS.SHF_ALLOC]
    sizes = {
        "Flash: the image, for all units": sum(s.sh_size for s in loaded if s.sh_type != "SHT_NOBITS"),
        "Flash: this unit's network": (folder / "unit.bin").stat().st_size,
        "RAM, without the stack": sum(s.sh_size for s in loaded if s.sh_flags & SH_FLAGS.SHF_WRITE),
    }
    figure, (axes,) = panels(1, 1)
    figure.set_size_inches(8, 1.7)
    bars = axes.barh(list(sizes), np.array([*sizes.values()]) / 1024, color=[TRACKED, OPEN_LOOP, "grey"])
    axes.bar_label(bars, fmt="%.1f KiB", padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.xaxis.set_visible(False)
    axes.spines["bottom"].set_visible(False)
    axes.grid(False)
    return figure


def photograph(page: Path, picture: Path) -> None:
    """A report, down to its first picture."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1000, "height": 1200})
        tab.goto(page.as_uri())
        below = tab.get_by_role("heading", name="Sky track").bounding_box()
        tab.screenshot(path=picture, clip={"x": 0, "y": 0, "width": 1000, "height": below["y"] - 10})


def tutorial() -> None:
    blocks = re.findall(r"^```sh\n(.*?)^```$", (DOCS / "tutorial.md").read_text(), re.DOTALL | re.MULTILINE)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["bash", "-euo", "pipefail", "-c", "".join(blocks)], cwd=folder, check=True)
        photograph(folder / "review" / "report.html", IMAGES / "tutorial-verdict.png")
        for draw in (design, trim, image):
            draw(folder).savefig(IMAGES / f"tutorial-{draw.__name__}.png", dpi=DPI)


def readme(network: Path | None) -> None:
    scenario = edgebf.Scenario.example("ku").replace({"network_file": network})
    result = edgebf.track(scenario, keep_beams=True)
    edgebf.plot_pass(result, ["sidelobe_db", "xpd_db", "eirp_dbw"]).savefig(IMAGES / "ku.png", dpi=DPI)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tutorial", "readme"])
    parser.add_argument("--network", type=Path)
    asked = parser.parse_args()
    if asked.only != "readme":
        tutorial()
    if asked.only != "tutorial":
        readme(asked.network)
