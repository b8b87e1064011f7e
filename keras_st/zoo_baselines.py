"""The demand baselines' rows of the zoo."""

from typing import Any

ESTIMATORS = "tasks.demand.estimators"
SEASONAL = {"history": 8, "days": 7, "spread": 1, "typical": True, "hide": 0.005}
# What DMVST-Net's comparison gives every model: its context and its loss.
DMVST_CONTEXT = {"days": 0, "lead": 3, "typical": False, "hide": 0.0, "loss": "relative", "min_label": 10}
TABLE = SEASONAL | {"run": 8}
REGRESSION = TABLE | {"refit": 1}
TREES = TABLE | {"epochs": 400, "learning_rate": 0.08, "patience": 40, "refit": 0.2}
NETWORK = {"epochs": 10, "learning_rate": 0.004, "weight_decay": 0.1, "refit": 0.2, "hide": 0.005}
# These share no frames between targets, so a batch may as well hold unrelated times.
PLAIN = NETWORK | {"run": 1, "batch_size": 16}
THREE_VIEWS = PLAIN | {"history": 3, "days": 1, "weeks": 1}


def rows(Row: Any) -> dict[str, Any]:
    return {
        "auto": Row(
            "demand",
            f"{ESTIMATORS}.auto:Blend",
            default=SEASONAL | {"epochs": 15, "learning_rate": 0.004, "refit": 0.2},
        ),
        "arima": Row("demand", f"{ESTIMATORS}.arima:Arima", default={"history": 12, "refit": 1}),
        "ols": Row("demand", f"{ESTIMATORS}.linear:LeastSquares", "", REGRESSION, DMVST_CONTEXT),
        "ridge": Row("demand", f"{ESTIMATORS}.linear:Ridge", "", REGRESSION, DMVST_CONTEXT),
        "lasso": Row("demand", f"{ESTIMATORS}.linear:Lasso", "", REGRESSION, DMVST_CONTEXT),
        "lightgbm": Row("demand", f"{ESTIMATORS}.trees:LightGBM", "Ke et al., NeurIPS 2017", TREES),
        "xgboost": Row(
            "demand",
            f"{ESTIMATORS}.trees:XGBoost",
            "Chen and Guestrin, KDD 2016",
            TREES,
            published=DMVST_CONTEXT | {"epochs": 1_000, "learning_rate": 0.05, "refit": 0.0},
        ),
        "mlp": Row(
            "demand",
            "models.baselines.mlp:mlp",
            default=SEASONAL | NETWORK | {"weight_decay": 0.3},
            published=DMVST_CONTEXT
            | {"epochs": 100, "patience": 10, "learning_rate": 0.001, "anneal": False}
            | {"weight_decay": 0.0, "clip_norm": None, "refit": 0.0},
        ),
        "dcrnn": Row(
            "demand", "models.baselines.dcrnn:dcrnn", "Li et al., ICLR 2018", PLAIN | {"learning_rate": 0.01}
        ),
        "deepst": Row(
            "demand", "models.baselines.deepst:deepst", "Zhang et al., SIGSPATIAL 2016", THREE_VIEWS
        ),
        "stresnet": Row(
            "demand", "models.baselines.stresnet:stresnet", "Zhang et al., AAAI 2017", THREE_VIEWS
        ),
        "stid": Row(
            "demand", "models.baselines.stid:stid", "Shao et al., CIKM 2022", PLAIN | {"history": 12}
        ),
    }
