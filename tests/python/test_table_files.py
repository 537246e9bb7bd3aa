"""CSV, TSV and Parquet files, as people save them."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import hornbeam as hb
from helpers import fit, reloaded, trees_of
from tables import every_kind

FULL = {"eta": 1, "lambda": 0}
CLEAN = """\
size,town,day,y
1.5,Ålby,2024-01-31,1
,Oslo,2024-02-01,2
-3,Oslo,,3
4.25,,2024-03-15,4
0,Bern,2023-12-24,5
"""
FRAME = pd.DataFrame(
    {
        "size": [1.5, None, -3, 4.25, 0],
        "town": ["Ålby", "Oslo", "Oslo", None, "Bern"],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", None, "2024-03-15", "2023-12-24"]),
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines()


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


def assert_is_clean(matrix):
    assert matrix.feature_names == list(FRAME)
    assert matrix.get_label().tolist() == [1, 2, 3, 4, 5]
    expected = hb.DMatrix(FRAME)
    assert matrix.get_categories() == expected.get_categories()
    np.testing.assert_array_equal(matrix.get_data().toarray(), expected.get_data().toarray())


WRITERS = {
    "arrow.parquet": parquet.write_table,
    "pandas.parquet": lambda table, path: (
        table.to_pandas().set_axis(np.arange(len(table)) ** 2).to_parquet(path)
    ),
    "polars.pq": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "pandas.csv": lambda table, path: table.to_pandas().to_csv(path),
    "pandas.tsv.gz": lambda table, path: table.to_pandas().to_csv(path, sep="\t", na_rep="NA"),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(path),
    "arrow.txt": csv.write_csv,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_file_gives_the_frames_model_and_predictions(name, tmp_path):
    table, y = every_kind()
    # Only pandas writes durations as such.
    table = table if "pandas" in name or ".p" in name else table.drop_columns("span")
    whole = table.append_column("y", pa.array(y))
    for part, rows in enumerate([whole[:250], whole[250:].select(whole.column_names[::-1])]):
        WRITERS[name](rows, tmp_path / f"{part}{name}")
    expected = fit(table, y, rounds=30)
    for source in (f"{tmp_path}/*{name}", sorted(tmp_path.iterdir())):
        assert trees_of(hb.train({}, hb.QuantileDMatrix(source, label="y"), 30)) == trees_of(
            expected
        )
        assert (expected.predict(hb.DMatrix(source)) == expected.inplace_predict(table)).all()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",y", ",Y"),
        CLEAN.replace(",,", ",NA,").replace("\n,", "\nNA,"),
        CLEAN.replace("\n,", "\n?,").replace("1.5", "+15e-1"),
        "\n\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in LINES),
        CLEAN.replace("-01,", "-01T00:00:00,"),
    ],
    ids=range(15),
)
def test_forms_that_need_no_option(write, text):
    assert_is_clean(hb.DMatrix(write(text), label="y"))


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        (EUROPEAN, "decimal", ","),
        ("Sales report\n\n" + CLEAN, "skip_rows", 2),
        ("Sales report,,,\n" + CLEAN, "skip_rows", 1),
        ("sep=;\n" + CLEAN.replace(",", ";"), "skip_rows", 1),
        (CLEAN.encode("cp1252"), "encoding", "cp1252"),
        (CLEAN.encode("utf-16"), "encoding", "utf-16"),
        (CLEAN.replace(",", ":"), "sep", ":"),
        *(
            (FRAME.assign(y=range(1, 6)).to_csv(index=False, date_format=form), "date_format", form)
            for form in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]
        ),
    ],
    ids=range(13),
)
def test_forms_whose_message_names_the_option_that_settles_them(write, content, option, value):
    with pytest.raises(ValueError, match=f"{option}="):
        hb.DMatrix(write(content), label="y")
    assert_is_clean(hb.DMatrix(write(content), label="y", **{option: value}))


def test_compressed_files(write, tmp_path):
    for suffix, module in [("gz", gzip), ("bz2", bz2), ("XZ", lzma)]:
        assert_is_clean(
            hb.DMatrix(write(module.compress(CLEAN.encode()), f"a.csv.{suffix}"), label="y")
        )
    assert_is_clean(
        hb.DMatrix(write(pa.compress(CLEAN.encode(), "zstd", True), "a.csv.zst"), label="y")
    )
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    assert_is_clean(hb.DMatrix(tmp_path / "a.zip", label="y"))


@pytest.mark.parametrize("header", ["", "y,a,w\n"])
def test_xgboosts_paths(write, header):
    matrix = hb.DMatrix(
        write(header + "1,5,2\n0,,3\n", "a") + "?format=csv&label_column=0&weight_column=2"
    )
    assert matrix.feature_names == (["a"] if header else None)
    assert (matrix.get_label().tolist(), matrix.get_weight().tolist()) == ([1, 0], [2, 3])
    np.testing.assert_array_equal(matrix.get_data().toarray(), [[5], [np.nan]])


@pytest.mark.parametrize("rows", [10, 400_000])
@pytest.mark.parametrize("cell", ["12abc", '"1,234.5"', "$5", "-"])
def test_one_odd_cell_is_an_error_with_its_line(write, rows, cell):
    lines = [f"{i / 8 + 0.01},{i % 2}" for i in range(rows)]
    path = write("\n".join(["x,y", "", *lines, f"{cell},1", "5,0"]))
    with pytest.raises(ValueError, match=f"line {rows + 3} of .*data.csv.*column 'x' has"):
        hb.DMatrix(path, label="y")
    with pytest.raises(ValueError, match=f"line {rows + 3} of"):
        fit(pd.DataFrame({"x": [1, 2]}), [0, 1]).predict(hb.DMatrix(path))


def test_one_padded_number_does_not_make_a_column_of_codes(write):
    assert hb.DMatrix(write("x\n5\n12\n007\n300\n")).get_data().toarray().ravel().tolist() == [
        5,
        12,
        7,
        300,
    ]


@pytest.mark.parametrize(
    "codes",
    [["007", "7", "A1"], ["007", "070", "700"], ["1.10", "1.1", "x"], ["true", "2024-01-01", "NA"]],
    ids=str,
)
def test_a_code_reads_the_same_whatever_its_neighbours(write, codes):
    from_frame = fit(pd.DataFrame({"k": codes}), [1, 2, 3], FULL, 1)
    path = write("k,y\n" + "".join(f"{code},{y}\n" for y, code in enumerate(codes, 1)))
    from_file = reloaded(hb.train(FULL, hb.DMatrix(path, label="y", feature_types={"k": "c"}), 1))
    for y, code in enumerate(codes, 1):
        for booster in (from_frame, from_file):
            assert booster.predict(hb.DMatrix(write(f"k\n{code}\n"))) == pytest.approx([y])


def test_padded_numbers_are_numbers_to_a_model_that_knows_them_so(write):
    booster = fit(pd.DataFrame({"k": [7, 12]}), [1, 2], FULL, 1)
    assert booster.predict(hb.DMatrix(write("k\n012\n007\n"))) == pytest.approx([2, 1])


def test_large_integers_with_gaps_stay_apart(write):
    matrix = hb.DMatrix(write(f"x,y\n{2**53},1\n{2**53 + 1},2\n,3\n"), label="y")
    assert hb.train(FULL, matrix, 1).predict(matrix) == pytest.approx([1, 2, 3])


def test_no_row_to_predict_for_is_dropped_from_the_middle(write):
    assert hb.DMatrix(write("a,b\n1,2\nNA,\n3,4\n,\n,\n")).num_row() == 3
    with pytest.raises(ValueError, match="line 3 has only empty cells"):
        hb.DMatrix(write("a,b\n1,2\n,\n3,4\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-3,", "-3,7,"), "line 4 has 5 cells, but the first has 4"),
        (CLEAN + "\n1,2\n", "line 8 has 2 cells"),
        (CLEAN.replace("town", "size"), "'size' occurs 2 times"),
        (CLEAN.replace("town", ""), "column 2 has no name"),
        (CLEAN.replace(",3\n", ',"3\n'), "from line 4 do not match"),
        (CLEAN.replace("2024-03-15", "2024-13-15"), "line 5 .* 'day' has '2024-13-15'"),
        (CLEAN.replace(",3\n", ",three\n"), "line 4 .* 'y' has 'three'"),
        (CLEAN.replace(",3\n", ",\n"), r"label\[2\] is nan"),
        (CLEAN.replace("4.25", "inf"), "column 'size' is inf"),
        (f"x,y\n{10**20},1\n{10**20 + 1},2\n", "line 3 .* float64 merges"),
        ("", "empty"),
        (LINES[0], "empty"),
    ],
    ids=range(12),
)
def test_bad_files(write, text, message):
    with pytest.raises(ValueError, match=message):
        hb.DMatrix(write(text), label="y")


def test_files_that_do_not_belong_together_or_to_the_options(write, tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.drop(columns="day").to_parquet(tmp_path / "b.parquet")
    FRAME.assign(size="big").to_parquet(tmp_path / "c.parquet")
    for data, options, message in [
        (f"{tmp_path}/[ab].parquet", {}, "has the column 'day'"),
        (f"{tmp_path}/[ac].parquet", {}, "size"),
        ([write(CLEAN), write("size\n1\n", "b.csv")], {}, "has the column 'day'"),
        ([write(CLEAN), tmp_path / "a.parquet"], {}, "one format"),
        (write("PAR1 and no more", "d.parquet"), {}, r"d\.parquet"),
        (write("1,a\n2,b\n", "e.csv"), {}, "header=False"),
        (tmp_path / "a.parquet", {"sep": ";"}, "sep applies only to CSV"),
        (FRAME, {"decimal": ","}, "decimal applies only to CSV"),
        (write(CLEAN) + "?format=cvs", {}, "Did you mean 'csv'"),
    ]:
        with pytest.raises(ValueError, match=message):
            hb.DMatrix(data, **options)
    with pytest.raises(FileNotFoundError, match="No file matches"):
        hb.DMatrix(f"{tmp_path}/*.tsv")
