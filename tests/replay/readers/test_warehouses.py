"""Exports as warehouses and spreadsheets write them."""

import gzip
import io
import json
import tarfile
import uuid
import zipfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from messages.errors import UserError
from messages.events import Article, Pageview
from tests.logs import by_reason, read, save

MS = 1_710_389_580_000
MOMENT = datetime(2024, 3, 14, 4, 13)
ROWS = [{"user_id": 7, "article_id": "042", "timestamp": MS}, {"user_id": 8, "article_id": "ö", "timestamp": MS + 1000}]
CSV = f"user_id,article_id,timestamp\n7,042,{MS}\n8,ö,{MS + 1000}\n"
EXPECTED = [Pageview("7", "042", MS), Pageview("8", "ö", MS + 1000)]


def written(write, table=None, **options):
    write(pa.Table.from_pylist(ROWS) if table is None else pa.table(table), sink := pa.BufferOutputStream(), **options)
    return sink.getvalue().to_pybytes()


def zipped(members):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return sink.getvalue()


def workbook(far_cell=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if far_cell:
            sheet[far_cell] = 1
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def tarred():
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("p.csv"))
    return sink.getvalue()


SHEET = [["March"], [], ["User ID", "Article ID", "Timestamp"], [7, "042", MOMENT], [8, "ö", MS + 1000]]
VARIANTS = {
    "20240314_041300_00007_abcde_0b1c": written(pq.write_table),
    "000000_0": written(pyarrow.orc.write_table),
    "p.feather": written(pyarrow.feather.write_feather),
    "events.2024-03-14": gzip.compress(CSV.encode()),
    "p.parquet.gz": gzip.compress(written(pq.write_table)),
    "array.json": json.dumps(ROWS),
    "indented.json": "\ufeff" + json.dumps(ROWS, indent=2).replace("\n", "\r\n"),
    "objects.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "firehose-1-2024-03-14": "".join(map(json.dumps, ROWS)),
    "connect.jsonl": "\n".join(json.dumps({"schema": None, "payload": row}) for row in ROWS),
    "one.zip": zipped({"export.txt": CSV}),
    "many.zip": zipped({"a/p.csv.gz": gzip.compress(CSV.encode()), "README": "About", "__MACOSX/._p.csv": "\0"}),
    "nested.zip": zipped({"p": written(pq.write_table), "p.xlsx": workbook(March=SHEET)}),
    "p.xlsx": workbook(Notes=[["Exported", MOMENT, "by the desk"]], March=SHEET[:4], April=[SHEET[2], SHEET[4]]),
    "bigquery.csv": CSV.replace(str(MS + 1000), "2024-03-14 04:13:01.000000 UTC").replace(str(MS), f"{MOMENT} UTC"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_in_a_folder_gives_the_same_events(tmp_path, name):
    save(tmp_path / name, VARIANTS[name])
    licence = save(tmp_path / "LICENSE", "All rights reserved")
    events, counts = read([str(tmp_path)])
    assert events == EXPECTED
    assert licence in counts.pageviews.ignored_files


def test_an_array_of_many_blocks(tmp_path):
    rows = [{"user_id": "r", "article_id": "]", "timestamp": MS + n, "x": "[{" * 2000} for n in range(2500)]
    assert read([save(tmp_path / "p.json", json.dumps(rows))])[0] == [Pageview("r", "]", MS + n) for n in range(2500)]


@pytest.mark.parametrize("contents", [CSV, json.dumps(ROWS), written(pq.write_table)], ids=["csv", "json", "parquet"])
def test_columns_in_folder_names(tmp_path, contents):
    for folder in ("site=S%C3%BCd%2F007/user_id=overridden", "site=__HIVE_DEFAULT_PARTITION__"):
        file = save(tmp_path / "publisher_id=01" / folder / "part-0", contents)
        events, _ = read([file], pageview_columns={"portal_id": "site"})
        assert events[0] == Pageview("7", "042", MS, "01", None if "HIVE" in folder else "Süd/007")


def test_one_workbook_or_zip_with_both_tables(tmp_path):
    book = workbook(Views=SHEET, Articles=[["article_id", "url"], ["042", "/otters"]])
    for contents in (book, zipped({"p.csv": CSV, "a.csv": "article_id,url\n042,/otters"})):
        files = [save(tmp_path / "both", contents)]
        assert read(files, files)[0] == [Article("042", url="/otters"), *EXPECTED]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([Decimal(10**30 + 1)], pa.decimal128(38, 0)), "1000000000000000000000000000001"),
        (pa.array([Decimal("42.000000000")], pa.decimal128(38, 9)), "42"),
        (pa.array([Decimal(42)], pa.decimal256(76, 38)), "42"),
        (pa.array([uuid.UUID(int=255).bytes], pa.uuid()), "00000000-0000-0000-0000-0000000000ff"),
        (pa.array([b"\xff\x01"]), "ff01"),
        (pa.array([b"\xff\x01"], pa.binary(2)), "ff01"),
    ],
)
def test_the_types_of_ids(tmp_path, column, expected):
    views = save(tmp_path / "p", {"user_id": column, "article_id": column, "timestamp": [Decimal(MS)]})
    events, _ = read([views], [save(tmp_path / "a", {"article_id": column})])
    assert events == [Article(expected), Pageview(expected, expected, MS)]


@pytest.mark.parametrize(("is_sparks", "hours_earlier"), [(True, 0), (False, 1)])
def test_sparks_timestamp_is_an_instant_and_one_without_a_zone_is_local(tmp_path, is_sparks, hours_earlier):
    columns = {"user_id": [7], "article_id": ["a"], "timestamp": [MOMENT], "published_at": [MOMENT]}
    columns["expires_at"] = [datetime(9999, 12, 31)]
    contents = written(pq.write_table, columns, use_deprecated_int96_timestamps=is_sparks, store_schema=False)
    files = [save(tmp_path / "p.parquet", contents)]
    (article, view), _ = read(files, files, timezone="Europe/Berlin")
    assert article.published_at_ms == view.timestamp_ms == MS - hours_earlier * 3_600_000
    assert article.expires_at_ms == 253_402_214_400_000 - hours_earlier * 3_600_000


@pytest.mark.parametrize("delimiter", ["\t", ",", "|", "\x01"])
def test_a_file_without_a_header_by_positions(tmp_path, delimiter):
    rows = [["3", "2", "1", "a; b"], ["042", "7", str(MS), "c"], ["ö", "8", str(MS + 1000), "d"]]
    files = [save(tmp_path / "p.txt", "\n".join(map(delimiter.join, rows))), save(tmp_path / "p.csv", CSV)]
    events, counts = read(files, pageview_columns={"article_id": "#1", "user_id": "#2", "timestamp": "#3"})
    assert (events, counts.pageviews.rows, counts.pageviews.unused_columns) == (EXPECTED, 5, ["#4"])


@pytest.mark.parametrize(
    ("mark", "name"), [("_delta_log/0.json", "Delta"), ("metadata/00001-a.metadata.json", "Iceberg")]
)
def test_a_table_with_removed_files_is_refused_however_it_is_named(tmp_path, mark, name):
    members = {f"table/{mark}": "{}", "table/data/day=1/p.csv": CSV}
    for member, contents in members.items():
        file = save(tmp_path / "lake" / member, contents)
    for source in (f"{tmp_path}/lake", f"{tmp_path}/**/*.csv", file, save(tmp_path / "t.zip", zipped(members))):
        with pytest.raises(UserError, match=f"{name} table"):
            read([source])


def test_a_few_wrong_clocks_are_skipped_and_a_stated_unit_is_believed(tmp_path):
    events, counts = read([save(tmp_path / "p.csv", CSV + "9,a,1980-01-06T00:00:00Z")])
    assert (events, by_reason(counts.pageviews.skipped)) == (EXPECTED, {"timestamp is before 1995": 1})
    old = save(tmp_path / "old.csv", "user_id,article_id,timestamp\n9,a,315532800")
    assert read([old], time_format="s")[0] == [Pageview("9", "a", 315_532_800_000)]


def test_articles_of_an_absurd_decade(tmp_path):
    with pytest.raises(UserError, match="published_at would put the log in 2099"):
        read(articles=[save(tmp_path / "a.csv", "article_id,published_at\na,4100000000")])


HEADER = "user_id,article_id,timestamp\n"
STOPS = {
    "has no header: .*user_id=#1": lambda: CSV.removeprefix(HEADER),
    "is XML": lambda: "<rows><row user_id='7'/></rows>",
    "is Avro": lambda: b"Obj\1\4\x16avro.schema",
    "is a tar archive": tarred,
    "nor of a known format": lambda: b"\0\0\1\x10\0\0\0\x20snappy",
    "timestamp would put the log in 1974.*--time-format": lambda: HEADER + "7,a,140320240413",
    "timestamp_ms would put the log in 1976": lambda: "user_id,article_id,timestamp_ms\n7,a,202403140413",
    "timestamp would put the log in 2414": lambda: HEADER + "7,a,14032024041300",
    "a spreadsheet has rounded the ids in user_id": lambda: HEADER + f"1.23457E+18,a,{MS}",
    "timestamp has been rounded": lambda: HEADER + "7,a,1.71039E+12",
    "its JSON array does not end": lambda: json.dumps(ROWS)[:-1],
    "cut short or not valid JSON": lambda: json.dumps(ROWS)[:-5],
    "not a JSON object": lambda: "[[7, 42]]",
    "Its columns are data, next": lambda: json.dumps({"data": ROWS, "next": None}),
    "cannot read": lambda: zipped({"p.csv": CSV})[:-10],
    "cannot read the workbook": lambda: zipped({"xl/workbook.xml": "<"}),
    "is empty": lambda: zipped({}),
    # The limits
    "nested too deeply": lambda: '[{"a":' + "[" * 2_000_000,
    "row of more than 4 MiB": lambda: '[{"a":"' + "x" * 9_000_000 + '"}]',
    "larger than 4194304 bytes": lambda: gzip.compress(b'{"a":"' + b"x" * 30_000_000, 1),
    "more than 200 times its size": lambda: zipped({"p.csv": "\n" * 20_000_000}),
    "more than 10,000 members": lambda: zipped(dict.fromkeys(map(str, range(10_001)), "")),
    "an archive in an archive": lambda: zipped({"inner.zip": zipped({"p.csv": CSV})}),
    "compressed more than once": lambda: gzip.compress(gzip.compress(CSV.encode())),
    "needs more than 1 GiB": lambda: workbook("CV900000", March=SHEET),
    "Cell limit exceeded": lambda: workbook("XFD1048576", March=SHEET),
}


@pytest.mark.parametrize("cause", STOPS)
def test_one_line_names_the_cause(tmp_path, cause):
    with pytest.raises(UserError, match=cause) as error:
        read([save(tmp_path / "export", STOPS[cause]())])
    assert "\n" not in str(error.value)


def test_the_headless_rest_of_a_split_file_is_not_left_out(tmp_path):
    save(tmp_path / "xaa", CSV)
    save(tmp_path / "xab", CSV.removeprefix(HEADER))
    with pytest.raises(UserError, match="xab has no header"):
        read([str(tmp_path)])
