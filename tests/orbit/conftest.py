import pytest

from edgebf.scenario import load_scenario


@pytest.fixture(scope="session")
def reference(data):
    return load_scenario(data / "reference.json")


@pytest.fixture
def from_table(reference, tmp_path):
    def build(text, **changes):
        (tmp_path / "aim.csv").write_bytes(text.encode())
        return reference.replace({"orbit": {"pointing_file": tmp_path / "aim.csv"}, **changes})

    return build
