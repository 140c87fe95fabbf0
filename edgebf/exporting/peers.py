"""The benchmark's plain C peers, set up on the data that `bench.c` gives the library."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgebf.exporting.plain_update import covers, macros, structure
from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.part import LibraryPart
from edgebf.firmware_model.export.timed import EPOCHS, Peer
from edgebf.kernels.compiler.numbers.formats import Signal
from edgebf.kernels.paper.layout import FIELD, STEERING
from edgebf.kernels.tracking.sizes import DIRECTION, MEASUREMENT, Sizes

_SOURCES = Path(__file__).parents[1] / "benchmark" / "c"
_YARDSTICK = """#define P {0}
#define N {1}
#define Q {2}
{source}
static const float steering[] = {steering}, desired[] = {desired};
static network net;
static sensors given;
volatile float yardstick_error;

void reset_yardstick(void) {{
    for (int q = 0; q < Q; q++) {{
        for (int p = 0; p < P; p++)
            given.re[q][p] = steering[2 * q * P + p], given.im[q][p] = steering[(2 * q + 1) * P + p];
        given.dr[q] = desired[q], given.di[q] = desired[Q + q];
    }}
    for (int n = 0; n < N; n++) {{
        for (int p = 0; p < P; p++) {{
            net.wr[n][p] = net.wi[n][p] = 0;
            net.gr[n][p] = given.re[n % Q][p] / 10, net.gi[n][p] = given.im[n % Q][p] / 10;
        }}
        net.sr[n] = net.si[n] = P > 16 ? 5.0f * P / 16 : 5;
    }}
    epoch(&net, &given); /* so that the timed ones start from a network that has learnt */
}}

void run_yardstick(void) {{
    for (int k = 0; k < {epochs}; k++) yardstick_error = epoch(&net, &given);
}}
"""
_UPDATE = """{macros}
{source}
static const uint32_t start[] = {start};
static const float boresights[] = {boresights}, readings[] = {readings};
static union {{ controller fields; uint32_t words[sizeof start / 4]; }} held;
float plain_currents[2 * P], plain_probes[3 * Q];

static void fly(int first, int end) {{
    for (int k = first; k < end; k++)
        update(&held.fields, boresights + 3 * k, (void *)plain_currents, (void *)plain_probes,
               (const float (*)[Q])(readings + 2 * Q * k));
}}

void reset_plain_update(void) {{
    for (unsigned k = 0; k < sizeof start / 4; k++) held.words[k] = start[k];
    fly(0, {timed});
}}

void run_plain_update(void) {{ fly({timed}, {timed} + {epochs}); }}
"""


def _yardstick(part: LibraryPart) -> Peer:
    """The paper's epoch in plain C, without its own clock and `main`."""
    source = (_SOURCES / "plain_epoch.c").read_text("utf-8")
    source = source[source.index("#include") : source.index("static double now")]
    arrays = {
        name: ctext.initializer(
            part.format.decode(signal, part.steps[0].inputs[name]).astype(np.float32).ravel()
        )
        for name, signal in (("steering", STEERING), ("desired", FIELD))
    }
    sizes = part.dimensions
    return Peer("yardstick", sizes, _YARDSTICK.format(*sizes, source=source, epochs=EPOCHS, **arrays))


def _plain_update(part: LibraryPart, sizes: Sizes) -> Peer:
    """The tracking update in plain C. It knows no missing measurement, so it gets an outlier instead."""

    def recorded(call: str, name: str, signal: Signal) -> NDArray[np.float32]:
        raw = [step.inputs[name] for step in part.steps if step.call == call]
        return np.nan_to_num(part.format.decode(signal, np.array(raw)), nan=-signal.limit).astype(np.float32)

    boresights = recorded("point", "direction", DIRECTION)
    readings = recorded("update", "measurements", MEASUREMENT)
    source = _UPDATE.format(
        macros="\n".join(f"#define {name} {value}" for name, value in macros(sizes).items()),
        source=(_SOURCES / "plain_update.c").read_text("utf-8"),
        start=ctext.initializer(structure(part)),
        boresights=ctext.initializer(boresights.ravel()),
        readings=ctext.initializer(readings.ravel()),
        timed=len(boresights) - EPOCHS,
        epochs=EPOCHS,
    )
    return Peer("plain-update", part.dimensions, source)


def peers_of(parts: Sequence[LibraryPart]) -> Iterator[Peer]:
    """The peer of each part that has one."""
    for part in parts:
        if part.name == "paper" and part.steps:
            yield _yardstick(part)
        elif isinstance(part.sizes, Sizes) and covers(part.sizes) and part.steps:
            yield _plain_update(part, part.sizes)
