"""Emulated instruments on loopback, with a simulated plant behind them.

They speak the instruments' own protocols to the real client libraries. What they know of the array comes only
from the registers that were written, and from where the rotator stands.
"""

import json
import re
import socket
import socketserver
import struct
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

import numpy as np

from edgebf import Plant, build_array

DTD = """<?xml version="1.0" encoding="utf-8"?><!DOCTYPE context [
<!ELEMENT context (device)*><!ELEMENT device (channel | attribute | debug-attribute)*>
<!ELEMENT channel (scan-element?, attribute*)><!ELEMENT attribute EMPTY><!ELEMENT scan-element EMPTY>
<!ELEMENT debug-attribute EMPTY><!ATTLIST context name CDATA #REQUIRED>
<!ATTLIST device id CDATA #REQUIRED name CDATA #IMPLIED label CDATA #IMPLIED>
<!ATTLIST channel id CDATA #REQUIRED type (input|output) #REQUIRED name CDATA #IMPLIED>
<!ATTLIST scan-element index CDATA #REQUIRED format CDATA #REQUIRED>
<!ATTLIST attribute name CDATA #REQUIRED><!ATTLIST debug-attribute name CDATA #REQUIRED>]>"""
CHIP = """beam_mem_enable bias_ctrl bias_current_rx bias_current_rx_lna bias_current_tx bias_current_tx_drv
bias_enable bias_mem_enable lna_bias_off lna_bias_on lna_bias_out_enable pol reset rx_en rx_lna_enable
rx_load_spi rx_vga_enable rx_vm_enable sequencer_enable sw_drv_en_pol sw_drv_en_tr sw_drv_tr_state tr_source
tr_spi tx_drv_enable tx_en tx_load_spi tx_vga_enable tx_vm_enable"""
CHANNEL = "attenuation hardwaregain phase powerdown pa_bias_off pa_bias_on"
PHASER_WIRING = [6, 7, 4, 5, 2, 3, 0, 1]  # the element on each channel of BEAM0 and then BEAM1
PINS = ["vctrl_1", "vctrl_2", "div_mr", "div_s0", "div_s1", "div_s2", "rx_load", "tr", "tx_sw", "muxout"]


def wait_for(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def write_gain_file(path):
    """The emulated chips' gain, with their attenuators out."""
    path.write_text(
        "register,gain (dB)\n" + "".join(f"{128 + k},{20 * np.log10(k)}\n" for k in range(1, 128))
    )
    return str(path)


class Clock:
    """Time that passes only in sleep, so that a pass takes none."""

    def __init__(self, at=0.0):
        self.now, self.watch = at, lambda: None
        self.time = self.monotonic = self.perf_counter = lambda: self.now

    def sleep(self, seconds):
        self.watch()
        self.now += max(seconds, 1e-4)


class Server(socketserver.ThreadingTCPServer):
    """`pull` cuts its cable, and `plug` puts it back."""

    daemon_threads, block_on_close = True, False

    def __init__(self, bench):
        super().__init__(("127.0.0.1", 0), None)
        self.bench, self.port, self.clients, self.contacts, self.plugged = (
            bench,
            self.server_address[1],
            set(),
            0,
            True,
        )
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        bench.stack.callback(self.server_close)
        bench.stack.callback(self.shutdown)

    def finish_request(self, client, _):
        self.contacts += 1
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # ends with a reset
        self.clients.add(client)
        with suppress(OSError), client.makefile("rb") as lines:
            while self.plugged and (line := lines.readline()) and client in self.clients:
                if (
                    line.strip()
                    and (answer := self.answer(line.decode().strip(), lines))
                    and client in self.clients
                ):
                    client.sendall(answer)

    def shutdown_request(self, client):
        client.close()

    def pull(self, for_good=False):
        self.plugged, clients, self.clients = not for_good, self.clients, set()
        for client in clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RD)

    def plug(self):
        self.plugged = True


def _named(tag, names):
    return "".join(f'<{tag} name="{name}"/>' for name in names.split())


def _channel(name, kind, attributes="", label=None, index=None):
    scan = "" if index is None else f'<scan-element index="{index}" format="le:S12/16&gt;&gt;0"/>'
    label = f' name="{label}"' if label else ""
    return f'<channel id="{name}" type="{kind}"{label}>{scan}{_named("attribute", attributes)}</channel>'


def _device(key, name, channels, attributes="", debug=""):
    inside = "".join(channels) + _named("attribute", attributes) + _named("debug-attribute", debug)
    return f'<device id="{key}" name="{name}" label="{key}">{inside}</device>'


class Iiod(Server):
    """The text protocol of libiio's daemon."""

    def __init__(self, bench, devices, values):
        self.xml, self.values = f'{DTD}<context name="local">{"".join(devices)}</context>'.encode(), values
        super().__init__(bench)
        self.address = f"ip:127.0.0.1:{self.port}"

    def answer(self, line, lines):
        command, *words = line.split()
        if command == "VERSION":
            return b"0.24.emulate\n"
        if command == "PRINT":
            return b"%d\n%s\n" % (len(self.xml), self.xml)
        if command == "READ":
            value = self.values.get(tuple(words), "0").encode() + b"\0"
            return b"%d\n%s\n" % (len(value), value)
        if command == "WRITE":
            self.values[key := tuple(words[:-1])] = lines.read(int(words[-1])).rstrip(b"\0").decode()
            self.written(key)
            return words[-1].encode() + b"\n"
        if command == "OPEN":
            self.mask = words[2]
        if command == "READBUF":
            samples = self.capture(int(self.mask, 16).bit_count() // 2, int(words[1]))
            return b"%d\n%s\n%s" % (len(samples), self.mask.encode(), samples)
        return b"0\n" if command in ("TIMEOUT", "OPEN", "CLOSE", "SET") else b"-22\n"

    def written(self, key):
        pass

    def number(self, *key):
        return float(self.values.get(key, "0").split()[0])


class Chips(Iiod):
    """ADAR1000s, whose gain and phase act only once latched. With `phaser`, the rest of that board too."""

    def __init__(self, bench, phaser=False):
        count = bench.plant.array.elements
        self.labels = ["BEAM0", "BEAM1"] if phaser else [f"csb1_chip{k + 1}" for k in range(-(-count // 4))]
        self.wiring, self.latched, self.history = PHASER_WIRING if phaser else range(count), {}, []
        channels = [_channel(f"voltage{k}", kind, CHANNEL) for k in range(4) for kind in ("input", "output")]
        devices, values = (
            [_device(x, "adar1000", channels, CHIP, "direct_reg_access") for x in self.labels],
            {},
        )
        if phaser:
            ramp = "frequency powerdown ramp_mode ramp_mode_available frequency_deviation_range "
            ramp += "frequency_deviation_step frequency_deviation_time"
            debug = "delay-start-word delay-clk-sel-pfd-x-clk1-enable delay-start-enable ramp-delay-enable "
            debug += "txdata-trigger-delay-enable single-full-triangle-enable txdata-trigger-enable"
            debug = " ".join(f"adi,{each}" for each in debug.split())
            pins = [_channel(f"voltage{k}", "output", "raw label") for k in range(len(PINS))]
            devices += [
                _device("pll", "adf4159", [_channel("altvoltage0", "output", ramp)], debug=debug),
                _device("pins", "one-bit-adc-dac", pins),
                _device("monitor", "ad7291", [_channel("voltage0", "input", "raw scale")]),
            ]
            values = {("pins", "OUTPUT", f"voltage{k}", "label"): pin for k, pin in enumerate(PINS)}
            values["pll", "OUTPUT", "altvoltage0", "ramp_mode_available"] = "disabled"
        super().__init__(bench, devices, values)

    def written(self, key):
        if key[1] in ("tx_load_spi", "rx_load_spi"):
            side = "OUTPUT" if key[1][0] == "t" else "INPUT"
            for k in range(4):
                gain, full, phase = (
                    self.number(key[0], side, f"voltage{k}", x)
                    for x in ("hardwaregain", "attenuation", "phase")
                )
                turn = np.exp(1j * self.bench.phase_sign * np.radians(phase))
                self.latched[key[0], side, k] = gain / 127 * (1 if full else 0.07) * turn
        if key[1] == "tx_en" and [self.transmitting] != self.history[-1:]:
            self.history.append(self.transmitting)

    @property
    def transmitting(self):
        return any(self.number(chip, "tx_en") for chip in self.labels)

    def weights(self):
        weights = np.zeros(len(self.wiring), complex)
        for channel, element in enumerate(self.wiring):
            chip, k = self.labels[channel // 4], channel % 4
            side, enable = ("OUTPUT", "tx_en") if self.number(chip, "tr_spi") else ("INPUT", "rx_en")
            if self.number(chip, enable) and not self.number(chip, side, f"voltage{k}", "powerdown"):
                weights[element] = self.latched.get((chip, side, k), 0)
        return self.bench.plant.full_scale * weights


class Radio(Iiod):
    """A PlutoSDR. `tones` gives the frequency at its inputs and each one's phasor, against full scale."""

    def __init__(self, bench, tones, channels=2):
        self.tones, both = tones, range(channels)
        gains = "hardwaregain gain_control_mode sampling_frequency rf_bandwidth"
        phy = [_channel(f"voltage{k}", kind, gains) for k in both for kind in ("input", "output")]
        phy += [_channel(f"altvoltage{k}", "output", "frequency powerdown") for k in range(2)]
        names = [f"TX{k + 1}_{part}_F{tone}" for k in both for part in "IQ" for tone in (1, 2)]
        dds = [
            _channel(f"altvoltage{k}", "output", "raw scale phase frequency", x) for k, x in enumerate(names)
        ]
        adc = [_channel(f"voltage{k}", "input", index=k) for k in range(2 * channels)]
        devices = [
            _device(
                "phy",
                "ad9361-phy",
                [*phy, _channel("out", "input", "voltage_filter_fir_en")],
                "filter_fir_config",
            ),
            _device("dds", "cf-ad9361-dds-core-lpc", dds),
            _device("adc", "cf-ad9361-lpc", adc),
        ]
        values = {("phy", "OUTPUT", f"voltage{k}", "hardwaregain"): "-10.000000 dB" for k in both}
        super().__init__(
            bench, devices, values | {("phy", "INPUT", "voltage0", "sampling_frequency"): "600000"}
        )

    @property
    def transmitting(self):
        return not self.number("phy", "OUTPUT", "altvoltage1", "powerdown")

    def sent(self, channel=0):
        """The frequency and the amplitude of its tone."""
        offset, scale = (
            self.number("dds", "OUTPUT", f"altvoltage{4 * channel}", x) for x in ("frequency", "scale")
        )
        gain_db = self.number("phy", "OUTPUT", f"voltage{channel}", "hardwaregain")
        return self.number(
            "phy", "OUTPUT", "altvoltage1", "frequency"
        ) + offset, self.transmitting * scale * 10 ** (gain_db / 20)

    def capture(self, inputs, size):
        (hertz, phasors), rate = self.tones(), self.number("phy", "INPUT", "voltage0", "sampling_frequency")
        offset, random = hertz - self.number("phy", "OUTPUT", "altvoltage0", "frequency"), self.bench.random
        turns = offset / rate * np.arange(size // 4 // inputs) + random.random()  # no capture is triggered
        wave = 2047 * np.outer(np.exp(2j * np.pi * turns), phasors[:inputs]) * (abs(offset) < 0.3 * rate) + 20
        noisy = wave.view(float) + random.normal(0, 1, (len(wave), 2 * inputs))
        return noisy.round().clip(-2048, 2047).astype("<i2").tobytes()


_STEADY = r"|SENS1:AVER:STATE OFF|SENS1:BWID \d+"
KNOWN = {  # commands that change nothing in the emulation
    "pna": "FORM ASC,0|TRIG:SOUR IMM|SENS1:SWE:(MODE HOLD|TYPE CW|POIN 1)" + _STEADY,
    "zna": "FORM ASC,0|INIT1:CONT OFF|SENS1:SWE:(TYPE POIN|POIN 1)" + _STEADY,
    "cmt": "FORM:DATA ASC|TRIG:SOUR BUS|INIT1:CONT ON|CALC1:PAR1:SEL|"
    "SENS1:(SWE:TYPE LIN|SWE:POIN 2|FREQ:SPAN 0)" + _STEADY,
    "spectrum": r"INIT:CONT OFF|UNIT:POW DBM|CALC:MARK:(STAT ON|MAX)|BAND:RES \d+",
    "power_meter": "INIT:CONT OFF|UNIT:POW DBM",
}
TRIGGERS = {
    "pna": "SENS1:SWE:MODE SING",
    "zna": "INIT1:IMM",
    "cmt": "TRIG:SING",
    "spectrum": "INIT",
    "power_meter": "READ?",
}


class ScpiBox(Server):
    """One dialect of SCPI. Data are those of the last triggered sweep, and anything unknown is an error."""

    def __init__(self, bench, kind):
        self.kind, self.transmitting, self.dbm, self.errors, self.traces, self.selected = (
            kind,
            False,
            0,
            [],
            {},
            None,
        )
        self.hertz, self.data, self.closed = bench.plant.condition.frequency_hz, 0j, None
        super().__init__(bench)
        self.address = f"TCPIP::127.0.0.1::{self.port}::SOCKET"

    def answer(self, line, _):
        answers = [self.obey(command.lstrip(":")) for command in line.split(";")]
        return (";".join(filter(None, answers)) + "\n").encode() if any(answers) else None

    def obey(self, command):
        head, _, rest = command.partition(" ")
        if command == TRIGGERS.get(self.kind):
            source = self.bench.generator or self
            level = 10 ** (source.dbm / 20) if self.bench.generator else 1
            self.data = source.transmitting * level * self.bench.heard(self.selected, source.hertz)
            self.data *= abs(source.hertz - self.hertz) < 1e5
        elif command == "*CLS":
            self.errors.clear()
        elif head == "OUTP":
            self.transmitting = rest == "ON"
        elif head in ("SENS1:FREQ:CW", "SENS1:FREQ:CENT", "FREQ:CENT", "SENS:FREQ", "FREQ"):
            self.hertz = float(rest)
        elif head in ("SOUR1:POW", "POW") and float(rest) <= 10:
            self.dbm = float(rest)
        elif (
            head == {"pna": "CALC1:PAR:EXT", "zna": "CALC1:PAR:SDEF"}.get(self.kind)
            and rest.split(",")[0] not in self.traces
        ):
            self.traces[rest.split(",")[0]] = rest.split(",")[1].strip("'")
        elif head == "CALC1:PAR:DEL" and rest in self.traces:
            del self.traces[rest]
        elif head in ("CALC1:PAR:SEL", "CALC1:PAR1:DEF"):
            self.selected = rest if self.kind == "cmt" else self.traces[rest]
        elif head == "ROUT:CLOS" and self.kind == "switch":
            self.bench.switched = f"S{rest.strip('(@)')}1"
        elif not (head.endswith("?") or command == "*WAI" or re.fullmatch(KNOWN.get(self.kind, ""), command)):
            self.errors.append('-222,"Data out of range"')
        pair = f"{self.data.real:+.9E},{self.data.imag:+.9E}"
        if command == "SYST:ERR?":
            return self.errors.pop() if self.errors else '+0,"No error"'
        if command in ("READ?", "CALC:MARK:Y?"):
            return f"{20 * np.log10(abs(self.data) + 1e-9):.4f}"
        answers = {"CALC1:DATA? SDATA": pair, "CALC1:SEL:DATA:SDAT?": f"{pair},{pair}"}
        return (answers | {"*OPC?": "+1", "OUTP?": str(int(self.transmitting))}).get(command)


class Rotator(Server):
    """An Easycomm II controller, for the real `rotctld` to drive. It arrives on the second time of asking."""

    def __init__(self, bench, rotctld):
        self.at, self.steps, self.stuck = np.array([180.0, 90.0]), [], False
        super().__init__(bench)
        self.address = start_rotctld(bench.stack, rotctld, "-m", "202", "-r", f"127.0.0.1:{self.port}")

    def answer(self, line, _):
        if target := re.match(r"AZ([\d.]+) EL([\d.]+)", line):
            target = np.array(target.groups(), float)
            self.steps = [(self.at + target) / 2, target]
        elif line == "AZ EL":
            self.at = self.steps.pop(0) if self.steps and not self.stuck else self.at
            return "AZ{:.1f} EL{:.1f}\n".format(*self.at).encode()
        return None

    def frame(self):
        """The array's axes, as rows of east, north and up. The horn is due north."""
        azimuth, elevation = np.radians(self.at - [180, 90])
        (c, s), (d, t) = ((np.cos(x), np.sin(x)) for x in (azimuth, elevation))
        clockwise, tipped = [[c, s, 0], [-s, c, 0], [0, 0, 1]], [[1, 0, 0], [0, d, -t], [0, t, d]]
        return (np.array(clockwise) @ tipped @ np.array([[-1, 0, 0], [0, 0, 1], [0, 1, 0]]).T).T


def start_rotctld(stack, rotctld, *options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen(
        [rotctld, "-T", "127.0.0.1", "-t", str(port), *options], stderr=subprocess.DEVNULL
    )
    stack.callback(process.wait)
    stack.callback(process.kill)

    def listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    wait_for(listening)
    return f"127.0.0.1:{port}"


class Bench:
    """A scenario's plant in a room. Its cable's phase drifts by `drift_deg` at each reading."""

    def __init__(self, scenario, phaser=False, phase_sign=1, drift_deg=0.0):
        self.plant, self.stack = Plant(scenario, build_array(scenario)), ExitStack()
        self.phase_sign, self.drift_deg, self.random = phase_sign, drift_deg, np.random.default_rng(0)
        self.chips, self.rotator, self.generator, self.switched = Chips(self, phaser), None, None, None
        self.horn, self.readings, self.events = np.array([0.0, 0, 1]), 0, {}
        self.horn_deg = 0  # its polarisation, if there is no rotator
        self.errors = np.ones(self.plant.array.elements, complex)  # that the channels gain later
        self.heard(None, scenario.frequency_hz)  # compiles the plant, for which no instrument would wait
        self.readings = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stack.close()

    def heard(self, parameter, hertz, part=slice(None)):
        """S21 is the horn, S31 its second port, and S41 on are the built-in probes."""
        self.readings += 1
        self.events.pop(self.readings, lambda: None)()
        port, plant = int((self.switched or parameter or "S21")[1]), self.plant
        weights = np.zeros(plant.array.elements, complex)
        weights[part] = (self.errors * self.chips.weights())[part]
        cable = 0.01 * np.exp(1j * np.radians(40 + self.drift_deg * self.readings))

        def field(direction, polarisation=None):
            point = vars(plant.condition) | {"frequency_hz": hertz, "polarisation": polarisation}
            plant.apply(weights, None, type(plant.condition)(**point))
            return plant.read(direction)

        if port > 3:
            return cable * field(None)[port - 4]
        turn = np.radians(self.horn_deg + 90 * (port - 2))
        frame = self.rotator.frame() if self.rotator else np.eye(3)
        direction = frame @ [0, 1, 0] if self.rotator else self.horn
        wire = (
            frame @ [[-1, 0, 0], [0, 0, 1]][port - 2]
            if self.rotator
            else np.array([np.cos(turn), np.sin(turn), 0])
        )
        theta, phi = np.arccos(direction[2].clip(-1, 1)), np.arctan2(direction[1], direction[0])
        down = np.array([np.cos(theta) * np.cos(phi), np.cos(theta) * np.sin(phi), -np.sin(theta)])
        around = np.array([-np.sin(phi), np.cos(phi), 0])
        x, y = down * np.cos(phi) - around * np.sin(phi), down * np.sin(phi) + around * np.cos(phi)
        if not plant.array.patterns:
            return cable * field(direction[None])[0] * (wire @ x)
        return cable * (
            field(direction[None], "x")[0] * (wire @ x) + field(direction[None], "y")[0] * (wire @ y)
        )

    def rig_file(self, path, mode="transmit", **parts):
        array = {"kind": "adar1000", "chips": self.chips.labels, "mode": mode}
        array = {"kind": "phaser"} if "BEAM0" in self.chips.labels else array
        if self.rotator:
            place = {"address": self.rotator.address, "broadside_deg": [180, 90], "settle_s": 0}
            parts["positioner"] = {"axes": 2} | place | parts.get("positioner", {})
        path.write_text(json.dumps({"array": array | {"address": self.chips.address}, **parts}))
        return path

    def with_analyser(self, path, kind="pna", inputs=None, **parts):
        self.analyser = ScpiBox(self, kind)
        receiver = {"kind": kind, "address": self.analyser.address, "power_dbm": -20} | (inputs or {})
        return self.rig_file(path, receiver=receiver, **parts)

    @property
    def transmitting(self):
        return self.chips.transmitting or self.analyser.transmitting
