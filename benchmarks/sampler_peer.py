"""One peer on one problem, at its defaults, under the peer's own interpreter.

The truss's likelihood is Kingpost's fast one with the variance integrated out, so a peer pays only
for its calls and its own work. Prints the log evidence, the calls and the processor seconds.
"""

import json
import sys
import time

import numpy as np

from benchmarks import problems
from benchmarks.measure import SHARED

STUDY = SHARED / "truss" / "nine-bay" / "paper-10.toml"
TRUSS_EVIDENCE = -7965.42


def truss():
    from kingpost import structure
    from kingpost.inference import Noise

    model = structure.read_model(STUDY.with_name("model.toml"))
    record = np.loadtxt(STUDY.with_name("record.csv"), delimiter=",", skiprows=1)
    rows = structure.sensor_rows(model, [f"B{s}{bay}.z" for s in "FR" for bay in (2, 3, 5, 6, 7)])
    loads = structure.load_patterns(model, [["TF4.z", "TF5.z", "TR4.z", "TR5.z"]])
    noise = Noise(np.array([record[:, 2:].size]), np.zeros(1), np.array([100.0]), uniform=True)

    def squares(stiffness):
        factors = structure.Factors.ones(model)
        factors.members[[73, 74, 82, 83]] = stiffness
        state = model, structure.solve_modes(model, factors), rows, loads, record[:, 1:2], 0.015
        computed = structure.respond(*state, integrator="newmark", factors=factors)
        return [((record[:, 2:] - computed) ** 2).sum()]

    def log_likelihood(x):
        return noise.log_likelihood(np.array([squares(row) for row in x]))

    return problems.Problem([{"uniform": [0.7, 1.05]}] * 4, log_likelihood, TRUSS_EVIDENCE)


def nautilus(low, high, log_likelihood):
    from nautilus import Sampler

    def prior(unit):
        return low + (high - low) * unit

    sampler = Sampler(prior, log_likelihood, n_dim=len(low), vectorized=True, seed=0)
    sampler.run()
    return sampler.log_z


def pocomc(low, high, log_likelihood):
    from pocomc import Prior, Sampler
    from scipy.stats import uniform

    prior = Prior([uniform(*each) for each in zip(low, high - low, strict=True)])
    sampler = Sampler(prior, log_likelihood, vectorize=True, random_state=0)
    sampler.run(progress=False)
    return sampler.evidence()[0]


def pymc(low, high, log_likelihood):
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.compile.ops import wrap_py

    wrapped = wrap_py([pt.dvector], [pt.dscalar])(lambda x: np.array(log_likelihood(x[None])[0]))
    with pm.Model():
        pm.Potential("likelihood", wrapped(pm.Uniform("x", low, high)))
        found = pm.sample_smc(
            chains=1, cores=1, random_seed=0, progressbar=False, compute_convergence_checks=False
        )
    stages = np.hstack(found.sample_stats["log_marginal_likelihood"].to_numpy().ravel()).astype(
        float
    )
    return stages[np.isfinite(stages)][-1]


if __name__ == "__main__":
    peer, name = sys.argv[1:]
    problem, calls = truss() if name == "truss" else problems.known()[name], []

    def counted(x):
        calls.append(len(x))
        return problem.log_likelihood(x)

    __import__(peer)
    bounds = np.array([each["uniform"] for each in problem.prior], float).T
    started = time.process_time()
    found = {"nautilus": nautilus, "pocomc": pocomc, "pymc": pymc}[peer](*bounds, counted)
    print(json.dumps([found - problem.log_evidence, sum(calls), time.process_time() - started]))
