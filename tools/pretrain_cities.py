"""An endless supply of small cities to pre-train on: parts of real ones, disturbed, and invented ones.

Thirteen data sets are too few to learn from as they are. Every change here keeps counts whole, with
noise of the size that counts of their level have.
"""

from dataclasses import dataclass, replace

import numpy as np

from keras_st.data.clock import DAY_MINUTES, to_minutes
from keras_st.data.demand.calendar import holiday_days
from keras_st.inputs.demand.days import City

STRETCH_DAYS = 84
INVENTED_SHARE = 0.12
DISTURBED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Town(City):
    """A city to learn from, where the regions that are not `scored` only add to its total."""

    scored: np.ndarray

    @property
    def days(self):
        return len(self.counts) / self.day


def read_city(path):
    with np.load(path) as file:
        counts, start = file["values"].astype(np.float32), np.datetime64(str(file["start"]))
        observed = file["observed"].astype(bool) if "observed" in file else np.ones(len(counts), bool)
        points = np.full((counts.shape[1], 2), np.nan)
        if "lat" in file:
            points = np.c_[file["lat"], file["lon"]]
        holidays = holiday_days(str(file["holidays"]), start.item().year - 1, start.item().year + 3)
        known = np.broadcast_to(observed[:, None], counts.shape[:2])
        return Town(
            counts,
            known,
            int(to_minutes(start)),
            DAY_MINUTES // int(file["step_minutes"]),
            holidays,
            points,
            np.ones(len(points), bool),
        )


def draw_city(real, day, regions, channels, rng):
    """A city with that many steps a day, regions and channels."""
    fitting = [city for city in real if city.counts.shape[2] >= channels]
    if not fitting or rng.random() < (0.5 if day > 96 else INVENTED_SHARE):
        return with_gaps(disturbed(invented(day, regions, channels, rng), rng, 0.6), rng)
    # Long and large sets have more to teach, and steps that were counted beat steps that were split.
    sizes = [min(c.days, 250) ** 0.5 * c.counts.shape[1] ** 0.25 * (1 + (c.day >= day > 24)) for c in fitting]
    city = part_of(fitting[rng.choice(len(fitting), p=np.divide(sizes, sum(sizes)))], regions, channels, rng)
    if (level := np.median(city.counts.mean(0)) * city.day / day) > 3 and rng.random() < 0.35:
        city = scaled(city, log_uniform(max(0.7 / level, 0.005), 1, rng), rng)
    if rng.random() < DISTURBED_SHARE:
        city = disturbed(city, rng, 0.3)
    city = with_gaps(restepped(city, day, rng), rng)
    shift = rng.integers(-2, 3) * 60 * (day >= 24) * (rng.random() < 0.5)
    return replace(city, start=city.start + shift, holidays=city.holidays if rng.random() < 0.9 else [])


def part_of(city, regions, channels, rng):
    """Some weeks of some regions or districts. One more region holds the rest, so that the city is whole."""
    first = rng.integers(-28, max(int(city.days) - STRETCH_DAYS, 0) + 29)
    first = min(max(first, 0), max(int(city.days) - STRETCH_DAYS, 0)) * city.day
    steps, count = slice(first, first + STRETCH_DAYS * city.day), city.counts.shape[1]
    counts = city.counts[steps][..., rng.permutation(city.counts.shape[2])[:channels]]
    points = np.nan_to_num(city.positions, nan=0) + 1e-6 * rng.standard_normal((count, 2))
    points[:, 1] *= np.cos(np.radians(points[:, 0].mean()))
    apart = np.linalg.norm(points[:, None] - points, axis=-1)
    appeal = counts[::5].mean((0, 2)) ** 0.5 + 1e-6
    closeness = np.argsort(np.argsort(apart[rng.choice(count, p=appeal / appeal.sum())])) / regions
    picked = np.resize(np.argsort(closeness - np.log(appeal) - rng.gumbel(size=count)), regions)

    members = np.eye(count, dtype=np.float32)[picked]
    merged = (
        np.arange(regions) >= count
        if rng.random() < (0.75 if appeal.mean() > 1.5 else 0.45)
        else np.ones(regions, bool)
    )
    nearby = np.argsort(np.argsort(apart[picked], 1), 1) < rng.integers(3, 12)
    members[merged] = np.maximum(members, nearby & (rng.random(nearby.shape) < 0.5))[merged]
    points, scored = city.positions[picked] + 1e-5 * rng.standard_normal((regions, 2)), np.ones(regions, bool)
    if regions > 8 and count > regions and rng.random() < 0.8:
        members[-1], points[-1], scored[-1] = 1 - members[:-1].max(0), np.nan, False
    if rng.random() < 0.15:
        points[:] = np.nan
    known = np.repeat(city.known[steps, :1], regions, 1)
    summed = np.einsum("trc,mr->tmc", counts, members, optimize=True)
    return Town(
        summed, known, city.start + first * (DAY_MINUTES // city.day), city.day, city.holidays, points, scored
    )


def restepped(city, day, rng):
    """`city` at another step. A count is split at random, with more on the side of its larger neighbour."""
    counts, known, own = city.counts, city.known, city.day
    while own % day:
        parts = 2 if (np.lcm(own, day) // own) % 2 == 0 else 3
        before, after = np.roll(counts, 1, 0), np.roll(counts, -1, 0)
        slope = (after - before) / (before + 2 * counts + after + 10)
        timetable = np.resize(rng.normal(0, rng.uniform(0, 0.03), (own, *counts.shape[1:])), counts.shape)
        left, pieces = counts.astype(np.int64), []
        for rest in range(parts, 1, -1):
            share = 1 - slope * (rest - 1) / parts + 2 * timetable + rng.normal(0, 0.05, counts.shape)
            pieces.append(rng.binomial(left, (share / rest).clip(0, 1)))
            left = left - pieces[-1]
        counts = np.stack([*pieces, left], 1).reshape(-1, *counts.shape[1:]).astype(np.float32)
        known, own = known.repeat(parts, 0), own * parts
    size = own // day
    steps = len(counts) // size
    counts, known = (each[: steps * size].reshape(steps, size, *each.shape[1:]) for each in (counts, known))
    return replace(city, counts=counts.sum(1), known=known.all(1), day=day)


def scaled(city, factor, rng):
    """`factor` times the demand: trips are dropped at random, or added around a smoothed count."""
    counts = city.counts
    kept = rng.binomial(counts.astype(np.int64), np.minimum(factor, 1))
    if np.max(factor) > 1:
        kept += rng.poisson(np.maximum(factor - 1, 0) * counts)
    return replace(city, counts=kept.astype(np.float32))


def disturbed(city, rng, chance):
    """`city` with weather, trends, vacations and lasting changes, each with that `chance`."""
    steps, regions, channels = city.counts.shape
    minutes = city.minutes(np.arange(steps))
    time, phase = np.arange(steps) / city.day, minutes % DAY_MINUTES / DAY_MINUTES
    working = ((minutes // DAY_MINUTES + 3) % 7 < 5)[:, None]

    def size(largest):
        return rng.uniform(0, largest) * (rng.random() < chance)

    def drift(days, width=1):
        knots, place = (
            rng.standard_t(4, (int(city.days / days) + 3, width)).clip(-4, 4),
            time / days + rng.random(),
        )
        index, share = place.astype(int), (place % 1)[:, None]
        return knots[index] * (1 - share) + knots[index + 1] * share

    def spells(count, shortest, longest):
        """`[step, count]`: 1 during a spell, which may begin and end abruptly or over some days."""
        begins, ramp = rng.uniform(0, city.days, count), log_uniform(0.02, 3, rng, count)
        ends = begins + log_uniform(shortest, longest, rng, count)
        return (np.minimum(time[:, None] - begins, ends - time[:, None]) / ramp).clip(0, 1)

    def hours(count):
        """`[step, count]`: some hours of each day."""
        return np.exp(
            rng.uniform(0, 10, count) * (np.cos(2 * np.pi * (phase[:, None] - rng.random(count))) - 1)
        )

    exposure = rng.normal(1, 0.3, regions)
    shared = size(0.12) * drift(0.15) + size(0.15) * drift(1) + size(0.25) * drift(rng.uniform(5, 25))
    shared = shared + size(0.2) * drift(rng.uniform(4, 20)) * hours(1)
    shared = shared - size(0.7) * spells(2, 5, 30).max(1, keepdims=True) * (0.3 + 0.7 * working) * (
        0.5 + hours(1) / 2
    )
    own = size(0.1) * drift(0.2, regions) + size(0.2) * drift(rng.uniform(3, 20), regions)
    own += size(0.25) * drift(rng.uniform(3, 20), regions) * hours(regions)
    changed = rng.normal(0, 0.8, regions) * (rng.random(regions) < size(0.5))
    own += changed * spells(regions, 1, 100) * hours(regions) ** rng.integers(2, size=regions)
    logs = (shared * exposure + own * city.scored)[..., None] * rng.normal(1, 0.1, (regions, channels))
    # Adding trips also adds noise, so most of the change is made by dropping them.
    factor = np.exp(np.minimum(logs - np.quantile(logs[::7], 0.9, axis=0), 0.7))
    return scaled(city, factor, rng)


def with_gaps(city, rng):
    """`city` with outages, and with regions that open, shut, stay empty or never vary."""
    counts, known, (steps, regions, _) = city.counts.copy(), city.known.copy(), city.counts.shape

    def spell(shortest, longest):
        first = rng.integers(steps)
        return slice(first, first + max(int(log_uniform(shortest, longest, rng) * city.day), 1))

    for region in np.flatnonzero(rng.random(regions) < 0.15 * (rng.random() < 0.3)):
        match rng.integers(8):
            case 0 | 1:
                counts[: rng.integers(steps), region] = 0
            case 2 | 3 | 4:
                counts[spell(0.5, 100), region] = 0
            case 5 | 6:
                known[spell(0.1, 30), region] = False
            case _:
                counts[:, region] = counts[:, region].mean().round() * rng.integers(2)
    for _ in range(rng.integers(1, 6) * (rng.random() < 0.2)):
        known[spell(0.02, 6)] = False
    return replace(city, counts=counts * known[..., None], known=known)


def invented(day, regions, channels, rng):
    """A city of a few kinds of place, each with its own peaks on workdays and on days off."""
    start, kinds, peaks = int(rng.integers(15_000, 20_000)), 4, 4
    holidays = (start + np.flatnonzero(rng.random(STRETCH_DAYS) < 0.025)).tolist()
    fine = max(day, 24)
    hour = (np.arange(fine) + 0.5) * 24 / fine
    # [weekday, kind, channel, peak]
    style = np.array([0, 0, 0, 0, 0, 1, 1]) * (rng.random() < 0.9)
    centres, widths, heights = (
        draw((2, kinds, channels, peaks))[style.astype(int)]
        if rng.random() < 0.5
        else draw((1, kinds, channels, peaks))
        for draw in (
            lambda shape: rng.normal([8, 13, 18, 21], [1, 2.5, 1, 3], shape),
            lambda shape: log_uniform(0.5, 4, rng, shape),
            lambda shape: rng.lognormal(0, 1, shape),
        )
    )
    heights = heights * rng.lognormal(0, rng.uniform(0, 0.25), (7, kinds, 1, peaks))
    heights = heights * rng.lognormal(-0.3, 0.6, (kinds, 1, peaks)) ** style[:, None, None, None]
    apart = (hour[:, None, None, None, None] - centres + 12) % 24 - 12
    week = (heights * np.exp(-((apart / widths) ** 2) / 2)).sum(-1) + log_uniform(0.005, 0.5, rng)
    if rng.random() < 0.3:
        week[hour < 5.5] = 0
    points = rng.random((regions, 2))
    mixes = np.exp(points @ rng.normal(0, 3, (2, kinds)) + rng.normal(0, 1, (regions, kinds)))
    rates = np.einsum("twkc,rk->wtrc", week, mixes / mixes.sum(1, keepdims=True))
    rates *= rng.lognormal(0, rng.uniform(0, 0.15), rates.shape[1:])
    rates *= log_uniform(0.5, 600, rng) * 24 / fine * rng.lognormal(0, 0.8, (regions, 1)) / rates.mean()

    dates = start + np.arange(STRETCH_DAYS)
    rates = rates[np.where(np.isin(dates, holidays), 6, (dates + 3) % 7)].reshape(-1, regions, channels)
    rates = rates * rng.lognormal(0, log_uniform(0.01, 0.25, rng), rates.shape)
    for _ in range(rng.poisson(regions) * rng.integers(2)):
        length = rng.integers(1, fine // 6)
        first = rng.integers(len(rates) - length)
        rates[first : first + length, rng.integers(regions)] *= 1 + rng.exponential(1, channels)
    counts, everywhere = rng.poisson(rates).astype(np.float32), np.ones(rates.shape[:2], bool)
    return restepped(
        Town(counts, everywhere, start * DAY_MINUTES, fine, holidays, points, everywhere[0]), day, rng
    )


def log_uniform(low, high, rng, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))
