"""Small tables and units."""

import subprocess
import sys

import pandas as pd
import pytest

from kingpost import InputError, tables, units

NODES = pd.DataFrame({"Node": [1, 2], "X (mm)": [1.234, 2500], "Fixed": ["xyz", None]})


@pytest.mark.parametrize(
    "text",
    [
        "node,x (mm),fixed\n1,1.234,xyz\n2,2500,\n",
        "Frame 3;;\n\nNODE ; X [mm];Fixed\n1;1,234;xyz\n;;\n2;2.500,0\nTotal;2501,234;\n",
        "Exported,2024-01-01\nWhere,,\nnode\tx\tfixed\n\tmm\t-\n1\t1.234\txyz\n2\t2,500.0\t\n".replace(
            ",2024", "\t2024"
        ).replace("e,,", "e\t\t"),
        "node  x (mm)  fixed\n1  1.234  xyz\n2  2500\n",
        None,
    ],
)
def test_a_table_however_saved(tmp_path, text):
    path = tmp_path / "nodes.xlsx"
    path.write_text(text) if text else NODES.to_excel(path, index=False, startrow=2)
    table = tables.read_table(path)
    assert table[["node", "fixed"]].to_numpy().tolist() == [["1", "xyz"], ["2", ""]]
    assert tables.numbers(table, "x", path, unit="m") == pytest.approx([0.001234, 2.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\nnode,x\n\na,1\nb,about 2\n", "row 5, column 'x': 'about 2' is not a number"),
        ("node;x\na;950\nb;1.200\n", "row 3, column 'x': '1.200' could be 1.2 or 1200"),
        ("node,x,y\na,1,2\nb,1,5,2\n", "row 3: This row has 4 cells"),
        ("node,x (furlings)\na,1\n", "'furlings' is not known"),
        ("node,x (kN)\na,1\n", "cannot be converted"),
        ("node,x,X\na,1,2\n", "Two columns"),
    ],
)
def test_faults_name_their_place(tmp_path, text, message):
    (path := tmp_path / "nodes.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        tables.numbers(tables.read_table(path), "x", path, unit="m")


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("g", "m/s²", 2 * 9.80665),
        ("mg", "g", 0.002),
        *((spelling, "mm/m", 0.002) for spelling in ("µε", "με", "ue", "microstrain", "µm/m")),
        ("°F", "Deg C", -50 / 3),
        ("kip", "kN", 8.896443),
        ("N/mm2", "MPa", 2),
        ("", "mm", 2),
    ],
)
def test_units(source, target, expected):
    assert units.convert(2.0, source, target) == pytest.approx(expected)


def test_the_same_unit_does_not_load_pint():
    code = (
        "import sys, kingpost.units as u; u.convert(1, 'ue', 'µε'); sys.exit('pint' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-X", "utf8", "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        *((moment, "N*m/rad", 2000) for moment in ("kNm", "kNm/rad", "kN.m/rad", "KN-m/rad")),
        ("kip-in", "Nm", 225.96966),
        ("kg.m2", "kg*m**2", 2),
        ("g", "kg", 0.002),
        ("lbs", "N", 8.896443),
        ("gal", "m/s2", 0.02),
        ("mils", "microns", 50.8),
        ("×10⁻⁶", "ue", 2),
        ("0.1 °C", "K", 273.35),
        ("mm/m", "mrad", 2),
    ],
)
def test_units_as_engineers_write_them(source, target, expected):
    assert units.convert(2.0, source, target) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("ton", "kg"),
        ("mrad", "ue"),
        ("%", "deg"),
        ("counts", "ue"),
        ("dB", "%"),
        ("mm x 1000", "m"),
    ],
)
def test_units_that_dimensions_alone_would_convert_wrongly(source, target):
    with pytest.raises(InputError, match=source):
        units.convert(2.0, source, target)


@pytest.mark.parametrize("others", ["", "1,2,S\n", "C,B,beam\n"])
def test_names_that_are_also_units_are_a_row_of_the_table(tmp_path, others):
    (path := tmp_path / "members.csv").write_text(f"from,to,section\nA,C,S\n{others}")
    assert tables.read_table(path)["to"].iloc[0] == "C"
    assert len(tables.read_table([{"from": "A", "to": "C", "section": "S"}])) == 1


def test_titles_are_kept_and_lend_their_units(tmp_path):
    text = "Project,Bridge\nRevision,3\nForces in kN\nnode,x,force\nA,1,2\n# checked\n"
    (path := tmp_path / "a.csv").write_text(text)
    table = tables.read_table(path)
    assert table.attrs["remarks"] == ["Project Bridge", "Revision 3", "Forces in kN", "checked"]
    assert table.attrs["units"] == {"force": "kN"}
