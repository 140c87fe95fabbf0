"""What every section of a scenario shares: frozen, finite, and strict about its keys."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticCustomError


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else all of them."""
    spelt = {choice.lower(): choice for choice in choices}
    word = word.lower()[:80]
    # A key that is cut short, or lacks its unit, is far from the right one by edit distance.
    longer = [key for key in spelt if len(word) > 2 and key.startswith(word)]
    nearest = longer or get_close_matches(word, spelt, n=1)
    if nearest:
        return f"did you mean {' or '.join(repr(spelt[key]) for key in nearest)}?"
    return f"choose from {', '.join(spelt.values())}"


def _leaves(annotation: Any) -> list[Any]:
    """The plain types and literal values inside an annotation."""
    inner = get_args(annotation)[:1] if get_origin(annotation) is Annotated else get_args(annotation)
    if get_origin(annotation) is Literal:
        return list(inner)
    return [leaf for part in inner for leaf in _leaves(part)] if inner else [annotation]


class Section(BaseModel):
    """A group of scenario keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @property
    def files(self) -> list[Path]:
        """Every file that these keys name."""
        found: list[Path] = []
        for _, value in self:
            for item in value if isinstance(value, tuple) else (value,):
                found += item.files if isinstance(item, Section) else [item] if isinstance(item, Path) else []
        return found

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in keys:
                    context = {"key": str(key)[:80], "hint": suggest(str(key), keys)}
                    raise PydanticCustomError("unknown_key", "unknown key; {hint}", context)
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        """Take a choice in any letter case, and keep `true` from passing for the number 1."""
        leaves = _leaves(cls.model_fields[str(info.field_name)].annotation)
        items = value if isinstance(value, list | tuple) else [value]
        if bool not in leaves and any(isinstance(item, bool) for item in items):
            raise ValueError("true and false have no meaning here")
        choices = [leaf for leaf in leaves if isinstance(leaf, str)]
        if isinstance(value, str) and choices:
            for choice in choices:
                if choice.lower() == value.strip().lower():
                    return choice
            if all(isinstance(leaf, str) or leaf is type(None) for leaf in leaves):
                raise ValueError(f"unknown choice {value[:80]!r}; {suggest(value, choices)}")
        return value


def refuse_unused(section: Section, keys: tuple[str, ...], reason: str) -> None:
    """Refuse a key that was changed from its default and would have no effect."""
    for key in keys:
        if getattr(section, key) != type(section).model_fields[key].default:
            raise ValueError(f"{key} {reason}")


def _beside_scenario(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path).absolute()


FilePath = Annotated[Path, AfterValidator(_beside_scenario)]
"""A path that is written relative to the scenario file, and held as an absolute one."""
