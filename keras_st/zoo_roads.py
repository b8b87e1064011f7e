"""The travel-time rows of the zoo."""

from typing import Any

TRIPS = {"batch_size": 256, "epoch_targets": 3_000_000}
ROUTE_NETWORK = TRIPS | {
    "epochs": 8,
    "learning_rate": 0.005,
    "weight_decay": 0.01,
    "embedding_decay": 1.5,
    "refit": 0.25,
}


def rows(Row: Any) -> dict[str, Any]:
    return {
        "dueta": Row(
            "travel_time",
            "models.dueta:dueta",
            "Huang et al., CIKM 2022",
            ROUTE_NETWORK,
            published={
                "features": "published",
                "heads": 8,
                "node_units": 32,
                "hide": 0.0,
                "epochs": 20,
                "patience": 3,
                "learning_rate": 3e-5,
                "anneal": False,
                "weight_decay": 0.0,
                "embedding_decay": 0.0,
                "clip_norm": None,
                "refit": 0.0,
            },
        ),
        "deeptravel": Row(
            "travel_time",
            "models.baselines.deeptravel:deeptravel",
            "Zhang et al., IJCAI 2018",
            ROUTE_NETWORK | {"graph": False},
        ),
        "constgat": Row(
            "travel_time",
            "models.baselines.constgat:constgat",
            "Fang et al., KDD 2020",
            ROUTE_NETWORK | {"high_order": 0, "hide": 0.1},
        ),
        "eta_trees": Row(
            "travel_time",
            "tasks.travel_time.estimators.trees:EtaTrees",
            default=TRIPS | {"high_order": 0, "epoch_targets": 6_000_000, "refit": 1},
        ),
        "avg": Row(
            "travel_time",
            "tasks.travel_time.estimators.average:LinkAverage",
            default={"graph": False, "driver": False, "refit": 1},
        ),
    }
