"""A stand-in for OpenSees that keeps the model, answers questions on it and runs no analysis."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from kingpost.errors import InputError
from kingpost.structure import read_model, solve_modes
from kingpost.structure.opensees.domain import Domain, Unsupported
from kingpost.structure.opensees.translate import Keys, model_keys, simplest, translate


def _names(text: str) -> list[str]:
    return text.split()


_BUILDING = {name for name in vars(Domain) if name != "at" and not name.startswith("_")}
_ANSWERED = _names(
    "eigen getNodeTags getEleTags nodeCoord nodeBounds eleNodes nodeMass getNDM getNDF version"
)
# These make no difference to the structure. Those that a user might expect to carry over are named.
_NAMED = _names(
    """pattern load eleLoad timeSeries groundMotion recorder region damping analyze parameter
    responseSpectrumAnalysis"""
)
_QUIET = _names(
    """algorithm analysis constraints integrator numberer system test wipeAnalysis loadConst
    setTime reset initialize reactions record logFile printModel printA printB printGID start stop
    setPrecision setNumThreads domainChange modalProperties defaultUnits database save barrier
    nDMaterial beamIntegration patch layer fiber frictionModel addToParameter getPID
    display vup prp vpn vrp viewWindow plane port projection fill"""
)
_RESULTS = _names(
    """nodeDisp nodeVel nodeAccel nodeReaction nodeEigenvector nodeResponse nodeUnbalance nodeDOFs
    eleForce eleResponse eleType basicForce basicDeformation sectionForce sectionDeformation getTime
    getLoadFactor getFixedNodes getNumElements testIter testNorm testNorms numIter systemSize"""
)
_REFUSED = _names(
    """block2D block3D mesh remesh equalDOF_Mixed imposedMotion imposedSupportMotion restore
    setNodeCoord setParameter updateParameter updateMaterialStage pressureConstraint
    setElementRayleighFactors setElementRayleighDampingFactors"""
)
COMMANDS = [*_BUILDING, "wipe", *_ANSWERED, *_NAMED, *_QUIET, *_RESULTS, *_REFUSED]
_MOST_STEPS = 20_000


class Finished(BaseException):
    """Ends a script whose analysis would never end without real results."""


def _value(word: Any) -> Any:
    """Tcl passes text, and Python scripts pass NumPy numbers."""
    try:
        number = float(word)
    except (TypeError, ValueError):
        return word
    if not np.isfinite(number):
        raise InputError("The model depends on an analysis result", remedy="Write the value out")
    return int(number) if number.is_integer() and abs(number) < 1e9 else number


class Session:
    def __init__(self) -> None:
        self.domain, self.built = Domain(), Domain()
        self.counts: Counter[str] = Counter()
        self.models = 0
        self.has_static_analysis = False
        self.place: Callable[[], str] = str

    @property
    def analysed(self) -> bool:
        return any(self.counts[name] for name in ("eigen", "analyze"))

    def call(self, name: str, *words: Any) -> Any:
        self.counts[name] += 1
        if name == "wipe":
            self.domain = Domain()
        elif name in _RESULTS:
            whole = len(words) < 2 + (name == "nodeEigenvector") and name[:3] in ("nod", "ele")
            return [np.nan] * 12 if whole or name == "eleResponse" else np.nan
        elif name == "analyze" and self.counts[name] > _MOST_STEPS:
            raise Finished
        elif name == "pattern":
            self.domain.open_pattern = _value(words[1])
        elif name == "analysis":
            self.has_static_analysis |= words[:1] == ("Static",)
        elif name == "region" and {"-rayleigh", "-damp"} & set(map(str, words)):
            self.domain.unsupported["region with damping of its own"].append(self.place())
        elif name in _ANSWERED:
            return self._answer(name, *map(_value, words))
        elif name not in _NAMED and name not in _QUIET:
            self._build(name, words)
        return 0

    def _build(self, name: str, words: tuple[Any, ...]) -> None:
        if self.domain is not self.built and name == "element":
            self.built, self.models = self.domain, self.models + 1
        command = f"{name} {words[0]}" if name == "element" and words else name
        try:
            if name not in _BUILDING:
                raise Unsupported("")
            getattr(self.domain, name)(*map(_value, words))
        except Unsupported as what:
            label = f"{command} with {what}" if str(what) else command
            self.domain.unsupported[label].append(self.place())
        except (TypeError, ValueError, LookupError) as error:
            if self.domain.unsupported:
                return  # This may only follow from what was refused, which is reported first.
            if not isinstance(error, InputError):
                written = " ".join(map(str, (name, *words)))
                error = InputError(f"Cannot read '{written:.200}'", remedy="Check its arguments")
            error.place = self.place()
            raise error from None

    def _answer(self, name: str, *words: Any) -> Any:
        domain = self.domain
        if name == "eigen":
            return self._eigen(words[-1])
        if name in ("nodeCoord", "nodeMass"):
            node = domain.at(words[0])
            values = node.place[: domain.ndm] if name == "nodeCoord" else node.mass[node.freedoms]
            if len(words) == 1:
                return values.tolist()
            return float(values[{"X": 1, "Y": 2, "Z": 3}.get(str(words[1]).upper(), words[1]) - 1])
        if name == "nodeBounds":
            places = np.array([node.place for node in domain.nodes.values()])
            return [*places.min(axis=0).tolist(), *places.max(axis=0).tolist()]
        if name == "eleNodes":
            return list(domain.elements[words[0]].ends)
        tags = {"getNodeTags": sorted(domain.nodes), "getEleTags": sorted(domain.elements)}
        return (tags | {"getNDM": [domain.ndm], "getNDF": [domain.ndf]}).get(name, "3.7.1")

    def _eigen(self, count: int) -> list[float]:
        """True eigenvalues, since scripts work out their Rayleigh factors from them."""
        self.domain.modes_solved = count
        if self.domain.unsupported:
            return [1.0] * count  # The script goes on only so that all of it can be reported.
        structure = read_model(**model_keys(simplest(self.domain)))
        eigenvalues = solve_modes(structure, count=count).eigenvalues.tolist()
        return eigenvalues + [1e300] * (count - len(eigenvalues))

    def outcome(self) -> tuple[Keys, list[str]]:
        domain = self.built if self.built.elements or self.built.unsupported else self.domain
        # Gravity may also come as a static ground acceleration, which is a pattern with no loads.
        weighed = self.has_static_analysis and self.counts["pattern"]
        if self.counts["analyze"] and (self.counts["load"] or self.counts["eleLoad"] or weighed):
            for name in domain.second_order:
                domain.unsupported[name].append("its stiffness depends on the applied loads")
        keys, notes = translate(domain)
        if self.models > 1:
            notes.append(f"The script builds {self.models} models, and this is the last.")
        if self.counts["remove"]:
            notes.append("The model is as the script leaves it, after its remove commands.")
        if left := [name for name in _NAMED if self.counts[name]]:
            notes.append(
                f"These commands set no stiffness or mass, and are left out: {', '.join(left)}."
            )
        return keys, notes
