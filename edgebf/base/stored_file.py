"""What edgebf saves for later: one JSON object that begins with its format and version."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from edgebf.base.errors import InputError
from edgebf.base.files import MIB, atomic_file, read_json_text


class _Header(BaseModel):
    """What every version of every format begins with."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    format: str
    version: int


class StoredFile(_Header):
    """A format's fields. Mark long lists `fail_fast`, so that a broken file stops at its first fault."""

    model_config = ConfigDict(extra="forbid")

    KIND: ClassVar[str]
    LIMIT_MIB: ClassVar[int]
    VERSION: ClassVar[int] = 1  # earlier ones open too, so give each field that a version adds a default

    @classmethod
    def write(cls, path: str | Path, **fields: Any) -> None:
        """Save the fields, unless `read` would refuse them."""
        try:
            stored = cls(format=f"edgebf-{cls.KIND}", version=cls.VERSION, **fields)
        except ValidationError as error:
            raise InputError(f"{path}: this {cls.KIND} cannot be saved: {_first_fault(error)}") from None
        content = stored.model_dump_json().encode() + b"\n"
        if len(content) > cls.LIMIT_MIB * MIB:
            raise InputError(f"{path}: this {cls.KIND} is larger than the limit of {cls.LIMIT_MIB} MiB")
        with atomic_file(Path(path), kind=f"a saved {cls.KIND}") as scratch:
            scratch.write_bytes(content)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Load a file of this format, of this version or an earlier one."""
        text, foreign = read_json_text(Path(path), cls.LIMIT_MIB), f"{path}: not an edgebf {cls.KIND} file"
        try:
            header = _Header.model_validate_json(text)
        except ValidationError as error:
            raise InputError(f"{foreign}: {_first_fault(error)}") from None
        if header.format != f"edgebf-{cls.KIND}":
            raise InputError(f"{foreign}: its format is {header.format[:40]!r}")
        if not 1 <= header.version <= cls.VERSION:
            version = str(header.version)[:40]
            raise InputError(
                f"{path}: version {version} is not known to this edgebf, which reads up to {cls.VERSION}"
            )
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise InputError(f"{path}: {_first_fault(error)}") from None


def _first_fault(error: ValidationError) -> str:
    fault = error.errors(include_url=False, include_input=False)[0]
    place, cause = ".".join(map(str, fault["loc"]))[:80], fault["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause
