"""The search for damage by modes.

Each module's tuning values stand at its top. Unless a comment derives one, it was set by judgement,
with simulated trusses, field cases 0 to 2079 of `benchmarks/field_damage.py` and the measured sets
of docs/verification.md in view.
"""
