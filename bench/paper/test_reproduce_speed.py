"""Time of the whole reproduction, with and without its figures, once the kernels are compiled."""

import pytest

from edgebf.paper import reproduce, write_reproduction


@pytest.mark.parametrize("number_format", ["float32", "q31", "q15"])
def test_tables(benchmark, number_format):
    result = benchmark.pedantic(reproduce, (number_format,), rounds=3, warmup_rounds=1)
    assert result.summary()["grid"]["cmm-rbf"]["radiated_mse_db"] < -20


def test_figures(benchmark, tmp_path):
    benchmark.pedantic(write_reproduction, (tmp_path, reproduce()), rounds=3)
    assert len(list(tmp_path.glob("*.png"))) == 3
