"""The reference scenario cut down to a 4x4 grid and a few seconds, so that tests share its kernels."""

import json
from pathlib import Path

from edgebf.scenario import Scenario

REFERENCE = json.loads((Path(__file__).parent / "data" / "reference.json").read_text())
SMALL = REFERENCE | {"duration_s": 4, "array": {"layout": "grid", "rows": 4, "columns": 4}}


def small(**changes):
    return Scenario.from_dict(SMALL | changes)


def small_file(folder, **changes):
    path = folder / "pass.json"
    path.write_text(json.dumps(SMALL | changes))
    return path
