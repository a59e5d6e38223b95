"""Eleven families of recurring work on public tables, split by chance after all of them were written.

`TUNING` is `random.Random(0).sample(sorted(names), 4)` over the families' names. `REPORTED` is the other seven.
"""

from ..family import Family
from . import (
    busiest_commit_day,
    disaster_toll,
    fleet_economy,
    heating_demand,
    ice_swing,
    night_strikes,
    site_precipitation,
    taxi_takings,
    tip_payout,
    trading_range,
    transit_discoveries,
)

TUNING: tuple[Family, ...] = (
    busiest_commit_day.FAMILY,
    ice_swing.FAMILY,
    site_precipitation.FAMILY,
    transit_discoveries.FAMILY,
)

REPORTED: tuple[Family, ...] = (
    disaster_toll.FAMILY,
    fleet_economy.FAMILY,
    heating_demand.FAMILY,
    night_strikes.FAMILY,
    taxi_takings.FAMILY,
    tip_payout.FAMILY,
    trading_range.FAMILY,
)
