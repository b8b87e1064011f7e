"""The semantic graph of the Uber grid (140 cells, 336 steps), beside fastdtw on the same weeks."""

import time

import numpy as np
from common import demand_set, seconds
from fastdtw import fastdtw

from keras_st.inputs.demand.semantic import semantic_embeddings

SAMPLED_PAIRS = 500

if __name__ == "__main__":
    demand, _ = demand_set("uber")
    weeks = demand.counts[: 7 * 336, :, 0].reshape(7, 336, -1).mean(0).T
    pairs = np.transpose(np.triu_indices(len(weeks), 1))
    start = time.perf_counter()
    for a, b in np.random.default_rng(0).choice(pairs, SAMPLED_PAIRS, replace=False):
        fastdtw(weeks[a], weeks[b])
    peer = (time.perf_counter() - start) * len(pairs) / SAMPLED_PAIRS
    ours = seconds(lambda: semantic_embeddings(weeks, 32), repeats=3)
    print(f"fastdtw alone: {peer:.0f} s (from {SAMPLED_PAIRS} of {len(pairs):,} pairs)")
    print(f"banded exact DTW, and LINE on a million edges: {ours:.2f} s, {peer / ours:.0f}x")
