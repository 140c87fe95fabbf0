"""The benchmark's plain C peers, set up on the data that `bench.c` gives the library."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edgebf.firmware_model.export import ctext
from edgebf.firmware_model.export.part import Part
from edgebf.firmware_model.export.timed import EPOCHS, Peer
from edgebf.kernels.paper.layout import FIELD, STEERING

_SOURCES = Path(__file__).parents[1] / "benchmark"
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
}}

void run_yardstick(void) {{
    for (int k = 0; k < {epochs}; k++) yardstick_error = epoch(&net, &given);
}}
"""


def _sizes(part: Part) -> tuple[int, int, int]:
    elements, neurons, sensors = (int(part.constants[name][0]) for name in ("ELEMENTS", "NEURONS", "SENSORS"))
    return elements, neurons, sensors


def _yardstick(part: Part) -> Peer:
    """The paper's epoch in plain C, without its own clock and `main`."""
    source = (_SOURCES / "plain_epoch.c").read_text("utf-8")
    source = source[source.index("#include") : source.index("static double now")]
    arrays = {
        name: ctext.initializer(
            part.format.decode(signal, part.steps[0].inputs[name]).astype(np.float32).ravel()
        )
        for name, signal in (("steering", STEERING), ("desired", FIELD))
    }
    sizes = _sizes(part)
    return Peer("yardstick", sizes, _YARDSTICK.format(*sizes, source=source, epochs=EPOCHS, **arrays))


def peers_of(parts: Sequence[Part]) -> Iterator[Peer]:
    """The peer of each part that has one."""
    for part in parts:
        if part.name == "paper" and part.steps:
            yield _yardstick(part)
