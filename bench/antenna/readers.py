"""Time the readers on large files: `python bench/antenna/readers.py [MEGABYTES] [FORMAT...]`.

Each file is read in a process of its own, which reports its CPU time and its peak memory.
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

READ = """
import logging, sys, time
from pathlib import Path
from edgebf.antenna import Array
from edgebf.antenna.pattern_file import read_patterns
from edgebf.plant.amplifier_file import measure_amplifier
logging.disable()
path, start = Path(sys.argv[1]), time.process_time()
if path.name == "captures":
    measure_amplifier(path, 2.4e9)
else:
    read_patterns(path, Array.grid(4, 4).positions_wavelengths, 2.4e9)
seconds = time.process_time() - start
peak_kib = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
print(f"{seconds:5.2f} s {peak_kib >> 10:5} MiB")
"""
HEADINGS = "Theta [deg.] Phi [deg.] Abs(Theta)[V/m] Phase(Theta)[deg.] Abs(Phi)[V/m] Phase(Phi)[deg.]"
NEC = "FREQUENCY : 2.4E+03 MHz\nRADIATION PATTERNS\nE(THETA)\nDEGREES DEGREES VOLTS/M\n"


def rows(form, *columns):
    text = io.StringIO()
    np.savetxt(text, np.column_stack([np.ravel(column) for column in np.broadcast_arrays(*columns)]), form)
    return text.getvalue()


def content(name, count):
    """A file of about `count` rows, from a short dipole along x."""
    steps = int((count / 2 / (16 if name == "elements" else 1)) ** 0.5)
    theta, phi = np.meshgrid(
        np.linspace(0, 180, steps + 1), np.linspace(0, 360, 2 * steps + 1), indexing="ij"
    )
    theta, phi = (angle if name in ("ffd", "cut") else angle.round(2) for angle in (theta, phi))
    a, b = np.cos(np.radians(theta)) * np.cos(np.radians(phi)), -np.sin(np.radians(phi))
    polar = abs(a), 180 * (a < 0), abs(b), 180 * (b < 0)
    match name:
        case "csv":
            return "theta,phi,magnitude,phase\n" + rows("%.2f,%.2f,%.5f,%.2f", theta, phi, np.hypot(a, b), 0)
        case "semicolons":
            return content("csv", count).replace(",", ";").replace(".", ",")
        case "elements":
            one = rows("@,%.2f,%.2f,%.5f,%.2f", theta, phi, np.hypot(a, b), 0)
            return "element,theta,phi,magnitude,phase\n" + "".join(
                one.replace("@", f"P{k}") for k in range(16)
            )
        case "cst":
            return f"{HEADINGS}\n{'-' * 90}\n" + rows(
                "%8.3f %15.3f %19.3e %19.3f %19.3e %19.3f", theta, phi, *polar
            )
        case "ffd":
            return f"0 180 {steps + 1}\n0 360 {2 * steps + 1}\n" + rows("%.15e", a, 0, b, 0)
        case "ffe":
            header = '#Frequency: 2.4e9\n#  "Theta" "Phi" "Re(Etheta)" "Im(Etheta)" "Re(Ephi)" "Im(Ephi)"\n'
            return "##File Type: Far Field\n" + header + rows("%18.8E", theta, phi, a, 0, b, 0)
        case "cut":
            return "".join(
                f"cut\n0 {180 / steps} {steps + 1} {phi[0, k]} 1 1 2\n"
                + rows("%17.10E", a[:, k], 0, b[:, k], 0)
                for k in range(2 * steps)
            )
        case "nec":
            form = "%8.2f %9.2f   0.00   0.00   0.00   0.0000   0.00 LINEAR %11.4E %9.2f %11.4E %9.2f"
            return NEC + rows(form, theta, phi, *polar)
    into = np.random.default_rng(0).normal(0, 0.3, (count, 2)) @ [1, 1j]
    out = into / (1 + abs(into) ** 4) ** 0.25
    return "I_in,Q_in,I_out,Q_out\n" + rows("%.9f,%.9f,%.9f,%.9f", into.real, into.imag, out.real, out.imag)


if __name__ == "__main__":
    megabytes = float(sys.argv[1]) if sys.argv[1:] else 100
    for name in sys.argv[2:] or (
        "csv",
        "semicolons",
        "elements",
        "cst",
        "ffd",
        "ffe",
        "cut",
        "nec",
        "captures",
    ):
        sample = content(name, 40_000)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            path.write_text(content(name, int(megabytes * 1e6 * sample.count("\n") / len(sample))))
            print(f"{name:11}{path.stat().st_size / 1e6:6.1f} MB", end=" ", flush=True)
            subprocess.run([sys.executable, "-c", READ, path], check=True)
