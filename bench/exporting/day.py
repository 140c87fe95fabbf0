"""A day of service on an emulated Cortex-M4F in q15, whose codes must be the desk's at every update.

PYTHONPATH=tests python bench/exporting/day.py SCENARIO NETWORK [UPDATES_A_SECOND]

The scenario needs an envelope, a weight chip and built-in probes. It flies the terminal's constellation.
"""

import json
import sys
import tempfile
from pathlib import Path

from service import serve, write_image

from edgebf import example_text, load_network, load_scenario
from edgebf.benchmark.emulator import Emulator
from edgebf.firmware_model.export.targets import find_target

HOUR, terminal = 3600, json.loads(example_text("terminal"))
scenario = load_scenario(sys.argv[1])
network = load_network(sys.argv[2], scenario)
day = {
    **{key: terminal[key] for key in ("orbit", "handover")},
    "duration_s": 24 * HOUR,
    "update_hz": float(sys.argv[3]) if len(sys.argv) > 3 else scenario.update_hz,
    "beamformer.format": "q15",
    "impairments.failures": [{"element": 5, "at_s": 5.2 * HOUR}],
    "feedback.faults": [{"kind": "frozen", "probe": 1, "at_s": 9.7 * HOUR}],
}
scenario = scenario.replace(day)
with tempfile.TemporaryDirectory() as folder:
    emulator = Emulator(Path(folder), find_target("cortex-m4f"))
    part, saves_s = write_image(emulator, scenario), [hour * HOUR for hour in range(1, 24)]
    found = serve(emulator, part, scenario, network, channel_s=600, saves_s=saves_s, reboot_s=15.4 * HOUR)
print(found)
sys.exit((found.wrong, found.failed, found.failed_probes) != (0, [5], [1]))
