"""Imports the modules that register scenarios, in the order of the output table."""

from job import SCENARIOS

from . import exports, containers, rules, warehouses

__all__ = ["SCENARIOS", "containers", "exports", "rules", "warehouses"]
