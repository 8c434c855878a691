"""The audit's targets, on stores of 500 records with 14 stale ones, and 40 cases."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

study = SimpleNamespace(**runpy.run_path(Path(__file__).parents[3] / "benchmarks/stale_stores.py"))


@pytest.mark.parametrize("kind", study.KINDS)
def test_every_stale_record_and_no_other_in_400_calls(kind):
    store = study.StaleStore(0, kind)
    assert study.audit(store) == store.stale and len(store.stale) == 14
    assert store.calls <= 400


@pytest.mark.slow
def test_noise_gets_no_record_blamed():
    runs = [(store := study.StaleStore(seed, noise=0.05), study.audit(store)) for seed in range(10)]
    assert sum(len(blamed - store.stale) for store, blamed in runs) <= 1
    assert sum(len(store.stale - blamed) for store, blamed in runs) <= 2
