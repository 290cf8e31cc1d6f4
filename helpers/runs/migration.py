"""Saved models of earlier formats, rewritten as trees of the present one. They keep their scores."""

from typing import Any

from helpers.models.caps import NINES
from helpers.models.features import RESERVED_LEVELS
from helpers.tables.names import names_a_person

_FIRST_YEAR = 1969  # Format 1 read every two-digit year as one of the hundred from here.


def migrated(node: Any, saved_format: int) -> Any:
    return _from_format_1(node) if saved_format == 1 else node


def _from_format_1(node: Any) -> Any:
    if isinstance(node, list):
        return [_from_format_1(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _from_format_1(item) for key, item in node.items()}
    given, learned = node.get("given", {}), node.get("learned", {})
    match node.get("class"):
        case "Cap":
            above = given.pop("codes_above")
            given["codes"] = [] if isinstance(above, dict) else [code for code in NINES if abs(code) > above]
        case "Outcome" if not given["positive"]:
            given |= {"positive": ["1"], "negative": ["0"]}
        case "Schema":
            given["formats"] = _formats([name for name, kind in _mapping(given["kinds"]).items() if kind == "date"])
        case "LogLayout":
            given |= {"refunds": _tree({}), "amount_per": "line", "anonymous": [], "one_currency": True}
            given["formats"] = _formats([_mapping(given["columns"])["date"]])
        case "TableFeatures" if learned:
            kept = _mapping(learned.pop("kept_"))
            levels = {name: known["given"]["levels"] for name, known in _mapping(learned["vocabularies_"]).items()}
            learned["levels_"] = _tree({name: _level_names(name, own[: kept[name]]) for name, own in levels.items()})
    return node


def _level_names(column: str, levels: list[str]) -> list[str]:
    """A saved encoder knows the levels by these names."""
    if names_a_person(column):
        return [f"level {number}" for number in range(1, len(levels) + 1)]
    return [f"{level} " if level in RESERVED_LEVELS else level for level in levels]


def _formats(dates: list[str]) -> dict[str, Any]:
    return {"class": "Formats", "given": {"first_years": _tree(dict.fromkeys(dates, _FIRST_YEAR))}, "learned": {}}


def _mapping(node: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(node["keys"], node["values"], strict=True))


def _tree(mapping: dict[str, Any]) -> dict[str, Any]:
    return {"keys": list(mapping), "values": list(mapping.values())}
