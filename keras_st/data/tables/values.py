"""SQL that reads numbers, coordinates and ids as people write them."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_st.data.tables.parts import SourceFile
from keras_st.errors import InputError

WRITTEN_NUMBER = "[-−+]?(\\d[\\d.,'\u2019 \u00a0\u202f]*|[.,]\\d+)([eE][-+]?\\d+)?"


def as_numbers(text: pd.DataFrame) -> pd.DataFrame:
    """The columns that hold mostly numbers, or nothing, roughly read: enough to tell what they are."""
    codes, distinct = pd.factorize(text.to_numpy().ravel(), use_na_sentinel=False)
    cells = pd.Series(distinct, dtype="str").str.strip().replace("", None)
    written = cells.where(cells.str.fullmatch(WRITTEN_NUMBER)).str.replace("−", "-")
    ungrouped = written.str.replace(r"[^-+\d.,eE]|,(\d{3})\b", r"\1", regex=True).str.replace(",", ".")
    numbers = pd.to_numeric(ungrouped, "coerce").to_numpy(float)[codes].reshape(text.shape)
    filled = cells.notna().to_numpy()[codes].reshape(text.shape).sum(0)
    return pd.DataFrame(numbers, text.index, text.columns).loc[:, 2 * np.isfinite(numbers).sum(0) >= filled]


def text_sql(part: SourceFile, position: int) -> str:
    # Few values have stray spaces, and the test is much quicker than the mending.
    text = f"c{position}::VARCHAR"
    spaced = f"prefix({text}, ' ') OR suffix({text}, ' ') OR contains({text}, chr(160)) OR {text} = ''"
    trimmed = f"nullif(trim(replace({text}, chr(160), ' ')), '')"
    return f"CASE WHEN {spaced} THEN {trimmed} ELSE {part.cell(position)}::VARCHAR END"


def id_sql(part: SourceFile, position: int) -> str:
    """Ids as text. A column that became floats (238.0) loses its ".0"; "5329.10" and "007" stay."""
    sample = part.sample(position)
    floats = part.is_numeric(position) or all(re.fullmatch(r"-?\d+\.0", value) for value in sample)
    if pa.types.is_integer(part.type(position)) or not floats:
        return text_sql(part, position)
    return rf"nullif(regexp_replace({text_sql(part, position)}, '^(-?\d+)\.0+$', '\1'), 'nan')"


def number_sql(part: SourceFile, position: int, whole: bool) -> str:
    """The whole column decides what a comma means; in a `whole` number, 1,234 is clear."""
    number = f"c{position}::DOUBLE"
    if not part.is_numeric(position):
        text = (
            f"replace(regexp_replace(c{position}::VARCHAR, '[\\s\u00a0\u202f''\u2019]', '', 'g'), '−', '-')"
        )
        if _has_decimal_comma(part, position, text, whole):
            number = f"TRY_CAST(replace(replace({text}, '.', ''), ',', '.') AS DOUBLE)"
        else:
            number = (
                f"coalesce(TRY_CAST(c{position} AS DOUBLE), TRY_CAST(replace({text}, ',', '') AS DOUBLE))"
            )
    return number


def _has_decimal_comma(part: SourceFile, position: int, text: str, whole: bool) -> bool:
    def shapes(decimal: str, group: str) -> str:
        unclear = rf"regexp_full_match(x, '-?[1-9]\d{{0,2}}[{decimal}]\d{{3}}')"
        possible = rf"regexp_full_match(x, '-?[\d{group}]*[{decimal}]\d+|-?\d+([{group}]\d{{3}}){{2,}}')"
        return f"min(x) FILTER ({unclear}), min(x) FILTER ({possible} AND NOT {unclear})"

    marked = (
        f"SELECT DISTINCT {text} AS x FROM {part.scan} WHERE regexp_matches(c{position}::VARCHAR, '[.,]')"
    )
    unclear_comma, comma, unclear_point, point = part.engine.row(
        f"SELECT {shapes(',', '.')}, {shapes('.', ',')} FROM ({marked})"
    )
    unclear = None if comma or point else unclear_point if whole else unclear_comma
    if unclear or (comma and point):
        found = repr(unclear) if unclear else f"both {comma!r} and {point!r}"
        raise InputError(
            f"Column {part.header[position]!r} of {part.label} has {found}: it is unclear which mark is the "
            "decimal one. Save it with decimal points and no thousands marks, or read it with pandas "
            "(decimal=, thousands=) and pass the DataFrame."
        )
    return bool(comma)
