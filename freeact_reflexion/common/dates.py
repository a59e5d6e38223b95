"""Times as they are stored, and as people read them. An empty string is a time that is not known."""

from datetime import UTC, datetime

from ..errors import InputError


def now() -> str:
    return datetime.now(UTC).isoformat()


def in_utc(time: str) -> str:
    """In the one spelling that sorts."""
    if not time:
        return ""
    try:
        moment = datetime.fromisoformat(time)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        raise InputError(f"A time is written as 2025-04-01 or 2025-04-01T09:30:00+00:00, not {time[:40]!r}.") from None


def local_date(time: str) -> str:
    """The day of an ISO time in the user's time zone."""
    try:
        return datetime.fromisoformat(time).astimezone().date().isoformat()
    except (ValueError, OverflowError):
        return ""
