"""Write simulated-record.csv: made-up shaking, and the damaged building's response with noise."""

from pathlib import Path

import numpy as np
from building import response

TRUTH = {"storey_1": 1.0, "storey_2": 0.8, "storey_3": 1.0, "strength": 9e5}

if __name__ == "__main__":
    random, time = np.random.default_rng(0), 0.02 * np.arange(400)
    shaking = np.convolve(random.standard_normal(len(time)), np.hanning(7), "same")
    record = {"time": time, "ground": (1.5 * shaking * np.sin(np.pi * time / 8) ** 2).round(4)}
    for name, motion in response(TRUTH, record).items():
        record[name] = motion + 0.1 * motion.std() * random.standard_normal(len(time))
    header = ",".join(["time (s)", *(f"{name} (m/s^2)" for name in list(record)[1:])])
    path, rows = Path(__file__).with_name("simulated-record.csv"), np.transpose([*record.values()])
    np.savetxt(path, rows, "%.4f", ",", header=header, comments="")
