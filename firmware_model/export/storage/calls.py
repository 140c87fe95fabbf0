"""The calls that every state has: init, check, save and restore. One with a network has more."""

from dataclasses import replace

from edgebf.firmware_model.export.memory_map import MemoryMap
from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg
from edgebf.firmware_model.export.storage.integrity import check
from edgebf.firmware_model.export.storage.restoring import load, restore, restore_stable
from edgebf.firmware_model.export.storage.saving import save
from edgebf.firmware_model.export.storage.starting import init
from edgebf.firmware_model.export.storage.store import SAVING, resume, save_page


def storage_calls(memory: MemoryMap) -> list[Call]:
    """Their bodies take the memory map and the checks in place of the sizes."""

    def size(name: str, of: str) -> CountArg:
        return CountArg(name, f"how many bytes `{of}` has", most=(1 << 31) - 1)

    def buffer(name: str, count: str, doc: str, output: bool = False) -> tuple[ArrayArg, CountArg]:
        return ArrayArg(name, doc, None, 1, output, per=count, integer="uint8"), size(count, name)

    stable, loader = memory.part.stable, memory.part.loader
    written = "what save wrote" + ", in this release or an earlier one" * bool(stable)
    restoring = Call.of(restore, *buffer("saved", "saved_bytes", written))
    room = buffer("saved", "saved_bytes", "at least SAVED_BYTES, at any alignment", output=True)
    calls = [Call.of(init, size("state_bytes", "state")), Call.of(check), Call.of(save, *room, const=True)]
    calls.append(replace(restoring, body=restore_stable) if stable else restoring)
    if not loader:
        return calls
    stays = " The weights are used IN PLACE: the bytes must stay there, unchanged, while this state is used."
    alignment = f"a multiple of {memory.least_alignment}" if loader.in_place else "any alignment"
    where = f"what `edgebf pack` wrote, or what save wrote in any build, at {alignment}"
    loading = Call.of(load, *buffer("bytes", "count", where))
    calls.append(replace(loading, doc=loading.doc + stays * loader.in_place))
    if loader.learns or loader.drift:
        store = buffer("store", "store_bytes", "two halves, each of whole pages and at least SAVED_BYTES")
        page = buffer("page", "page_bytes", "room for one page, whose size is a power of two", output=True)
        saving = ArrayArg(
            "saving",
            "all zeros at first; each call reads it and moves it on",
            None,
            len(SAVING),
            True,
            members=SAVING,
        )
        calls += [Call.of(save_page, saving, *store, *page, const=True), Call.of(resume, *store)]
    return calls
