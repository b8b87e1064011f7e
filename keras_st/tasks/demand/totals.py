"""Sums of a forecast over regions and steps, and net flow, with intervals.

Errors are correlated across regions and steps, so a total's interval cannot come from its parts' intervals.
It comes from the errors of the same totals, forecast at the same time of day on the days before.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from keras_st.data.clock import Duration
from keras_st.data.demand.demand import Demand
from keras_st.errors import InputError, check_choice, some
from keras_st.inputs.batches import batched
from keras_st.tasks.demand.backtest import scored_counts, whole_steps
from keras_st.tasks.demand.quantiles import Asked, pinball

PAST_DAYS, MIN_PAST_DAYS = 14, 3
# Errors grow with this power of a total's volume: between Poisson noise and a share of the level.
SPREAD_POWER = 0.7
# A series or a window keeps the common scale until it has about this many errors of its own.
PRIOR_ERRORS = 20
# Widths grow by one part in the number of days, and by this many more if the model was fitted on them all.
OPTIMISM = 3
# A total is scored on its known counts, if they are this share of them.
MIN_KNOWN = 0.5
BATCH_COUNTS = 20_000_000

# From origins to their mean forecasts, `[origin, step, region, channel]`.
Forecaster = Callable[[np.ndarray], np.ndarray]


class Sums(NamedTuple):
    """The options `groups` and `net`, and `window` in steps."""

    groups: Any
    window: int
    net: bool

    @classmethod
    def of(cls, demand: Demand, horizon: int, groups: Any, window: Duration | None, net: bool) -> Self | None:
        """None if nothing is to be added up."""
        check_choice("net", net, (True, False))
        steps = 1 if window is None else whole_steps(window, "window", demand)
        if horizon % steps:
            raise InputError(f"The horizon, {horizon} steps, must be a multiple of window={window!r}.")
        return None if groups is None and window is None and not net else cls(groups, steps, net)


@dataclass(frozen=True, eq=False)
class Totals:
    """Which counts of `demand` are added up, and the model that forecasts them.

    Attributes:
        fitted_until: Errors before this time flatter the model.
        names, members: The groups, and `[group, region]`: which regions each has.
        window: The steps in each sum, counted from a forecast's first.
        net: Whether to give the second channel less the first.
    """

    demand: Demand
    horizon: int
    forecaster: Forecaster
    fitted_until: pd.Timestamp
    names: pd.Index
    members: csr_array
    window: int
    net: bool

    @classmethod
    def of(
        cls, demand: Demand, horizon: int, sums: Sums, forecaster: Forecaster, fitted_until: pd.Timestamp
    ) -> Self:
        if sums.net and len(demand.channels) != 2:
            raise InputError(
                f"net=True needs two channels, such as pickups and drop-offs, not {some(demand.channels)}."
            )
        rows, named = _membership(sums.groups, pd.Index(demand.regions["id"]))
        codes, names = pd.factorize(named)
        members = csr_array((np.ones(len(rows)), (codes, rows)), (len(names), len(demand.regions)))
        return cls(demand, horizon, forecaster, fitted_until, pd.Index(names), members, sums.window, sums.net)

    def forecast_rows(self, maps: np.ndarray, asked: Asked) -> pd.DataFrame:
        """The totals of `maps[step, region, channel]`, which follow the demand's end."""
        origins, sums = np.array([len(self.demand)]), self._sums(maps[None])
        columns = {"forecast": self._signed(sums)}
        if len(past := self._past(origins, asked)):
            columns |= self._spread(sums, origins, asked, past, *self._backtest(past))
        return self._frame(origins, columns).drop(columns=["step", "origin"])

    def scored_rows(self, origins: np.ndarray, asked: Asked) -> pd.DataFrame:
        # Most origins are past days to later ones, and are forecast once.
        every = np.union1d(origins, past := self._past(origins, asked))
        tested = np.stack(self._backtest(every))
        actual, sums = tested[:, every.searchsorted(origins)]
        columns = {"actual": self._signed(actual), "predicted": self._signed(sums)}
        if len(past):
            columns |= self._spread(sums, origins, asked, past, *tested[:, every.searchsorted(past)])
        if asked.chances:
            quantiles = [columns[name] for name in asked.chances]
            columns["quantile_loss"] = pinball(columns["actual"], quantiles, [*asked.chances.values()])
        return self._frame(origins, columns).dropna(subset="actual")

    def _sums(self, maps: np.ndarray) -> np.ndarray:
        """`[origin, window, group, channel]`."""
        windows = maps.reshape(len(maps), -1, self.window, *maps.shape[2:]).sum(2, np.float64)
        by_region = np.moveaxis(windows, 2, 0)
        groups = self.members @ by_region.reshape(len(by_region), -1)
        return np.moveaxis(groups.reshape(-1, *by_region.shape[1:]), 0, 2)

    def _signed(self, sums: np.ndarray) -> np.ndarray:
        return np.diff(sums) if self.net else sums

    def _unit(self, sums: np.ndarray) -> np.ndarray:
        return ((sums.sum(-1, keepdims=True) if self.net else sums) + 0.5) ** SPREAD_POWER

    @cached_property
    def _scored(self) -> np.ndarray:
        return scored_counts(self.demand)

    def _backtest(self, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums of the counts and of their forecasts. The first are NaN where too few are known."""
        demand, scored, parts = self.demand, self._scored, []
        for part in batched(origins, max(BATCH_COUNTS // (self.horizon * demand.counts[0].size), 1)):
            steps = part[:, None] + np.arange(self.horizon)
            inside, steps = steps < len(demand), steps.clip(max=len(demand) - 1)
            known = (scored[steps] & inside[..., None])[..., None]
            whole = inside.reshape(len(part), -1, self.window).all(2)[..., None, None]
            enough = whole & (self._sums(known) >= MIN_KNOWN * self.window * self.members.sum(1)[:, None])
            actual = np.where(enough, self._sums(known * demand.counts[steps]), np.nan)
            parts.append((actual, self._sums(known * self.forecaster(part))))
        actual, sums = map(np.concatenate, zip(*parts, strict=True))
        return actual, sums

    def _days_before(self, origins: np.ndarray) -> np.ndarray:
        day = self.demand.layout.steps_per_day
        return origins[:, None] - day * np.arange(1, PAST_DAYS + -(-self.horizon // day))

    def _past(self, origins: np.ndarray, asked: Asked) -> np.ndarray:
        """The earlier origins whose errors are needed."""
        if not (asked.levels or asked.chances):
            return origins[:0]
        earlier = self._days_before(origins)
        # A forecast needs a day of history of its own.
        is_usable = earlier >= self.demand.layout.steps_per_day + self.demand.observed.argmax()
        self._check_days(is_usable[0].sum())
        return np.unique(earlier[is_usable])

    def _spread(
        self, sums: np.ndarray, origins: np.ndarray, asked: Asked, past: np.ndarray, *tested: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The intervals and quantiles, evenly around the means. `tested` is the `past` origins' backtest."""
        chances = {
            side + suffix: 0.5 + sign * level / 200
            for suffix, level in asked.levels.items()
            for side, sign in (("lower", -1), ("upper", 1))
        } | asked.chances
        earlier, from_middle = self._days_before(origins), 2 * np.array([*chances.values()]) - 1
        actual, forecast = tested
        errors = np.abs(self._signed(actual - forecast)) / self._unit(forecast)
        ends = past[:, None] + np.arange(self.window, self.horizon + 1, self.window)
        means, fitted = self._signed(sums), self.demand.times[past] < self.fitted_until
        reach = np.empty((len(chances), *means.shape))
        for row, origin in enumerate(origins):
            days = np.isin(past, earlier[row])
            seen = np.where((ends[days] <= origin)[..., None, None], errors[days], np.nan)
            self._check_days(count := np.isfinite(seen).any((1, 2, 3)).sum())
            reach[:, row] = _error_sizes(seen, np.abs(from_middle)) * (
                1 + (1 + OPTIMISM * fitted[days].mean()) / count
            )
        values = means + np.sign(from_middle).reshape(-1, 1, 1, 1, 1) * reach * self._unit(sums)
        return dict(zip(chances, values if self.net else values.clip(0), strict=True))

    def _check_days(self, days: int) -> None:
        if days < MIN_PAST_DAYS:
            raise InputError(
                f"A total's interval comes from its errors on the last {PAST_DAYS} days, and needs at least "
                f"{MIN_PAST_DAYS + 1} known days before the forecast. Pass the earlier data too."
            )

    def _frame(self, origins: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        demand, channels = self.demand, ["net"] if self.net else self.demand.channels
        origin, window, group, channel = np.indices(next(iter(columns.values())).shape).reshape(4, -1)
        start, step = demand.start.as_unit("us").to_datetime64(), demand.step.as_unit("us").to_timedelta64()
        keys = {
            "time": start + (origins[origin] + window * self.window) * step,
            "region": self.names.array.take(group),
            "channel": pd.array(channels, "str").take(channel),
        }
        ahead = {"step": window + 1, "origin": start + origins[origin] * step}
        return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()} | ahead)


def _error_sizes(errors: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """`[chance, window, group, channel]`: what that share of the known `errors[day, ...]` stays within."""

    def factor(values: np.ndarray, axes: tuple[int, ...], prior: float) -> np.ndarray:
        return (np.nansum(values, axes, keepdims=True) + prior) / (
            np.isfinite(values).sum(axes, keepdims=True) + prior
        )

    relative = errors / (np.nanmean(errors) or 1)
    by_series = factor(relative, (0, 1), PRIOR_ERRORS)
    scale = by_series * factor(relative / by_series, (0, 2, 3), PRIOR_ERRORS * by_series.size**0.5)
    return np.nanquantile(errors / scale, chances).reshape(-1, 1, 1, 1) * scale


def _membership(groups: Any, ids: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """The row of each member region, and its group."""
    if groups is None or (isinstance(groups, str) and groups == "city"):
        return np.arange(len(ids)), ids if groups is None else pd.Index(["city"] * len(ids))
    if isinstance(groups, Mapping | pd.Series):
        pairs = pd.Series(groups).rename_axis("region").rename("group").reset_index()
    else:
        from keras_st.data.demand.groups import read_groups

        pairs = read_groups(groups)
    pairs = pairs.dropna().drop_duplicates()
    rows = ids.astype(str).get_indexer(pairs["region"].astype(str))
    if (rows < 0).any() or not len(rows):
        raise InputError(
            f"groups must map regions, such as {some(ids, 3)}, to their groups. "
            f"It has {some(pairs['region'][rows < 0]) or 'none'}, which the data lacks."
        )
    return rows, pd.Index(pairs["group"])
