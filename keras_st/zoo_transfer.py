RECENT_MAPS = {
    "history": 6,
    "run": 1,
    "batch_size": 8,
    "epochs": 6,
    "epoch_targets": 150_000,
    "learning_rate": 0.01,
}


def rows(Row):  # type: ignore[no-untyped-def]
    return {
        "stdaan": Row(
            "demand",
            "models.stdaan:stdaan",
            "Wang et al., IEEE TITS 2022",
            {
                "history": 4,
                "days": 7,
                "spread": 4,
                "hide": 0.005,
                "run": 1,
                "epochs": 10,
                "epoch_targets": 250_000,
                "learning_rate": 0.01,
                "weight_decay": 0.2,
            },
            published={
                "features": "minmax",
                "history": 3,
                "days": 0,
                "spread": 0,
                "hide": 0.0,
                "lstm_filters": (8, 16, 32),
                "conv_layers": 3,
                "conv_filters": 32,
                "tied": False,
                "key_side": 16,
                "gamma": 0.1,
                "target_weight": 1.0,
                "resemble": False,
                "batch_size": 8,
                "epochs": 50,
                "epoch_targets": 200_000,
                "patience": 5,
                "learning_rate": 0.001,
                "anneal": False,
                "weight_decay": 0.0,
                "clip_norm": None,
            },
            trainer="tasks.demand.transfer.joint:train_jointly",
        ),
        "convlstm": Row(
            "demand", "models.baselines.convlstm:convlstm", "Shi et al., NeurIPS 2015", RECENT_MAPS
        ),
        "regiontrans": Row(
            "demand",
            "models.baselines.regiontrans:regiontrans",
            "Wang et al., arXiv 1802.00386",
            RECENT_MAPS,
            trainer="tasks.demand.transfer.matching:train_matched",
        ),
        "metast": Row(
            "demand",
            "models.baselines.metast:metast",
            "Yao et al., WWW 2019",
            {"history": 8, "epochs": 10, "epoch_targets": 250_000, "learning_rate": 0.01},
            trainer="tasks.demand.transfer.meta:meta_train",
        ),
    }
