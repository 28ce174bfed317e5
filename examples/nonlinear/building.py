"""A three-storey shear building whose storeys yield, in OpenSeesPy. Units: m, kg, s, N."""

import numpy as np
import openseespy.opensees as ops

MASS, STIFFNESS, HARDENING = 1e5, 1.2e8, 0.1
FLOORS = (1, 2, 3)


def response(parameters, record, yielding=True):
    """Each floor's absolute acceleration under the record's ground motion, from rest.

    Kingpost calls this with one value for each of the study's parameters, the record's columns as
    arrays, and a class's own keys (here `yielding`).
    """
    time, ground = record["time"], record["ground"]
    step = time[1] - time[0]
    build(parameters, yielding)
    ops.timeSeries("Path", 1, "-dt", step, "-values", *ground, 0.0)
    ops.pattern("UniformExcitation", 1, 1, "-accel", 1)
    ops.constraints("Plain")
    ops.numberer("Plain")
    ops.system("BandGeneral")
    ops.test("NormDispIncr", 1e-12, 30)
    ops.algorithm("Newton")
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    relative = np.zeros((len(time), len(FLOORS)))
    for row in relative[1:]:
        if ops.analyze(1, step) != 0:
            return None  # No convergence. Kingpost leaves this run out, and says so.
        row[:] = [ops.nodeAccel(floor, 1) for floor in FLOORS]
    # OpenSees reports motion relative to the ground; an accelerometer reads the whole of it.
    return {f"floor_{floor}": relative[:, floor - 1] + ground for floor in FLOORS}


def build(parameters, yielding):
    ops.wipe()
    ops.model("basic", "-ndm", 1, "-ndf", 1)
    ops.node(0, 0.0)
    ops.fix(0, 1)
    for floor in FLOORS:
        stiffness = STIFFNESS * parameters[f"storey_{floor}"]
        ops.node(floor, 0.0, "-mass", MASS)
        if yielding:
            ops.uniaxialMaterial("Steel01", floor, parameters["strength"], stiffness, HARDENING)
        else:
            ops.uniaxialMaterial("Elastic", floor, stiffness)
        ops.element(
            "zeroLength", floor, floor - 1, floor, "-mat", floor, "-dir", 1, "-doRayleigh", 1
        )
    ops.rayleigh(0.6, 0.0, 0.0008, 0.0)
