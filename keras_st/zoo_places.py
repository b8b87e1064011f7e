COUNTING = {"max_history": 10_000}
POINTER = {
    "epochs": 10,
    "epoch_targets": 200_000,
    "batch_size": 32,
    "learning_rate": 0.006,
    "weight_decay": 0.05,
    "embedding_decay": 10.0,
    "refit": 0.2,
}
RECURRENT = {
    "max_history": 64,
    "run": 32,
    "batch_size": 16,
    "epochs": 15,
    "epoch_targets": 200_000,
    "learning_rate": 0.04,
    "weight_decay": 0.3,
}
PRETRAINED = "tasks.next_place.pretraining:train"


def rows(Row):
    return {
        "deepmove": Row(
            "next_place",
            "models.deepmove:deepmove",
            "Feng et al., WWW 2018",
            POINTER,
            published={
                "generator": "sequential",
                "score": "tanh",
                "units": 256,
                "embedding_dim": 256,
                "max_history": 1024,
                "run": 512,
                "batch_size": 8,
                "epochs": 20,
                "patience": 2,
                "learning_rate": 0.001,
                "weight_decay": 0.01,
                "embedding_decay": None,
                "refit": 0.0,
            },
        ),
        "ctle": Row(
            "next_place",
            "models.ctle:ctle",
            "Lin et al., AAAI 2021",
            POINTER | {"masked": 0.2},
            published={
                "embedding_dim": 128,
                "depth": 4,
                "heads": 8,
                "feed_forward": 512,
                "encoding": "temporal",
                "reach": None,
                "fine_tune": True,
                "max_history": 64,
                "run": 32,
                "batch_size": 16,
                "epochs": 5,
                "pretrain": 1.0,
                "learning_rate": 0.0001,
                "anneal": False,
                "weight_decay": 0.0,
                "embedding_decay": None,
                "refit": 0.0,
            },
            trainer=PRETRAINED,
        ),
        "rnn": Row(
            "next_place", "models.baselines.recurrent:recurrent", default=RECURRENT, trainer=PRETRAINED
        ),
        "erpp": Row(
            "next_place",
            "models.baselines.recurrent:recurrent",
            "Du et al., KDD 2016",
            RECURRENT | {"cell": "lstm", "context": "clock"},
            trainer=PRETRAINED,
        ),
        "stlstm": Row(
            "next_place",
            "models.baselines.recurrent:recurrent",
            "Kong and Wu, IJCAI 2018",
            RECURRENT | {"cell": "lstm", "context": "gaps"},
            trainer=PRETRAINED,
        ),
        "repeat_last": Row("next_place", "tasks.next_place.estimators.counting:RepeatLast", default=COUNTING),
        "frequent": Row("next_place", "tasks.next_place.estimators.counting:Frequent", default=COUNTING),
        "markov": Row(
            "next_place", "tasks.next_place.estimators.counting:Markov", default={"max_history": 1}
        ),
        "user_markov": Row("next_place", "tasks.next_place.estimators.counting:UserMarkov", default=COUNTING),
        "pmm": Row("next_place", "tasks.next_place.estimators.pmm:PeriodicMixture", "Cho et al., KDD 2011"),
    }
