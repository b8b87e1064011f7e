"""Every demand model on the Uber grid, as a Markdown table.

python tools/compare_demand.py [--budget SECONDS] [--full] [MODEL ...]
"""

import argparse
import time

from common import demand_set

import keras_st as kst

CLASSICAL = ("ha", "last", "yesterday", "arima", "ols", "ridge", "lasso", "lightgbm", "xgboost")
# Measured CPU-seconds of an epoch, with its share of the refit. Epochs, unlike a stopwatch, repeat exactly.
EPOCH_SECONDS = {
    "mlp": 2.0,
    "stid": 1.7,
    "deepst": 1.2,
    "stresnet": 2.2,
    "stdn": 15.0,
    "dcrnn": 3.8,
    "convlstm": 1.5,
    "regiontrans": 2.0,
    "metast": 2.5,
    "stdaan": 5.0,
}
PATIENCE = 10
FULL = ("dmvst", "auto")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="only these")
    parser.add_argument("--budget", type=float, default=180, help="most CPU-seconds for each neural baseline")
    parser.add_argument("--full", action="store_true", help="add dmvst and auto, with their own recipes")
    arguments = parser.parse_args()
    demand, since = demand_set("uber")
    print("| Model | Epochs | RMSE | MAE | MAPE % | Skill | CPU s |\n|---|---|---|---|---|---|---|")
    # Loads Keras, so that no row pays for it.
    kst.build("mlp")
    for name in arguments.models or (*CLASSICAL, *EPOCH_SECONDS, *(FULL if arguments.full else ())):
        options = {}
        if name in EPOCH_SECONDS:
            options = {"epochs": max(round(arguments.budget / EPOCH_SECONDS[name]), 1), "patience": PATIENCE}
        start = time.process_time()
        row = kst.compare([name], demand, since, verbose=0, **options).loc[name]
        scores = row.get("error") or "{rmse:.3f} | {mae:.3f} | {mape:.1f} | {skill:.1%}".format(**row)
        spent = time.process_time() - start
        print(f"| `{name}` | {options.get('epochs', '')} | {scores} | {spent:.0f} |", flush=True)


if __name__ == "__main__":
    main()
