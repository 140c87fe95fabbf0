"""Loading a folder that is not as `export` left it."""

import pytest
from damage import damaged

from edgebf.base.errors import InputError
from edgebf.firmware_model.export.binding import Binding

HEADER = """#ifndef EDGEBF_H
#include <stdint.h>
#define EDGEBF_STATE_BYTES 16 /* bytes */
enum { EDGEBF_ERROR_NULL = -1 };
typedef struct edgebf_state {
#if defined(__GNUC__)
    __attribute__((aligned(8)))
#endif
    int32_t build;
    float weights[2][3];
} edgebf_state;
int32_t edgebf_init(edgebf_state *state, int32_t state_bytes);
#endif
"""


@pytest.mark.filterwarnings("ignore::UserWarning")  # cffi remarks on some of the damage
def test_a_damaged_header_or_library_gets_one_message(tmp_path):
    (tmp_path / "libedgebf.so").write_bytes(b"not a library")
    blamed = set()
    for text in damaged(HEADER, 120, 1):
        (tmp_path / "edgebf.h").write_text(text, errors="replace")
        with pytest.raises(InputError) as refusal:
            Binding(tmp_path)
        blamed.add(str(refusal.value).partition(":")[0])
    assert blamed == {str(tmp_path / "edgebf.h"), str(tmp_path / "libedgebf.so")}
