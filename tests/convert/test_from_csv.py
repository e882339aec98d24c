"""A CSV file, however it was saved, gives the right records or a message that names the cause."""

import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests import oracle
from tests.core.wire import floats, ints, strings
from tfrcodec import convert

CLEAN = "id,zip,price,city\n1,01234,1.5,Köln\n2,99999,,Bonn\n3,00500,1234.25,\n"
RECORDS = [
    {"id": ints(1), "zip": strings(b"01234"), "price": floats(1.5), "city": strings("Köln".encode())},
    {"id": ints(2), "zip": strings(b"99999"), "city": strings(b"Bonn")},
    {"id": ints(3), "zip": strings(b"00500"), "price": floats(1234.25)},
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def run(tmp_path, path):
    def run(content, *arguments, **options):
        source = tmp_path / "in.csv"
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        return convert.from_csv(source, path, *arguments, **options)

    return run


@pytest.fixture
def column(run, path, stored):
    """What becomes of some cells, beside a column that numbers them."""

    def column(cells, *arguments, delimiter=",", **options):
        lines = [f"{number}{delimiter}{cell}" for number, cell in enumerate(cells)]
        run("\n".join([f"n{delimiter}a", *lines]), *arguments, **options)
        return [record.get("a") for record in stored(path)]

    return column


def quoted(text):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "grouped german": GERMAN.replace("1234,25", "1.234,25"),
    "grouped french": GERMAN.replace("1234,25", "1\u202f234,25"),
    "grouped english": CLEAN.replace("1234.25", '"1,234.25"'),
    "sep line": "sep=;\n" + GERMAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "blank rows": CLEAN.replace("\n", "\n,,,\n"),
    "lines of spaces": CLEAN.replace("\n", "\n  \n"),
    "title": "Sales in May\n" + CLEAN,
    "padded title": "Sales in May,,,\n,,,\n" + CLEAN,
    "title with a comma": "Sales, May\n\n" + CLEAN,
    "german title with a comma": "Umsatz, Mai\n" + GERMAN,
    "comment": "# exported, by a tool\n" + CLEAN,
    "all quoted": quoted(CLEAN),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": quoted(CLEAN).replace(",", ", "),
    "commas at line ends": CLEAN.replace("\n", ",\n"),
    "NA for empty": CLEAN.replace(",,", ",NA,"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_way_to_save_a_table_gives_tensorflows_file(run, path, tmp_path, name):
    assert run(SAVED[name]).records == 3
    assert path.read_bytes() == oracle.write(tmp_path / "tf", map(oracle.example, RECORDS))


def test_a_title_that_was_passed_over_is_reported(run):
    assert "Sales in May" in run(SAVED["title"]).notes[0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["9007199254740993", "", "-9223372036854775808"], [ints(2**53 + 1), None, ints(-(2**63))]),
        (["1", "9223372036854775808"], [strings(b"1"), strings(b"9223372036854775808")]),
        (["0.5", "1152921504606846977"], [strings(b"0.5"), strings(b"1152921504606846977")]),
        (["0", "0.5", "-0.25", "1e3", ".5"], [floats(x) for x in (0, 0.5, -0.25, 1000, 0.5)]),
        (["12", "007"], [strings(b"12"), strings(b"007")]),
        (["1", "0x1F"], [strings(b"1"), strings(b"0x1F")]),
        (["+4915112345678"], [strings(b"+4915112345678")]),
        (["+5", "−3", " 7 "], [ints(5), ints(-3), ints(7)]),
        (["1", "1e999"], [strings(b"1"), strings(b"1e999")]),
        (["1", "inf", "-Infinity"], [floats(1), floats(np.inf), floats(-np.inf)]),
        (["TRUE", "false", ""], [ints(1), ints(0), None]),
        (["1", "N/A", "null"], [ints(1), None, None]),
        (["NA", "DE", "null"], [strings(b"NA"), strings(b"DE"), strings(b"null")]),
        (["NA", "NA"], [strings(b"NA"), strings(b"NA")]),
        (["2024-01-02", "01/02/2024"], [strings(b"2024-01-02"), strings(b"01/02/2024")]),
        (["1.234", "2.500"], [floats(np.float32(1.234)), floats(2.5)]),
        (["'007", "'", '5" disk'], [strings(b"'007"), strings(b"'"), strings(b'5" disk')]),
        (['"a,""b""\r\nc"', " d "], [strings(b'a,"b"\r\nc'), strings(b" d ")]),
        (["", ""], [None, None]),
    ],
    ids=repr,
)
def test_a_column_takes_the_type_that_keeps_its_cells(column, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    ("cell", "delimiter", "decimal", "expected"),
    [
        ("1.250", ";", ".", floats(1.25)),
        ("1.250", ";", ",", ints(1250)),
        ("1,250", ";", ",", floats(1.25)),
        ('"1,250"', ",", ".", ints(1250)),
        ('"1,5"', ",", ",", floats(1.5)),
        ('"100,200,300"', ",", ".", ints(100_200_300)),
    ],
)
def test_an_ambiguous_number_is_refused_until_the_mark_is_given(
    column, path, cell, delimiter, decimal, expected
):
    with pytest.raises(tfr.SchemaError, match=f"{cell.strip(chr(34))}.*ambiguous.*decimal="):
        column([cell], delimiter=delimiter)
    assert not path.exists()
    assert column([cell], delimiter=delimiter, decimal=decimal) == [expected]


def test_another_column_or_a_later_row_settles_the_mark(run, column, path, stored, small_chunks):
    run("a;b\n1.250;0,5\n")
    assert stored(path) == [{"a": ints(1250), "b": floats(0.5)}]
    assert column(["1,250"] * 100 + ["2,5"], delimiter=";") == [floats(1.25)] * 100 + [floats(2.5)]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "2.5", (floats(1), floats(2.5))),
        ("1.50", "x", (strings(b"1.50"), strings(b"x"))),
        ("1", "007", (strings(b"1"), strings(b"007"))),
        ("", "7", (None, ints(7))),
        ("NA", "7", (None, ints(7))),
        ("true", "7", (strings(b"true"), strings(b"7"))),
        ("16777217.5", "x", (strings(b"16777217.5"), strings(b"x"))),
    ],
)
def test_a_late_change_of_type_widens_the_earlier_rows(column, small_chunks, early, late, expected, workers):
    assert column([early] * 300 + [late], workers=workers) == [expected[0]] * 300 + [expected[1]]


def test_a_change_of_type_after_a_million_rows(run, path):
    result = run("a,b\n" + "1000,1000\n" * 1_000_000 + "2.5,oops\n")
    columns = tfr.read(path)
    assert columns["a"].dtype == np.float32 and columns["a"][[0, -1]].tolist() == [1000, 2.5]
    assert columns["b"][[0, -1]].tolist() == [b"1000", b"oops"]
    assert result.records == 1_000_001 and "'oops'" in result.notes[0]


def test_pipes_on_both_sides_are_widened_too(small_chunks, stored):
    out = io.BytesIO()
    convert.from_csv(io.BytesIO(b"a\n" + b"1\n" * 300 + b"0.5\n"), out)
    assert stored(io.BytesIO(out.getvalue())) == [{"a": floats(1)}] * 300 + [{"a": floats(0.5)}]


@pytest.mark.parametrize(
    ("cells", "default", "expected"),
    [
        (["1", "", "NA"], -1, [ints(1), ints(-1), ints(-1)]),
        (["1", ""], "-1", [ints(1), ints(-1)]),
        (["1", ""], 0.5, [floats(1), floats(0.5)]),
        (["1.5", ""], 0, [floats(1.5), floats(0)]),
        (["x", ""], 0, [strings(b"x"), strings(b"0")]),
        (["x", ""], "", [strings(b"x"), strings(b"")]),
        (["true", ""], False, [ints(1), ints(0)]),
        (["", ""], "none given", [strings(b"none given")] * 2),
        (["", ""], 2.5, [floats(2.5)] * 2),
    ],
)
def test_empty_cells_take_the_default(column, cells, default, expected):
    assert column(cells, defaults={"a": default}) == expected


def test_a_large_integer_is_never_rounded_on_its_way(column):
    assert column(["9007199254740993", "3.0"], {"a": tfr.Fixed("int64")}) == [ints(2**53 + 1), ints(3)]
    with pytest.raises(tfr.SchemaError, match="no exact type"):
        column(["9007199254740993", ""], defaults={"a": 0.5})


def test_a_default_that_does_not_fit_is_refused(column):
    with pytest.raises(tfr.SchemaError, match="default 'x'"):
        column(["1", ""], defaults={"a": "x"})


@pytest.mark.parametrize(
    "option", [{"defaults": {"prize": 0}}, {"columns": ["prize"]}, {"schema": {"prize": tfr.Fixed("int64")}}]
)
def test_a_misspelt_column_is_refused(run, option):
    with pytest.raises(tfr.SchemaError, match="Did you mean 'price'"):
        run(CLEAN, **option)


def test_a_schema_may_name_only_some_columns(run, path, stored):
    run(CLEAN, {"id": tfr.Fixed("str"), "zip": tfr.Fixed("int64")}, columns=["id", "zip", "price"])
    assert stored(path)[0] == {"id": strings(b"1"), "zip": ints(1234), "price": floats(1.5)}


def test_a_declared_column_may_hold_lists(column):
    assert column(['"[1, 2]"', "[]", ""], {"a": tfr.VarLen("int64")}) == [ints(1, 2), ints(), None]


def test_a_cell_that_does_not_fit_the_schema_is_named(column):
    with pytest.raises(tfr.SchemaError, match="'oops' is not int64"):
        column(["1", "2", "oops", "3"], {"a": tfr.Fixed("int64")})


def test_coarse_rounding_names_the_row_and_needs_a_schema(column, small_chunks):
    cells = ["0.5"] * 100 + ["1700000000.75"]
    with pytest.raises(tfr.SchemaError, match="float32") as caught:
        column(cells)
    assert (caught.value.path[-6:], caught.value.record, caught.value.feature) == ("in.csv", 100, "a")
    assert column(cells, {"a": tfr.Fixed("float32")})[-1] == floats(1.7e9)
    assert column(cells, {"a": tfr.Raw("float64")})[-1] == strings(np.float64(1700000000.75).tobytes())


def test_a_file_with_no_header_takes_names(run, path, stored):
    body = CLEAN.partition("\n")[2]
    with pytest.raises(tfr.TFRecordError, match="names="):
        run(body)
    for content in (body, CLEAN, "Title\n" + body):
        run(content, names=["id", "zip", "price", "city"])
        assert stored(path) == RECORDS


def test_names_can_replace_a_header_and_a_header_can_hold_numbers(run, path, stored):
    run("x,y\n1,2\n", names=["a", "b"], header=True)
    assert stored(path) == [{"a": ints(1), "b": ints(2)}]
    run("land,2020\nDE,2\n", header=True)
    assert stored(path) == [{"land": strings(b"DE"), "2020": ints(2)}]


def test_a_row_of_totals_is_not_taken_for_a_record(run, path, stored):
    content = CLEAN + "Total,,1235.75,\n,,,\n"
    with pytest.raises(tfr.TFRecordError, match=r"line 5 looks like a row of totals.*keep_total"):
        run(content)
    assert run(content, keep_total=True).records == 4
    run(content, keep_total=False)
    assert stored(path) == RECORDS


@pytest.mark.parametrize("cell", ["$1.5", "1.5 €", "(1.5)", "1.5-", "15%", "１５", "#DIV/0!"])
def test_a_formatted_number_is_kept_as_typed_and_reported(run, path, stored, cell):
    [note] = run(f"n,a\n1,{cell}\n").notes
    assert repr(cell) in note and stored(path)[0]["a"] == strings(cell.encode())


def test_a_declared_number_may_have_a_currency_or_an_accountants_minus(column):
    cells = ['"$1,000.50"', "2 €", "($3.5)", "4-"]
    assert column(cells, {"a": tfr.Fixed("float32")}) == [floats(x) for x in (1000.5, 2, -3.5, -4)]


def test_a_column_with_no_name_is_kept(run, path, stored):
    run(",a\n0,5\n")
    assert stored(path) == [{"column1": ints(0), "a": ints(5)}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("name\nSmith, John\nDoe, Jane\nRoe, Jim\n", "line 1, 'name', may be a title or the header"),
        ("Title\nx\n1\n2\n", "line 2 has 'x'.*skip_rows=1"),
        ("a,b\n1,2\na,b\n3,4\n", "header comes again"),
        ("a,a\n1,2\n", "two columns have the name 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("a,b\n" + "1,2\n" * 200 + "3\n", "line 202 has 1 cell,"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2: the quote"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "line 2: the quote"),
        ("Sales, May\nname,units\nx,1\ny,2\n", "line 2 has 'units'.*skip_rows=1"),
        (CLEAN.encode("cp1252"), "line 2.*encoding="),
        (CLEAN.encode("utf-16"), "utf-16"),
        (CLEAN.replace("ö", "o").encode("utf-16-le"), "utf-16"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip stream is cut"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_read_is_named_and_leaves_the_old_output(
    run, path, small_chunks, content, message
):
    path.write_bytes(b"old")
    with pytest.raises(tfr.TFRecordError, match=f"in.csv.*{message}"):
        run(content)
    assert path.read_bytes() == b"old" and len(list(path.parent.iterdir())) == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_can_be_given(run, path, stored, encoding):
    run(CLEAN.encode(encoding), encoding=encoding)
    assert stored(path) == RECORDS


def test_a_header_alone_gives_an_empty_file(run, path):
    assert run("a,b\n").records == 0
    assert path.read_bytes() == b""


def test_the_files_of_a_folder_are_joined_by_column_name(tmp_path, path, stored):
    folder = tmp_path / "parts"
    folder.mkdir()
    for name, text in {
        "1.csv": "a,b\n1,x\n",
        "2.CSV": "c;a\ny;2,5\n",
        "_SUCCESS": "",
        "notes.txt": "?",
    }.items():
        (folder / name).write_text(text)
    convert.from_csv(folder, path, shards=2)
    assert stored(path) == [{"a": floats(1), "b": strings(b"x")}, {"a": floats(2.5), "c": strings(b"y")}]


@given(
    st.lists(
        st.text('x ,;\t"\n\r\ufeffé', max_size=150).map(lambda text: text + "x"), min_size=1, max_size=12
    )
)
def test_chunks_may_end_anywhere_in_quoted_text(run, path, small_chunks, texts):
    out = io.StringIO()
    csv.writer(out).writerows([("a", "n"), *((text, 1) for text in texts)])
    run(out.getvalue(), delimiter=",")
    assert tfr.read(path)["a"].tolist() == [text.encode() for text in texts]


def test_quoted_names_do_not_rule_out_decimal_commas(run, path, stored):
    run('"a";"b"\n1,5;"x"\n2,25;"y"\n')  # as R's write.csv2 saves it
    assert [record["a"] for record in stored(path)] == [floats(1.5), floats(2.25)]


@pytest.mark.parametrize(
    ("content", "message"),
    [("1,2\n3,4\n", "may be values"), ("a,b\n1,2\n3,4\nTotal,6\n", "row of totals")],
)
def test_quoting_every_cell_settles_no_doubt(run, content, message):
    with pytest.raises(tfr.TFRecordError, match=message):
        run(quoted(content))


def test_a_quoted_title_is_no_sign_of_an_export(run, path, stored):
    run('"Sales, May"\n\na,b\n1,\'007\n')
    assert stored(path) == [{"a": ints(1), "b": strings(b"'007")}]


def test_a_declared_uint64_takes_its_whole_range(column):
    assert column([2**64 - 1], {"a": tfr.Raw("uint64", ())}) == [strings(b"\xff" * 8)]
