"""Files that hold the same rows, such as a month stored both whole and in parts."""

import numpy as np
import pandas as pd

from keras_st.data.tables.engine import DuckDBSession

SAMPLE_ROWS = 30_000
# Unrelated files agree on at most a third of their keys, however coarse those are.
ALIKE = 0.75
ENOUGH = 10


def repeating_parts(engine: DuckDBSession, rows: str, key: str, latest: bool) -> pd.DataFrame:
    """Each part that repeats another, as `copy` and `original`.

    In the hours that both cover, most rows of one must come just as often in the other. Single rows that
    agree prove nothing: two operators' trips may share a minute and a zone.

    Args:
        rows: SQL with the columns `part` and `minute`.
        key: SQL for what makes two rows the same.
        latest: Whether the later part is the original, and not the larger.
    """
    hours = engine.frame(f"SELECT part, minute // 60 AS hour, count(*) AS n FROM ({rows}) GROUP BY ALL")
    shared = hours[hours.duplicated("hour", keep=False)]
    if shared.empty:
        return pd.DataFrame(columns=["copy", "original"])
    sizes = hours.groupby("part")["n"].sum().sort_index(ascending=False)
    order = sizes.index if latest else sizes.sort_values(ascending=False, kind="stable").index
    ranks = engine.register(pd.DataFrame({"part": order, "rank": range(len(order))}))
    # Keys are sampled alike in every part, except in the hours of a part that is too small for that.
    every = shared["n"].sum() // SAMPLE_ROWS + 1
    is_small = shared["part"].map(sizes) < 5 * ENOUGH * every
    rates = shared.assign(every=np.where(is_small, 1, every)).groupby("hour", as_index=False)["every"].min()
    sample = engine.frame(f"""
        SELECT part, rank, hour, {key} AS key, count(*) AS n
        FROM ({rows}) JOIN {engine.register(rates)} ON hour = minute // 60 JOIN {ranks} USING (part)
        WHERE {key} % every::UBIGINT = 0 GROUP BY ALL ORDER BY rank""")
    sample["original"] = sample.groupby(["key", "n"])["part"].transform("first")
    matches = sample[sample["part"] != sample["original"]].groupby(["part", "original"]).size()
    keys = sample.groupby(["part", "hour"]).size()

    def repeats(copy: int, original: int, matched: int) -> bool:
        both = pd.concat([keys[copy], keys[original]], axis=1, join="inner")
        return matched >= max(ALIKE * both.sum().min(), min(ENOUGH, sizes[copy]))

    likely = matches[matches >= sizes.clip(upper=ENOUGH).reindex(matches.index, level=0)]
    return pd.DataFrame(
        [pair for pair, n in likely.items() if repeats(pair[0], pair[1], n)], columns=["copy", "original"]
    )
