"""Files that hold the same rows, such as a month stored both whole and in parts."""

import pandas as pd

from keras_st.data.tables.engine import DuckDBSession

SAMPLE_ROWS = 200_000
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
    sample = engine.frame(f"""
        SELECT part, rank, minute // 60 AS hour, {key} AS key, count(*) AS n
        FROM ({rows}) JOIN {ranks} USING (part)
        WHERE minute // 60 IN (SELECT hour FROM {engine.register(shared)})
            AND {key} % {shared["n"].sum() // SAMPLE_ROWS + 1} = 0
        GROUP BY ALL ORDER BY rank""")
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
