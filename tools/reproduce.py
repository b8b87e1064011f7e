"""A paper's tables and studies, on public data."""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pandas as pd
from accuracy_transfer import OPENING, hourly
from common import data_folder, demand_set
from visit_sets import visit_set

import keras_st as kst
from keras_st import zoo

QUICK = {"epochs": 1, "epoch_targets": 2_000}
SAMPLE_SINCE = "2024-03-16"
DAY = pd.Timedelta(days=1)
# The steps of its test file that STDN's code spends on history, and does not score.
STDN_HISTORY = 483


@dataclass
class Paper:
    """The data, the metrics and the tables.

    Attributes:
        tables: By name, the rows: `model`, options of `fit`, and perhaps `data` and `since` of their own.
        groups: For the tables that split the targets, the group of each row of an evaluation's frame.
        scoring: Arguments of `evaluate`.
        only: A query for the rows of that frame that count, if not all do.
        fitted: The rows fitted so far, each with its runs.
    """

    data: object
    since: object
    metrics: list[str]
    tables: dict[str, dict[str, dict]]
    groups: dict[str, Callable] = field(default_factory=dict)
    scoring: dict = field(default_factory=dict)
    only: str = ""
    fitted: list = field(default_factory=list)


def models(*names):
    return {name: {"model": name} for name in names}


def variants(base, changes):
    return {label: base | change for label, change in changes.items()}


def sweep(base, option, values):
    return {f"{option}={value}": base | {option: value} for value in values}


def dmvst(quick):
    demand, since = (kst.datasets.sample_demand(14, (4, 4)), SAMPLE_SINCE) if quick else demand_set("uber")
    full = {"model": "dmvst"}
    views = {
        "temporal": {"spatial": None, "semantic": False},
        "+semantic": {"spatial": None},
        "+neighbour": {"spatial": "neighbours", "semantic": False},
        "+LCNN": {"semantic": False},
        "dmvst": {},
    }
    # A patch for each region is far slower than one pass over the map, so these train on a sample.
    patched = full | {"regions_per_example": 1, "run": 8, "batch_size": 16, "epoch_targets": 32_000}
    patches = {
        f"patch {size}, {depth} layers": {"patch_size": size, "conv_layers": depth}
        for size, depth in product((5, 7, 9, 11, 13), (3, 4, 5))
    }
    tables = {
        "baselines": models("ha", "arima", "ols", "ridge", "lasso", "mlp", "xgboost", "stresnet", "dmvst"),
        "ablations": variants(full, views),
        "weekdays": models("ha", "xgboost") | {"temporal": full | views["temporal"], "dmvst": full},
        "history": sweep(full, "history", (2, 4, 6, 8, 10, 12)),
        "patches": variants(patched, patches),
    }
    groups = {"weekdays": lambda frame: frame["time"].dt.strftime("%u %a")}
    return Paper(demand, since, ["mape", "rmse"], tables, groups, only="actual >= 10")


def stdaan(quick):
    if quick:
        old, new = (kst.datasets.sample_demand(14, (4, 4), seed) for seed in (0, 1))
        since = pd.Timestamp(SAMPLE_SINCE)
    else:
        old, new, since = hourly("nyc_taxi"), hourly("nyc_bike"), OPENING + 3 * DAY
    source = old.until(since)
    full, networks = {"model": "stdaan", "source": source}, models("convlstm", "dcrnn", "deepst", "stresnet")
    tuned = {f"{name}, fine-tuned": row | {"source": source} for name, row in networks.items()}
    transfers = {name: full | {"model": name} for name in ("regiontrans", "metast", "stdaan")}
    removed = {
        "nonAtt": {"attention": False},
        "nonExt": {"external": False},
        "no MMD": {"gamma": 0},
        "no source": {"source": None},
    }
    tables = {
        "baselines": models("last", "arima") | networks | tuned | transfers,
        "ablations": variants(full, {"stdaan": {}} | removed),
        "source_days": {
            f"days={n}": full | {"source": source.since(since - n * DAY)} for n in (10, 20, 40, 80)
        },
        "target_days": {f"days={n}": full | {"data": new.since(since - n * DAY)} for n in (1, 3, 7, 14)},
        "lstm_depth": sweep(full, "lstm_filters", [(8,) * depth for depth in (1, 2, 3, 4)]),
        "conv_depth": sweep(full, "conv_layers", (1, 2, 3, 4)),
        "gamma": sweep(full, "gamma", (0, 0.001, 0.01, 0.1, 0.3)),
        "rush_hour": {name: transfers[name] for name in ("regiontrans", "stdaan")},
    }
    hours = dict.fromkeys((7, 8, 9, 17, 18, 19), "rush hour") | dict.fromkeys(range(6), "night")
    groups = {"rush_hour": lambda frame: frame["time"].dt.hour.map(hours)}
    return Paper(new.since(since - 3 * DAY), since, ["rmse", "mae"], tables, groups)


def stdn_grid(name):
    with np.load(data_folder() / f"grid/stdn_nyc_{name}_last20d.npz") as file:
        return kst.Demand.from_array(file["values"], str(file["start"]), channels=file["channels"].tolist())


def stdn(quick):
    """The benchmark's own targets, but fitted on the 10 days before them and not on its 40."""
    grids = {
        name: kst.datasets.sample_demand(14, (4, 4)) if quick else stdn_grid(name)
        for name in ("taxi", "bike")
    }
    rows = models("ha", "last", "stdn", "dmvst") | {
        # fastdtw takes five minutes on these 200 cells.
        "dmvst, paper": {"model": "dmvst", "preset": "paper", "dtw": "exact"},
        "anycity, as shipped": {"model": "anycity", "epochs": 0},
        "anycity": {"model": "anycity"},
    }
    tables = {
        name: variants({"data": demand, "since": demand.times[STDN_HISTORY]}, rows)
        for name, demand in grids.items()
    }
    return Paper(grids["taxi"], None, ["rmse", "mape"], tables, only="actual > 10 and channel == 'pickups'")


def _visits(name, quick):
    if quick:
        return kst.datasets.sample_visits(users=20, days=14), SAMPLE_SINCE, {}
    visits, _, since, targets = visit_set(name)
    return visits, since, {"targets": targets}


def deepmove(quick):
    visits, since, scoring = _visits("nyc", quick)
    sequential, pointer = ({"model": "deepmove", "preset": preset} for preset in ("paper", "default"))
    embedding, long = sequential | {"generator": "embedding"}, {"model": "rnn", "long": True}
    users = {
        f"{name}, user_dim={size}": row | {"user_dim": size}
        for (name, row), size in product({"rnn": long, "deepmove": embedding}.items(), (0, 16))
    }
    tables = {
        "baselines": models("repeat_last", "markov", "user_markov", "pmm", "rnn")
        | {"rnn, long": long, "deepmove": {"model": "deepmove"}},
        "generators": {"embedding": embedding, "pointer": pointer, "sequential": sequential},
        "sampling": sweep(embedding, "sampling", ("max", "average", None)),
        "user_embedding": users,
        "user_groups": models("user_markov", "rnn", "deepmove"),
    }
    earlier = visits.until(since).frame.groupby("user")["place"]
    variety = pd.qcut(earlier.nunique() / earlier.size(), 3, ["regular", "between", "exploring"])
    groups = {"user_groups": lambda frame: frame["user"].map(variety)}
    return Paper(visits, since, ["acc@1", "acc@10", "mrr"], tables, groups, scoring)


def ctle(quick):
    visits, since, scoring = _visits("hangzhou", quick)
    pairs = product(("rnn", "erpp", "stlstm"), ("end_to_end", "skipgram", "cbow", "ctle"))
    published = {"model": "rnn", "embedding": "ctle", "encoder": "paper", "embedding_dim": 128}
    ablations = {
        "neither": {"encoding": "position", "masked_hour": False},
        "+temporal encoding": {"masked_hour": False},
        "+masked hour": {"encoding": "position"},
        "both": {},
    }
    tables = {
        "baselines": models("markov", "user_markov", "ctle"),
        "embeddings": {
            f"{name}, {kind}": published | {"model": name, "embedding": kind} for name, kind in pairs
        },
        "ablations": variants(published, ablations),
    }
    return Paper(visits, since, ["acc@1", "macro_recall", "macro_f1", "mrr"], tables, scoring=scoring)


def dueta(quick):
    if quick:
        routes, since = kst.datasets.sample_routes(days=3, trips_per_day=300), "2024-03-06"
    else:
        files = (data_folder() / f"roads/sf_taxi/{name}.parquet" for name in ("traversals", "links", "trips"))
        traversals, links, trips = files
        routes, since = kst.read_routes(traversals, links, trips=trips), "2008-06-05"
    removed = {
        "dueta": {},
        "not route-aware": {"route_aware": False},
        "no high-order neighbours": {"high_order": 0},
        "no graph": {"graph": False},
    }
    ablations = variants({"model": "dueta"}, removed)
    tables = {
        "baselines": models("avg", "eta_trees", "deeptravel", "constgat", "dueta"),
        "ablations": ablations,
        "congestion": {name: ablations[name] for name in ("dueta", "no high-order neighbours")},
    }
    groups = {"congestion": lambda frame: frame["congested"].map({True: "congested", False: "free-flowing"})}
    return Paper(routes, since, ["mae", "rmse", "mape"], tables, groups)


PAPERS = {paper.__name__: paper for paper in (dmvst, stdaan, stdn, deepmove, ctle, dueta)}


def with_preset(row, preset):
    """A row that names its own preset keeps it, and a model that lacks this one has its default."""
    return {"preset": preset} | row if preset in zoo.find(row["model"]).presets else row


def fits(paper, row, seeds):
    """Each seed's evaluation and its fit's CPU seconds. A row that several tables hold is fitted once."""
    for other, known in paper.fitted:
        if other.keys() == row.keys() and all(
            other[key] is row[key] or other[key] == row[key] for key in row
        ):
            return known
    options, runs = dict(row), []
    name, data = options.pop("model"), options.pop("data", paper.data)
    since = options.pop("since", paper.since)
    for seed in range(seeds):
        start = time.process_time()
        predictor = kst.fit(name, data.until(since), seed=seed, verbose=0, **options)
        seconds = time.process_time() - start
        result = predictor.evaluate(data, since, **paper.scoring)
        runs.append(
            (replace(result, frame=result.frame.query(paper.only)) if paper.only else result, seconds)
        )
    paper.fitted.append((row, runs))
    return runs


def score(paper, table, row, seeds):
    """One row's metrics over all targets or, in a table of groups, its first metric in each."""
    try:
        runs, first = fits(paper, row, seeds), paper.metrics[0]
    except kst.InputError as error:
        return pd.Series({"error": str(error)})
    if table in paper.groups:
        grouped = (replace(each, frame=each.frame.assign(group=paper.groups[table])) for each, _ in runs)
        scores = pd.DataFrame([result.by("group")[first].rename_axis(None) for result in grouped])
        return scores.mean().add_prefix(f"{first}: ")
    scores = pd.DataFrame([result.metrics | {"cpu_seconds": seconds} for result, seconds in runs])
    spread = {f"{first}_std": scores[first].std()} if seeds > 1 else {}
    return pd.Series({**scores[[*paper.metrics, "cpu_seconds"]].mean(), **spread})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=PAPERS)
    parser.add_argument("tables", nargs="*", help="by default, all of the paper's")
    parser.add_argument(
        "--preset", choices=("default", "paper"), default="default", help="for every model that has it"
    )
    parser.add_argument("--rows", nargs="+", help="only the rows with these labels")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument(
        "--quick",
        action="store_true",
        help="each table's first and last row, for one epoch, on synthetic data",
    )
    arguments = parser.parse_args()
    paper, failed = PAPERS[arguments.paper](arguments.quick), False
    if unknown := set(arguments.tables) - paper.tables.keys():
        parser.error(f"No table {min(unknown)!r}. Choose from: {', '.join(paper.tables)}.")
    tables = {name: paper.tables[name] for name in arguments.tables or paper.tables}
    labels = dict.fromkeys(label for rows in tables.values() for label in rows)
    if unknown := set(arguments.rows or ()) - labels.keys():
        parser.error(f"No row {min(unknown)!r}. Choose from: {'; '.join(labels)}.")
    if arguments.quick:
        print("Synthetic data and one epoch: this shows that the tables run, and measures nothing.")
    for table, every_row in tables.items():
        chosen = [label for label in every_row if label in (arguments.rows or labels)]
        rows = {label: with_preset(every_row[label], arguments.preset) for label in chosen}
        if not rows:
            continue
        if arguments.quick:
            rows = {label: rows[label] | QUICK for label in (chosen[0], chosen[-1])}
        scores = pd.DataFrame(
            [score(paper, table, row, arguments.seeds) for row in rows.values()], list(rows)
        )
        print(f"\n{table}\n{scores.round(4).to_string()}", flush=True)
        failed |= "error" in scores
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
