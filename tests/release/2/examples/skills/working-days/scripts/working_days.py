from datetime import date, timedelta


def working_days(first: str, last: str) -> int:
    """Count the days from Monday to Friday between two dates, written as YYYY-MM-DD."""
    start, end = date.fromisoformat(first), date.fromisoformat(last)
    return sum((start + timedelta(days)).weekday() < 5 for days in range((end - start).days + 1))
