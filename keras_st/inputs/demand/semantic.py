"""DMVST-Net's semantic view: DTW between average weeks, a weighted graph, and LINE on that graph."""

import numpy as np

from keras_st.errors import check_choice

# Above this many regions, each is compared with its nearest candidates only. fastdtw is far slower.
FULL_GRAPH_REGIONS = {"exact": 1_000, "fastdtw": 200}
CANDIDATES = 32
BAND_HOURS = 4
LINE_SAMPLES = 1_000_000
SAMPLES_PER_REGION = 8_000


def semantic_embeddings(weeks: np.ndarray, size: int, dtw: str = "exact", seed: int = 0) -> np.ndarray:
    """`[region, size]` vectors of length one, from `weeks[region, step]`."""
    pairs, distances = week_distances(weeks, dtw)
    # Raw distances make exp() underflow and isolate the busy regions, so the median is their unit.
    unit = np.median(distances[distances > 0]) if distances.any() else 1.0
    samples = min(LINE_SAMPLES, SAMPLES_PER_REGION * len(weeks))
    # With a loop on each region, two with the same week have the very same neighbours.
    loops = np.arange(len(weeks))[:, None].repeat(2, axis=1)
    weights = np.append(np.exp(-distances / unit), np.full(len(weeks), 0.5))
    return line(len(weeks), np.vstack([pairs, loops]), weights, size, samples, seed)


def week_distances(weeks: np.ndarray, dtw: str = "exact") -> tuple[np.ndarray, np.ndarray]:
    """Pairs of regions `[pair, 2]`, and the least sum of absolute differences between their weeks.

    `"exact"` finds the best warping within four hours, on the square roots of the counts so that
    shape matters beside volume. `"fastdtw"` approximates the best of any warping, on the counts.
    """
    check_choice("dtw", dtw, FULL_GRAPH_REGIONS)
    series = np.ascontiguousarray(np.sqrt(weeks) if dtw == "exact" else weeks, np.float64)
    complete = len(series) <= FULL_GRAPH_REGIONS[dtw]
    pairs = np.transpose(np.triu_indices(len(series), 1)) if complete else _nearest_pairs(series)
    if dtw == "fastdtw":
        from fastdtw import fastdtw

        return pairs, np.array([fastdtw(series[a], series[b])[0] for a, b in pairs])
    from dtaidistance import dtw as exact

    band = {
        "window": series.shape[1] * BAND_HOURS // (7 * 24) + 1,
        "inner_dist": "euclidean",
        "use_pruning": False,
    }
    if complete and len(pairs):
        return pairs, np.array(exact.distance_matrix_fast(series, compact=True, parallel=False, **band))
    return pairs, np.array([exact.distance_fast(series[a], series[b], **band) for a, b in pairs])


def _nearest_pairs(series: np.ndarray) -> np.ndarray:
    """Each region with its nearest by plain distance."""
    from sklearn.neighbors import NearestNeighbors

    nearest = NearestNeighbors(n_neighbors=CANDIDATES).fit(series).kneighbors(return_distance=False)
    pairs = np.column_stack([np.repeat(np.arange(len(series)), CANDIDATES), nearest.ravel()])
    return np.unique(np.sort(pairs), axis=0)


def line(
    nodes: int, edges: np.ndarray, weights: np.ndarray, size: int, samples: int, seed: int
) -> np.ndarray:
    """Second-order LINE on an undirected graph, as skip-gram over edges drawn by weight.

    A node that is never drawn gets zeros.
    """
    from gensim.models import Word2Vec

    vectors = np.zeros((nodes, size), np.float32)
    sentences = [[str(a), str(b)] for a, b in edges.tolist()]
    draws = np.random.default_rng(seed).choice(len(edges), samples, p=weights / weights.sum())
    options = {"sg": 1, "window": 1, "negative": 5, "sample": 0, "min_count": 1, "epochs": 1, "workers": 1}
    learnt = Word2Vec([sentences[draw] for draw in draws.tolist()], vector_size=size, seed=seed, **options).wv
    vectors[[int(node) for node in learnt.index_to_key]] = learnt.get_normed_vectors()
    return vectors
