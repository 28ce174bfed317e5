"""Timings and statistical studies, each beside its peer. Run: python run.py benchmark NAME"""
