import numpy as np
import pandas as pd
import pytest

from benchmarks.frames import write_model
from kingpost.errors import InputError
from kingpost.structure import read_model, sensor_rows, solve_modes


def test_stated_units_give_the_same_structure(beam):
    keys = beam(2, joints=1e5)
    keys["nodes"][2] |= {"mass": 40, "mass_ry": 2}
    metric = solve_modes(read_model(**keys)).eigenvalues
    keys = beam(2, 2000.0, joints=1e5, units={"length": "mm", "force": "kN", "mass": "t"})
    keys["nodes"][2] |= {"mass (kg)": 40, "mass_ry": 2000}
    keys["sections"]["steel"] = {"e": 200, "G": "80 GPa", "density": "7850 kg/m^3", "A": 1e3}
    keys["sections"]["steel"] |= {"Iy": 2e6, "Iz": "100 cm^4", "J": 1.5e6}
    assert solve_modes(read_model(**keys)).eigenvalues == pytest.approx(metric, rel=1e-10)


def test_tables_saved_by_a_spreadsheet(beam, tmp_path):
    model = write_model(beam(2, 2.5), tmp_path)
    expected = solve_modes(read_model(model)).eigenvalues
    text = (
        "Node;X [mm];Y;Z;Fixed;Note\nN0;0;0;0;ALL;wall\n;;;;;\nN1;1250,0;0;0;;\nN2;2500;0;0;;tip\n"
    )
    (tmp_path / "nodes.csv").write_text(text, encoding="utf-8-sig")
    members = pd.DataFrame({"Member": [1, 2], "Start": ["n0", "N1"], "End": ["N1", "N2"]})
    members.to_excel(tmp_path / "members.xlsx", index=False)
    structure = read_model(model, members="members.xlsx")
    assert solve_modes(structure).eigenvalues == pytest.approx(expected)
    assert [path.name for path in structure.sources] == ["model.toml", "nodes.csv", "members.xlsx"]


def test_sections_from_dimensions(beam):
    def section(plane=None, **shape):
        keys = beam(plane=plane) | {
            "sections": {"s": {"E": 1.0, "G": 1.0, "density": 1.0, **shape}}
        }
        found = read_model(**keys).sections[0]
        return [found[name] for name in ("A", "Iy", "Iz", "J")]

    tube = section(pipe={"diameter": 0.0171, "thickness": 0.0031})
    assert tube == pytest.approx([1.36345121e-4, 3.50424e-9, 3.50424e-9, 7.00848e-9])
    bar = {"width": 1.0, "height": 2.0}
    assert section(box=bar) == pytest.approx([2, 2 / 3, 1 / 6, 0.2287 * 2], rel=2e-4)
    assert section("xy", box=bar)[1:3] == pytest.approx([1 / 6, 2 / 3])
    hollow = section(box={"width": 1.01, "height": 1.01, "thickness": 0.01})
    assert hollow == pytest.approx([0.04, 0.02 / 3, 0.02 / 3, 0.01], rel=2e-4)


def test_the_most_particular_joint_holds(beam):
    keys = beam(2, joints=1.0)
    keys["members"][1] |= {"joints": "Rigid", "end_joint": 3, "end_ry": "hinged", "start_x": 5}
    joints = read_model(**keys).joints
    assert joints[0, :, 3:].tolist() == [[1, 1, 1]] * 2
    assert joints[1].tolist() == [[5, *[np.inf] * 5], [*[np.inf] * 3, 3, 0, 3]]


def test_a_class_changes_one_property_of_a_section(beam, tmp_path):
    model = write_model(beam(), tmp_path)
    changed = read_model(model, sections={"steel": {"e": 1e11}}).sections[0]
    assert (changed["E"], changed["A"]) == (1e11, 1e-3)


def test_damping(beam):
    eigenvalues = (2 * np.pi * np.array([2.0, 10.0, 30.0])) ** 2

    def ratios(**damping):
        return read_model(**beam(damping=damping)).damping.ratios(eigenvalues)

    assert ratios(ratio=[0.02, 0.05], at_hz=[2, 30])[[0, 2]] == pytest.approx([0.02, 0.05])
    assert ratios(ratio=[0.01, 0.03]) == pytest.approx([0.01, 0.03, 0.03])


def test_sensor_forms(beam):
    sensors = ["n1.-Z", {"node": "N1", "direction": [0, 3, 4]}, {"member": 1}]
    rows = sensor_rows(read_model(**beam()), sensors)
    assert rows[:, 6:9] == pytest.approx(np.array([[0, 0, -1], [0, 0.6, 0.8], [0.5, 0, 0]]))


@pytest.mark.parametrize(
    ("sensor", "words"),
    [
        ("N11.z", "Did you mean 'N1'"),
        ("N1", "no direction"),
        ("N1.w", "not a direction"),
        ("N1.y", "only x, z, ry"),
    ],
)
def test_bad_sensors(beam, sensor, words):
    with pytest.raises(InputError, match=words):
        sensor_rows(read_model(**beam(plane="xz")), [sensor])


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (("nodes", 1, "node"), "N0", "nodes.csv: The node 'N0' is listed twice"),
        (("nodes", 1, "x"), 0, "row 2: The member has no length"),
        (("nodes", 1, "x"), "one", "nodes.csv.*one"),
        (("nodes", 1, "mas"), 5, "Did you mean 'mass'"),
        (("nodes", 1, "mass"), -5, "row 3: 'mass' is negative"),
        (("nodes", 1, "fixed"), "rxyz", "row 3: 'rxyz' does not name freedoms"),
        (("members", 0, "end"), "N7", "members.csv.*row 2: The model has no node 'N7'"),
        (("members", 0, "section"), "steal", "Did you mean 'steel'"),
        (("members", 0, "up_x"), 1, "lies along the member"),
        (("sections", "steel", "E"), -1, "sections.steel.E"),
        (("sections", "steel", "E"), "3 kg", "sections.steel: 'kg' cannot be converted"),
        (("sections", "steel"), {"E": 1, "A": 1, "density": 1}, "member '1' needs G"),
        (("sections", "steel", "pipe"), {"diameter": 0.1, "thickness": 3}, "wall does not fit"),
        (("joints",), "welded", "'welded' is not a joint"),
        (("joints",), True, "is not a joint"),
        (("joint",), 1, "Did you mean 'joints'"),
        (("damping",), {"ratio": 2}, "damping.ratio"),
        (("floors",), [{"level": 9}], "No node lies at level 9"),
        (("springs",), [{"spring": "s", "start": "N1"}], "no stiffness"),
        (("load_cases",), {"w": {"forces": {"N9.z": 1}}}, "load_cases.w: The model has no node"),
    ],
)
def test_bad_models_exit_2_with_one_message(beam, cli, tmp_path, path, value, words):
    keys = target = beam()
    for key in path[:-1]:
        target = target[key]
    target[path[-1]] = value
    outcome = cli("modes", write_model(keys, tmp_path), "--out", tmp_path / "out")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert pd.Series(outcome.err).str.contains(words).all(), outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("node", "member", "fixed"),
    [
        ("ID", "Element,From,To", "clamped"),
        ("Joint", "Frame,JointI,JointJ", "1 1 1 1 1 1"),
        ("Node No.", "Member ID,Start node,End node", "ux uy uz rx ry rz"),
    ],
)
def test_tables_headed_by_other_programs(beam, tmp_path, node, member, fixed):
    model = write_model(beam(1, 2.0), tmp_path)
    expected = solve_modes(read_model(model)).eigenvalues
    (tmp_path / "nodes.csv").write_text(f"{node},x,y,z,Support\n1,0,0,0,{fixed}\n2,2,0,0,0\n")
    (tmp_path / "members.csv").write_text(f"{member}\n1,1.0,2.0\n")
    structure = read_model(model, nodes=".\\nodes.csv")
    assert solve_modes(structure).eigenvalues == pytest.approx(expected)
    (tmp_path / "members.csv").write_text(f"{member}\n1,1,2\n#2,1,2\n")
    with pytest.raises(InputError, match="row 3: This row could be a comment"):
        read_model(model)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"E": 200}, "softer than rubber"),
        ({"density": 7.85}, "that of air"),
        ({"density": "7850 t/m^3"}, "no material"),
        ({"joints": "hinged"}, "Move it above"),
    ],
)
def test_slips_in_a_section_are_refused(beam, slip, message):
    keys = beam()
    keys["sections"]["steel"] |= slip
    with pytest.raises(InputError, match=message):
        read_model(**keys)


def test_joints_with_a_unit_and_a_bare_damping_ratio(beam):
    structure = read_model(**beam(joints="10 kN·m/rad", damping=0.03))
    assert structure.joints[..., 3:] == pytest.approx(1e4)
    assert structure.damping.modal == (0.03,)


@pytest.mark.parametrize(
    "columns",
    [
        {"roll (rad)": np.pi / 6},
        {"Roll [mrad]": 1000 * np.pi / 6},
        {"roll (°)": 30},
        {"roll (gon)": 100 / 3},
        {"up_y (mm)": -500, "up_z (m)": 0.75**0.5},
    ],
)
def test_a_members_orientation_in_any_unit(beam, columns):
    keys = beam(1)
    keys["members"][0] |= columns
    assert read_model(**keys).axes[0, 2] == pytest.approx([0, -0.5, 0.75**0.5])


@pytest.mark.parametrize(
    "heading", ["roll (%)", "roll (mm)", "up_z (deg)", "start_ry (kN/m)", "stress_limit (kN)"]
)
def test_a_column_in_a_unit_of_another_kind_is_refused(beam, heading):
    keys = beam(1)
    keys["members"][0][heading] = 1
    with pytest.raises(InputError, match=f"column '{heading.split()[0]}'"):
        read_model(**keys)


@pytest.mark.parametrize(
    "value", [{"E": "200.000 MPa"}, {"G": "80.769 N/mm^2"}, {"mass_per_length": "1.250 kg/m"}]
)
def test_a_point_that_could_mark_thousands_is_refused(beam, value):
    keys = beam()
    keys["sections"]["steel"] |= {"density": None, "mass_per_length": 8} | value
    with pytest.raises(InputError, match="decimals or thousands"):
        read_model(**keys)


def test_a_point_marks_decimals_where_thousands_are_impossible(beam):
    keys = beam(load_cases={"tip": {"forces": {"N1.z": 1.125}}})
    keys["sections"]["steel"] |= {"E": "206.843 GPa", "density": "7.850 t/m^3"}
    assert read_model(**keys).sections["E"] == pytest.approx(206.843e9)


@pytest.mark.parametrize("title", ["# Units: kN, mm", "Coordinates in mm"])
def test_a_unit_in_a_tables_title_must_be_the_models(beam, tmp_path, title):
    model = write_model(beam(1), tmp_path)
    (tmp_path / "nodes.csv").write_text(f"{title}\nnode,x,y,z,fixed\nN0,0,0,0,all\nN1,2000,0,0,\n")
    with pytest.raises(InputError, match=f"{title.lstrip('# ')}.*column 'x'"):
        read_model(model)
    units = {"length": "mm", "force": "N", "mass": "kg"}
    steel = {"steel": {"density": 0}}
    assert read_model(model, units=units, sections=steel).lengths == pytest.approx([2])


@pytest.mark.parametrize(
    ("title", "refused"),
    [
        ("kN, mm, C", True),
        ("Units: kip-in", True),
        ("[mm]", True),
        ("all of these are mm", True),
        ("Foot bridge in Oslo with bars of 20 mm drawn yyyy-mm-dd", False),
        ("N, m, kg", False),
    ],
)
def test_a_unit_in_a_title_of_any_wording_is_not_dropped(tmp_path, title, refused):
    nodes = tmp_path / "nodes.csv"
    nodes.write_text(f"# {title}\nnode,x,mass\na,3,10\n")
    springs = [{"spring": "s", "start": "ground", "end": "a", "kx": 1e3}]
    if refused:
        with pytest.raises(InputError, match="The table says"):
            read_model(freedoms="x", nodes=nodes, springs=springs)
    else:
        assert read_model(freedoms="x", nodes=nodes, springs=springs).coordinates[0, 0] == 3
