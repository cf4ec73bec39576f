"""Reads a workload's results."""

from ptilab.workloads import catalog, turns


def values(measurement):
    return {each.name: each.value for each in (*measurement.metrics, *measurement.activity)}


def by_variant(name, bench):
    return {each.variant: each for each in turns.whole(catalog.named(name), bench)}
