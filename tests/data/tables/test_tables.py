import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from keras_st import InputError
from keras_st.data.tables import LAT, LON, TIME, Role, archives, read_table, write_table

ROLES = {
    "time": Role("time", TIME, "date", required=True),
    "lat": Role("lat", LAT),
    "lon": Role("lon", LON),
    "station": Role("id", "station(id)?"),
    "metres": Role("number", "metres"),
    "trips": Role("count", "trips"),
}
CLEAN = "time,lat,lon,station\n2024-03-13 08:05:00,48.5,2.25,007\n2024-03-14 19:30:00,48.75,-2.5,Café 5.10\n"
EXPECTED = {
    "time": [pd.Timestamp("2024-03-13 08:05"), pd.Timestamp("2024-03-14 19:30")],
    "lat": [48.5, 48.75],
    "lon": [2.25, -2.5],
    "station": ["007", "Café 5.10"],
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ROLES, **options).frame

    return read


def column(name, values):
    return f"time;{name}\n" + "".join(f"2024-03-13;{value}\n" for value in values)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".5;", ",5;").replace(".25", ",25").replace(".75", ",75"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 1),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("time,lat,lon,station", '"Date/Time",LATITUDE,Lng,Station ID'),
        "\ufeff" + CLEAN,
        "Trips, by time,,\n\n" + CLEAN,
        "sep=,\n" + CLEAN.rstrip(),
    ],
)
def test_a_resaved_file_gives_the_clean_result(read, text):
    assert read(text).to_dict("list") == EXPECTED


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_compression_and_encodings(read, suffix, pack, encoding):
    assert (
        read(pack.compress(CLEAN.encode(encoding)), f"t.csv.{suffix}", encoding=encoding).to_dict("list")
        == EXPECTED
    )


def test_an_archive_gives_its_tables_only(read):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("2024/trips.csv", CLEAN)
        archive.writestr("__MACOSX/2024/._trips.csv", b"\0\5")
        archive.writestr("stations.csv", "station,name\n1,Here\n")
    assert read(packed.getvalue(), "t.zip").to_dict("list") == EXPECTED


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["Exported in March"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame(EXPECTED).to_excel(book, startrow=2, index=False)
        book.sheets["Sheet1"]["A1"] = "Trips"
    assert read_table(tmp_path / "t.xlsx", ROLES).frame.to_dict("list") == EXPECTED


def test_files_without_a_header_take_the_given_names(read):
    assert read(CLEAN.split("\n", 1)[1], names=list(EXPECTED)).to_dict("list") == EXPECTED
    assert read(CLEAN, names=["a", "b"]).to_dict("list") == EXPECTED


def test_names_and_paths_never_become_sql(read, tmp_path):
    name = "x'); DROP TABLE t; --{0}"
    (tmp_path / "a1.csv").write_text("not this one")
    text = CLEAN.replace("station", name)
    assert read(text, "a[1]'s.csv", columns={"station": name}).to_dict("list") == EXPECTED
    assert read(text, "a[1].csv")[name].tolist() == EXPECTED["station"]


def test_a_comma_in_a_name_is_no_separator(read):
    assert read("time;price, net, EUR;trips\n2024-03-13;1,5;2\n")["trips"].tolist() == [2]


def test_cells_may_hold_line_breaks(read):
    assert read(CLEAN.replace("007", '"a\nb"'))["station"].tolist() == ["a\nb", "Café 5.10"]


def test_a_row_with_too_many_fields_is_not_read_shifted(read):
    frame = read(CLEAN + "2024-03-15 10:00:00,48,5,2,25,7\n")
    assert frame.iloc[2].isna().all()


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        (["7", "12"], [7, 12]),
        (["007", "7"], ["007", "7"]),
        (["5329.10", "5329.1"], ["5329.10", "5329.1"]),
        (["7.0", "12.0"], [7, 12]),
        (["7.0", "7"], ["7.0", "7"]),
        (["1e5", "12345678901234567890"], ["1e5", "12345678901234567890"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
    ],
)
def test_ids_stay_the_users_own(read, written, ids):
    assert read(column("station", written))["station"].tolist() == ids


@pytest.mark.parametrize(
    ("role", "written", "numbers"),
    [
        ("metres", ["1,5", "1.234,5", "7"], [1.5, 1234.5, 7]),
        ("metres", ["1.5", "1,234.5", "1,234"], [1.5, 1234.5, 1234]),
        ("metres", ["1.234", "1 000"], [1.234, 1000]),
        ("trips", ["1,234", "12"], [1234, 12]),
        ("trips", ["1.234.567", "1.234"], [1234567, 1234]),
        ("trips", ["3.0", "12.0"], [3, 12]),
    ],
)
def test_decimal_and_thousands_marks(read, role, written, numbers):
    assert read(column(role, written))[role].tolist() == numbers


def test_impossible_positions_are_missing(read):
    frame = read(CLEAN + "2024-03-15,0,0,1\n2024-03-15,51.5,0,1\n2024-03-15,404,nan,1\n")
    np.testing.assert_array_equal(frame[["lat", "lon"]][2:], [[np.nan, np.nan], [51.5, 0], [np.nan, np.nan]])


def test_spelt_out_blanks_are_missing(read):
    frame = read("time,station,size\n2024-03-13,NULL,NA\n2024-03-14,7,2\n")
    assert frame.iloc[0, 1:].isna().all()
    assert frame.iloc[1, 1:].tolist() == [7, 2]


@pytest.mark.parametrize("rows_before", [5, 200_000])
def test_an_open_quote_near_the_end_swallows_no_rows(read, rows_before):
    before, after = "2024-03-13,a\n" * rows_before, "2024-03-15,c\n" * 50
    assert len(read(f'time,station\n{before}2024-03-14,"b\nb"\n{after}')) == rows_before + 51
    with pytest.raises(InputError, match="never closes"):
        read(f'time,station\n{before}2024-03-14,"b\n{after}')


@pytest.mark.parametrize(("between", "name"), [(0, "t.csv"), (2000, "t.csv.gz")])
@pytest.mark.parametrize("after", [5, 400_000])
def test_two_stray_quotes_swallow_no_rows(read, between, name, after):
    row = "2024-03-13,a\n"
    text = f'time,station\n{row}2024-03-14,"b\n{row * between}2024-03-15,c"\n{row * after}'.encode()
    with pytest.raises(InputError, match=f"opens on line 3 and closes on line {between + 4:,}"):
        read(gzip.compress(text) if name.endswith("gz") else text, name)


@pytest.mark.parametrize("after", [50, 450_000])
def test_an_open_quote_anywhere_in_a_gzip_is_refused(read, after):
    row = "2024-03-13,a\n"
    with pytest.raises(InputError, match="line 200,002 and never closes"):
        read(
            gzip.compress(f'time,station\n{row * 200_000}2024-03-14,"b\n{row * after}'.encode(), 1),
            "t.csv.gz",
        )


def test_a_failed_checksum_is_refused(read):
    packed = bytearray(gzip.compress((CLEAN * 30_000).encode()))
    packed[-6] ^= 1
    with pytest.raises(InputError, match="CRC"):
        read(bytes(packed), "t.csv.gz")


@pytest.mark.parametrize("name", ["t.zip", "t.xlsx", "t.csv.gz", "t.csv.xz", "nested.zip"])
def test_an_archive_that_expands_past_the_limit_is_refused(read, monkeypatch, name):
    monkeypatch.setattr(archives, "ANY_FILE_BYTES", 100_000)
    packed = content = (CLEAN + "\n" * 2_000_000).encode()
    for member in {"t.zip": ["t.csv"], "t.xlsx": ["t.xml"], "nested.zip": ["t.csv", "t.zip"]}.get(name, []):
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, packed)
        packed = file.getvalue()
    if packed is content:
        packed = (gzip if name.endswith("gz") else lzma).compress(content)
    with pytest.raises(InputError, match="would expand past"):
        read(packed, name)


def test_a_zip_beside_its_own_contents_is_read_once(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.write(tmp_path / "t.csv", "t.csv")
    assert read_table(tmp_path, ROLES).frame.to_dict("list") == EXPECTED


def test_rows_of_spaces_are_blank(read):
    assert read("time,size\n2024-03-13,1\n    \n  ,\t\n2024-03-14,2\n")["size"].tolist() == [1, 2]


def test_other_columns_come_along_typed(read):
    frame = read("time,flag,size,code\n2024-03-13,TRUE,1.5,01\n2024-03-14,false,2,02\n")
    assert frame.drop(columns="time").to_dict("list") == {
        "flag": [True, False],
        "size": [1.5, 2],
        "code": ["01", "02"],
    }


def test_a_dataframe_may_have_a_time_index_and_any_other_columns():
    given = pd.DataFrame(
        {"route": [[1, 2], {}], "station": [7.0, np.nan]}, pd.DatetimeIndex(EXPECTED["time"])
    )
    frame = read_table(given, ROLES).frame
    assert frame["time"].tolist() == EXPECTED["time"]
    assert frame["route"].tolist() == [[1, 2], {}]
    assert frame["station"].tolist() == [7, pd.NA]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("time,lat\n", {}, "has no rows"),
        ("when,lat\n1,2\n", {}, r"columns are: when, lat.*columns=\{'time'"),
        ("time,timestamp\n2024-03-13,2024-03-13\n", {}, "'time' and 'timestamp' could each be 'time'"),
        (CLEAN, {"columns": {"tiem": "time"}}, "Did you mean 'time'"),
        (CLEAN, {"columns": {"time": "when"}}, "no column 'when'"),
        (CLEAN, {"timezone": "New York"}, "not a time zone"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN.encode("cp1252"), {}, "encoding="),
        (CLEAN.encode("utf-16-le"), {}, "encoding="),
        (
            (CLEAN + "2024-03-13,48,2,a\n" * 9000 + "2024-03-13,48,2,é\n")
            .replace("é", "e", 1)
            .encode("cp1252"),
            {},
            "encoding=",
        ),
        (CLEAN.replace("007", '"007'), {}, "quote"),
        (CLEAN[:60], {"name": "t.parquet"}, "t.parquet cannot be read"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], {"name": "t.csv.gz"}, "t.csv.gz cannot be read"),
        ("time,lat,lon\n2024-03-13,-73.9,40.7\n", {}, "look swapped"),
        ("time,lat,lon\n2024-03-13,126.9,37.5\n", {}, "look swapped"),
        ("time,lat,lon\n2024-03-13,4512000,583000\n", {}, "not degrees"),
        ("time,lat,lon\n2024-03-13,48,5,2,25\n", {}, "more fields than"),
        ("time,lat,lon\n2024-03-13,40.7,73.9W\n", {}, "'73.9W'. Write positions as decimal"),
        ("time,lat\nsoon,48\n", {}, "Nothing in column 'time'"),
        (column("metres", ["1,234", "7"]), {}, "'1,234': it is unclear"),
        (column("trips", ["1.234", "7"]), {}, "'1.234': it is unclear"),
        (column("metres", ["1,5", "1.5"]), {}, "both '1,5' and '1.5'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"No file to read.*none"):
        read_table(tmp_path / "none*.csv", ROLES)


def test_written_text_is_no_formula(tmp_path):
    frame = pd.DataFrame({"region": ["=1+1", "@x", "007", "-3", "-1+2"], "forecast": -1.5})
    write_table(frame, tmp_path / "out.csv")
    write_table(frame, tmp_path / "out.parquet")
    assert pd.read_csv(tmp_path / "out.csv")["region"].tolist() == ["'=1+1", "'@x", "007", "-3", "'-1+2"]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)
