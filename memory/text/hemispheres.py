"""Which time zones lie south of the equator, from the coordinates in the time zone database."""

from datetime import tzinfo
from functools import cache
from importlib.resources import files


@cache
def _load_southern_zones() -> frozenset[str]:
    def read_rows(name: str) -> list[list[str]]:
        lines = files("tzdata.zoneinfo").joinpath(name).read_text(encoding="utf-8").splitlines()
        return [line.split() for line in lines if line and not line.startswith("#")]

    is_southern = {row[2]: row[1].startswith("-") for row in read_rows("zone.tab")}
    # Older names, such as NZ, are links: "L TARGET NAME".
    aliases = {row[2]: is_southern.get(row[1], False) for row in read_rows("tzdata.zi") if row[0] == "L"}
    return frozenset(name for name, southern in (aliases | is_southern).items() if southern)


def is_southern(zone: tzinfo | None) -> bool:
    return getattr(zone, "key", None) in _load_southern_zones()
