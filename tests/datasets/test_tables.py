"""Loading tables of paths, as spreadsheet programs and users save them."""

import json
from unicodedata import normalize
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from PIL import Image

import ferlearn as fl
from ferlearn.cli import main
from ferlearn.datasets.readers.action_units import ACTION_UNIT_COLUMNS
from ferlearn.datasets.readers.path_tables import scan_path_table

ROWS = [
    ["照片/a b.PNG", "happy", "NA"],
    ["照片/é.png", "sad", "NA"],
    ["照片/3.png", "happy", "007"],
    ["照片/4.png", "sad", "007"],
    ["照片/5.png", "happy", "7"],
    ["照片/6.png", "sad", "7"],
]
BODY = "".join(",".join(row) + "\n" for row in ROWS)
TEXT = "path,label,subject\n" + BODY

pytestmark = pytest.mark.filterwarnings("error:Skipped")


def make_image(number):
    return np.random.default_rng(number).integers(256, size=(16, 16), dtype=np.uint8)


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "照片").mkdir()
    for number, row in enumerate(ROWS):
        Image.fromarray(make_image(number)).save(tmp_path / row[0])
    return tmp_path


def write_text(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def scan_rows(table):
    scan = scan_path_table(table)
    return [list(entry[:3]) for entry in scan.entries], scan.skipped


VARIANTS = {
    "spaces": " path , label , subject \n" + BODY.replace(",", " , "),
    "case": "PATH,Label,Subject\n" + BODY.replace("happy", "Happy"),
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "byte-order mark": "\ufeff" + TEXT,
    "empty rows": "\n" + TEXT.replace("\n", "\r\n,,\r\n\r\n"),
    "title": "My faces; path, label and who\nSpring,2020,,,\n\n" + TEXT,
    "decomposed accents": TEXT.replace("é", "e\u0301"),
    "backslashes": TEXT.replace("/", "\\"),
    "other columns": "".join(f',"a, ""b""\nc",{line}\n' for line in TEXT.splitlines()),
    "common headings": "File Name,Emotion,subject_id\n" + BODY,
    "other headings": "image_path,expression,Participant\n" + BODY,
    "bare file names": TEXT.replace("照片/", ""),
    "float subject": TEXT.replace("sad,7", "sad,7.0"),
    "exponent subject": TEXT.replace("sad,7", "sad,7.0E+00"),
    "full-width label": TEXT.replace("sad,NA", "ｓａｄ,NA"),
    "label with a period": TEXT.replace("sad,NA", "sad.,NA"),
    "invisible characters": TEXT.replace("sad,NA", "sad\u200b,NA\u00a0"),
    "joined files": TEXT.replace("照片/3", "path,label,subject\n照片/3"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_table_variants_give_the_same_entries(directory, variant):
    entries, skipped = scan_rows(write_text(directory / "list.csv", VARIANTS[variant]))
    assert [[normalize("NFC", file), *rest] for file, *rest in entries] == ROWS
    assert not skipped


def test_utf_16_is_read_and_other_encodings_raise_error(directory):
    assert scan_rows(write_text(directory / "list.csv", TEXT, "utf-16")) == (ROWS, {})
    with pytest.raises(ValueError, match="CSV UTF-8"):
        fl.load_dataset(write_text(directory / "list.csv", TEXT, "gbk").parent)


def test_workbook_loads_in_library_and_command(directory, capsys):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in [["My faces"], [], [" Path", "LABEL ", "Subject"], *ROWS[:3], [], *ROWS[3:]]:
        sheet.append(row)
    sheet["C6"], sheet["C6"].number_format, sheet["C9"] = 7, "000", 7.0
    workbook.save(directory / "List.XLSX")
    data = fl.load_dataset(directory / "List.XLSX")
    assert [[s.name, s.label, s.subject] for s in data] == ROWS
    np.testing.assert_array_equal(data.images, [make_image(number) for number in range(6)])

    assert main(["evaluate", str(directory), "--recipe=pixels-fisher", "--json"]) == 0
    (record,) = json.loads(capsys.readouterr().out)
    assert (record["n_samples"], record["n_subjects"]) == (6, 3)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("gone.png,sad,a", "does not exist"),
        ("照片/../照片/3.png,sad,a", "earlier row"),
        ("x.png,,a", "has no label"),
        ("x.png,sad,", "has no subject"),
        ("x.png,#N/A,a", "has no label"),
        ("x.png,#WERT!,a", "has no label"),
        ("x.png,NaN,a", "has no label"),
        ("x.png,sad,#DIV/0!", "has no subject"),
        (",sad,a", "has no path"),
        ("x.png,sad,happy,a", "more cells"),
        ('"x.png,sad,a\nx.png,sad,a', "up to row 9"),
        ("x.mp4,sad,a", "a clip among images"),
        (".,sad,a", "not of one clip"),
    ],
)
def test_invalid_row_is_skipped_without_shifting_others(directory, row, reason):
    for name in "x.png", "x.mp4":
        (directory / name).touch()
    entries, skipped = scan_rows(write_text(directory / "list.csv", TEXT + row))
    assert entries == ROWS
    assert [reason in text for text in skipped.values()] == [True]


def test_subject_spellings_are_merged(directory):
    entries, _ = scan_rows(write_text(directory / "list.csv", TEXT.replace("sad,NA", "sad,Na")))
    assert entries[0][2] == entries[1][2]


@pytest.mark.parametrize("header", ["path,label", "path,label,subject"])
def test_table_without_subjects_gives_none(directory, header):
    table = write_text(directory / "list.csv", f"{header}\n{directory / ROWS[0][0]},happy\n")
    assert fl.load_dataset(table).subjects is None


def test_table_lists_frame_directories(tmp_path):
    (tmp_path / "take").mkdir()
    for number in 10, 9, 100:
        Image.fromarray(make_image(number)).save(tmp_path / f"take/{number}.png")
    (tmp_path / "take/Thumbs.db").touch()
    (sample,) = fl.load_dataset(
        write_text(tmp_path / "list.csv", "path,label,subject\ntake/,sad,01")
    )
    np.testing.assert_array_equal(sample.clip, [make_image(9), make_image(10), make_image(100)])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("list.csv", "bild,gefühl\n" + BODY, "no recognized header.*path, label"),
        ("list.csv", "", "no recognized header"),
        ("list.csv", "path,label,subject\n", "no rows"),
        ("list.csv", "path,label,Label\n" + BODY, "several columns that could be 'label'"),
        ("list.csv", TEXT.replace("照片", "photos"), "photos/a b.PNG does not exist; paths are"),
        ("list.xlsx", TEXT, "not an .xlsx workbook"),
        ("list.xls", TEXT, "save it as .xlsx"),
    ],
)
def test_unreadable_table_error_names_the_cause(directory, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        fl.load_dataset(write_text(directory / name, text))


def test_workbook_with_an_invalid_style_is_named_in_the_error(directory):
    path = directory / "labels.xlsx"
    openpyxl.Workbook().save(path)
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"</fills>", b"<fill/></fills>"))
    for source in path, directory:
        with pytest.raises(ValueError, match=r"labels\.xlsx is corrupt.*save it as \.xlsx"):
            fl.load_dataset(source)


def test_several_tables_raise_error_unless_layout_is_given(directory):
    for name in "train.csv", "test.csv":
        write_text(directory / name, TEXT)
    with pytest.raises(ValueError, match=r"several tables: test\.csv, train\.csv"):
        fl.load_dataset(directory)
    assert set(fl.load_dataset(directory, layout="label").labels) == {"照片"}


def test_formatted_last_row_and_error_cell_of_a_workbook_are_empty(directory):
    (directory / "x.png").touch()
    workbook = openpyxl.Workbook()
    for row in [["path", "label", "subject"], *ROWS, ["x.png", "#REF!", "a"]]:
        workbook.active.append(row)
    workbook.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)
    workbook.save(directory / "list.xlsx")
    assert scan_rows(directory / "list.xlsx") == (ROWS, {"list.xlsx row 8 (x.png)": "has no label"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bild,gefühl,person\n" + BODY, "header is not recognized"),
        (BODY, "header is not recognized"),
        (TEXT.replace("照片", "photos"), "do not exist"),
    ],
)
def test_unrecognized_table_in_a_directory_raises_error(directory, text, cause):
    write_text(directory / "list.csv", text)
    with pytest.raises(ValueError, match=rf"list\.csv .*{cause}.*pass layout"):
        fl.load_dataset(directory)


@pytest.mark.parametrize(
    "text", ["subject,age\n3,40\n", "path,frame,track_id,label\nsad/3.png,0,0,happy\n"]
)
def test_demographics_and_predictions_are_not_label_tables(directory, text):
    (directory / "照片").rename(directory / "sad")
    write_text(directory / "other.csv", text)
    assert set(fl.load_dataset(directory).labels) == {"sad"}


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("AU01,AU4", '1,"0,25"', [1, np.nan, 0.25]),
        ("AU01,AU02", "5,2", [1, 0.4, np.nan]),
        ("AU01,AU02", "#N/A,0", [np.nan, 0, np.nan]),
        ("Action Units", "R1+4B+38", [1, 0, 0.4]),
    ],
)
def test_action_unit_columns_are_kept(directory, headings, cells, expected):
    table = write_text(directory / "list.csv", f"path,label,{headings}\n照片/3.png,sad,{cells}\n")
    np.testing.assert_allclose(fl.load_dataset(table).action_units[0, :3], expected)


def test_row_of_totals_does_not_rescale_action_units(directory):
    text = "path,label,AU01\n照片/3.png,1,1\n照片/4.png,2,1\nTotal,3,2\n"
    with pytest.warns(UserWarning, match="Total does not exist"):
        data = fl.load_dataset(write_text(directory / "list.csv", text))
    assert data.action_units[:, 0].tolist() == [1, 1]


def test_invalid_action_unit_intensity_is_reported(directory):
    table = write_text(directory / "list.csv", "path,label,AU12\n照片/3.png,sad,strong\n")
    with pytest.raises(ValueError, match="'strong' in AU12"):
        fl.load_dataset(table)


def test_action_unit_order_is_that_of_the_rig():
    assert [int(column[2:]) for column in ACTION_UNIT_COLUMNS] == list(fl.rig.ACTION_UNITS)
