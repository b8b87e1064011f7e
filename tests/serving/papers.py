"""The five papers, fitted on the conformance suite's small data."""

from importlib import import_module
from pathlib import Path

import keras_st as kst
from keras_st.zoo import ZOO

ROOT = Path(__file__).parents[2]
PAPERS = [name for name in ("dmvst", "stdaan", "deepmove", "ctle", "dueta") if name in ZOO]


def case_of(name):
    return import_module(f"tests.conformance.cases.{ZOO[name].task}").CASE


def fit_paper(name, **options):
    case = case_of(name)
    return kst.fit(name, case.data.until(case.since), verbose=0, **case.options(name, "default") | options)
