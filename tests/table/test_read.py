import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from swapstack.errors import InputError
from swapstack.table.read import read, read_together
from swapstack.table.sources import locate

CLEAN = "id,price,town,n\n007,1234.5,Köln,1\n0013_01,,NA,2\n9,-0.25,Le Mans,3\n"


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet():
    frame = pd.read_csv(
        io.StringIO(CLEAN), dtype={"id": str}, keep_default_na=False, na_values=[""]
    )
    return frame.set_axis([5, 3, 8]).to_parquet()


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and grouping": CLEAN.replace(",", ";")
    .replace(".", ",")
    .replace("1234", "1.234"),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("-0.25", '"-0,25"'),
    "grouping": CLEAN.replace("1234.5", '"1,234.5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces then quotes": CLEAN.replace(",Le Mans", ', "Le Mans"'),
    "upper-case header": CLEAN.replace("id,price,town,n", "ID,Price,TOWN,N"),
    "reordered": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "index saved twice": "".join(
        f"{i or 'Unnamed: 0'},{line}\n" for i, line in enumerate(CLEAN.splitlines())
    ),
    "empty margin": CLEAN.replace("\n", ",,\n"),
    "empty rows": "\n" + CLEAN.replace("\n9", "\n\n,,,\n  \n9") + ",,,\n\n",
    "title": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "NA among numbers": CLEAN.replace(",,", ",N/A,"),
}
PACKED = {
    "train.csv.gz": gzip.compress(CLEAN.encode()),
    "train.csv.zip": zipped(**{"train.csv": CLEAN, "__MACOSX/._train.csv": "x"}),
    "train.parquet": parquet(),
    "competition.zip": zipped(**{"data/Train.csv": CLEAN, "data/test.csv": "a\n1\n"}),
    "nested.zip": zipped(**{"train.csv.zip": zipped(**{"train.csv": CLEAN})}),
}


def load(content, name="train.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(locate(Path(), "train.csv"), text=["id"], names=["price", "town", "n"], **options)


def assert_clean(frame):
    assert sorted(frame) == ["id", "n", "price", "town"]
    assert frame["id"].tolist() == ["007", "0013_01", "9"]
    assert frame["town"].tolist() == ["Köln", "NA", "Le Mans"]
    np.testing.assert_array_equal(frame[["price", "n"]], [[1234.5, 1], [np.nan, 2], [-0.25, 3]])
    assert frame["price"].dtype == np.float32


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_clean_table(form):
    assert_clean(load(FORMS[form]))


@pytest.mark.parametrize("name", PACKED)
def test_every_packing_gives_the_clean_table(name):
    assert_clean(load(PACKED[name], name))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.encode("cp1252"), "train.csv", "not UTF-8"),
        (CLEAN.encode("utf-16"), "train.csv", "not UTF-8"),
        ((CLEAN + "1,2,a,3\n" * 300).encode() + b"2,2,\xe9,3", "train.csv", "not UTF-8"),
        (CLEAN[:-11], "train.csv", "Expected 4 columns, got 2"),
        (CLEAN.replace("Köln", "Köln,Rhein"), "train.csv", "Expected 4 columns, got 5"),
        (CLEAN.replace("town", "Price"), "train.csv", "2 columns called 'price'"),
        ('id,price\n1,"1,234"\n2,"5,678"\n', "train.csv", "'1,234' in column 'price'.*decimal"),
        ("", "train.csv", "no rows"),
        ("id,price\n", "train.csv", "no rows"),
        (PACKED["train.csv.gz"][:-20], "train.csv.gz", "Download or save it again"),
        (PACKED["competition.zip"][:-30], "all.zip", "Download or save it again"),
        (b"not parquet", "train.parquet", "not a whole table"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_broken_or_ambiguous_file_names_the_cause(content, name, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


@pytest.mark.parametrize(("decimal", "expected"), [(",", 1.234), (".", 1234)])
def test_the_decimal_setting_settles_a_bare_comma(decimal, expected):
    assert load('id,price\n1,"1,234"\n', decimal=decimal)["price"].tolist() == [expected]


def test_markers_match_as_text_or_as_numbers():
    frame = load("id,price,town\n-1,-1.0,?\n2,-10,-1\n3,3,x\n", missing=["-1", "?"])
    assert frame.isna().to_numpy().tolist() == [[0, 1, 1], [0, 0, 1], [0, 0, 0]]


def test_large_codes_are_not_rounded():
    assert load("id,n\n1,16777217\n2,16777216\n")["n"].tolist() == [16777217, 16777216]


def test_a_file_that_leaves_the_decimal_mark_open_takes_the_others():
    Path("a.csv").write_text("x;n\n0,5;9.645\n1,25;1.000\n")
    Path("b.csv").write_text("x;n\n0;1.319\n")
    Path("c.csv").write_text("x,n\n0.25,1.319\n")
    sheets = read_together({name: f"{name}.csv" for name in "bac"})
    assert [sheet.frame["n"][0] for sheet in sheets] == [1319, 9645, 1.319]


def test_markers_by_column_leave_the_other_columns_alone():
    frame = load("id,price,n\n1,-1,-1\n2,?,9\n", missing={"PRICE": ["-1"], "*": ["9"]})
    np.testing.assert_array_equal(frame[["price", "n"]], [[np.nan, -1], [np.nan, np.nan]])


def test_an_unnamed_first_column_is_the_id_unless_that_is_misspelt():
    assert load(",price,n\n7,1,1\n5,2,1\n", index="id")["id"].tolist() == ["7", "5"]
    assert list(load(",ids,price\n0,7,1\n1,5,2\n", index="id")) == ["ids", "price"]


def test_a_skipped_column_is_not_read_and_costs_no_row():
    assert list(load(CLEAN, skip=lambda name: name == "town")) == ["id", "price", "n"]
    frame = load("price,town\n1,a\n,b\n,\n3,c\n", skip=lambda name: name == "town")
    np.testing.assert_array_equal(frame["price"], [1, np.nan, 3])
