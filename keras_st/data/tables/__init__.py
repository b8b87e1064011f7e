"""Rows from the tables people have, with their columns matched to roles and typed.

A source is a path, a glob, a folder, a list of them or a DataFrame. Files are CSV with any usual
separator, JSON, Parquet or Excel, and may be compressed. A reader says which roles it wants:

    roles = {
        "user": Role("id", "user(id)?|uid", required=True),
        "time": Role("time", "localtime", TIME, required=True),
        "lat": Role("lat", LAT),
        "lon": Role("lon", LON),
    }
    rows = read_table(source, roles, columns=columns, timezone=timezone, dayfirst=dayfirst, encoding=encoding)
    rows.frame      # the roles that were found, typed, then the other columns under their own names
    rows.columns    # role -> the source's column, for the report
    rows.notes      # for the report
    rows.timezone   # the zone of the clock in `frame`, if known

`read_table` drops only blank rows. A value that cannot be read is missing, for the reader to count.
A pair of "lat" and "lon" roles is also filled from one column of whole positions. Nested JSON fields are
called "start.lat", and the columns of a file with no header "0", "1" and so on, unless `names=` gives them.
`LoadedTable` streams the same rows through SQL.
"""

from keras_st.data.tables.frames import RowBlock, own_ids, read_table
from keras_st.data.tables.roles import LAT, LON, TIME, Columns, Role, plain_name
from keras_st.data.tables.sources import Source, find_files
from keras_st.data.tables.table import LoadedTable
from keras_st.data.tables.writing import write_table

__all__ = [
    "LAT",
    "LON",
    "TIME",
    "Columns",
    "LoadedTable",
    "Role",
    "RowBlock",
    "Source",
    "find_files",
    "own_ids",
    "plain_name",
    "read_table",
    "write_table",
]
