"""A time zone as its IANA name, or as its offset in seconds."""

from __future__ import annotations

import datetime
import zoneinfo


def name_of(zone: datetime.tzinfo | None) -> str | float | None:
    if zone is None:
        return None
    # These attributes belong to zoneinfo, pytz and dateutil.
    from_file = str(getattr(zone, "_filename", "")).partition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or from_file:
        return str(name)
    if (offset := zone.utcoffset(None)) is None:
        raise ValueError(f"the time zone {zone!r} has neither a name nor a fixed offset")
    return offset.total_seconds()


def zone(name: str | float | None) -> datetime.tzinfo | None:
    """pandas is never given the name, since it would take some for the path of a file."""
    if name is None:
        return None
    return zoneinfo.ZoneInfo(name) if isinstance(name, str) else datetime.timezone(datetime.timedelta(seconds=name))
