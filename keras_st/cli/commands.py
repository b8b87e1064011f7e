"""One function per command. Tables go to standard output, and everything else to standard error."""

import inspect as introspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import keras_st as kst
from keras_st import zoo
from keras_st.cli.outputs import check_outputs
from keras_st.cli.parser import AHEAD, READING, literal
from keras_st.data.tables import write_table
from keras_st.errors import InputError, check_choice, check_number
from keras_st.tasks.task import find_task

PRETRAINED = "anycity"
NAIVE = {"demand": "the time-of-week mean", "next_place": "counting visits", "travel_time": "mean link times"}


def run(command: str, **arguments: Any) -> None:
    if command in ("fit", "tune"):
        arguments.setdefault("out", f"{arguments['model']}.kst")
    if command != "demo":
        check_outputs(command, arguments)
    globals()[command](**arguments)


def demo(out: str = "demo", **options: Any) -> None:
    from keras_st.data.demand.sample import START, sample_trips

    write_table(sample_trips(), trips := Path(out, "synthetic_trips.csv"))
    _say(f"Wrote four weeks of a synthetic city to {trips}. Its last four days are held out for scoring.")
    demand = _read("demand", [trips], {})
    train = demand.until(since := START + pd.Timedelta(days=24))
    predictors = [kst.pretrained(), dmvst := kst.fit("dmvst", train, **options), kst.fit("ha", train)]
    dmvst.save(Path(out, "dmvst.kst"))
    backtest = {"since": since, "horizon": "24h", "every": "6h"}
    _show(pd.DataFrame({each.card.name: each.evaluate(demand, **backtest).metrics for each in predictors}).T)
    _say("Whole days ahead: anycity with no fit, dmvst, and the time-of-week mean.")
    tomorrow = kst.forecast(demand, "24h", level=90)
    for name in ("forecast.csv", "map.html"):
        _write(tomorrow, demand, Path(out, name))
    _say(f"Open tomorrow's map: {Path(out, 'map.html').resolve().as_uri()}")


def models() -> None:
    table = kst.list_models()
    print(table.assign(presets=table["presets"].str.join(", ")).to_string(index=False))


def inspect(data: list[str], **options: Any) -> None:
    from keras_st.data.inspect import inspect_file

    print(inspect_file(_source(data), **_reader_options(options), **options))


def forecast(data: list[str], horizon: Any = "24h", **options: Any) -> None:
    predict(PRETRAINED, data, horizon=horizon, **options)


def fit(
    model: str, data: list[Any], out: Any, until: Any = None, forecast: Any = None, **options: Any
) -> None:
    task = zoo.find(model).task
    reading = _reader_options(options)
    asking = {name: options.pop(name) for name in (*AHEAD, "weather") if name in options}
    if forecast and task == "travel_time":
        raise InputError(
            "A travel-time model needs routes to time. Use 'keras-st predict --requests' after the fit."
        )
    records = _read(task, data, reading)
    if "source" in options:
        shared = {name: value for name, value in reading.items() if name in ("step", "cell_size")}
        options["source"] = _read(task, [options["source"]], shared)
    train = records if until is None else records.until(until)
    predictor = kst.fit(model, train, **_model_options(options))
    predictor.save(out)
    _say(f"Saved {out}")
    if len(train) < len(records):
        naive = kst.fit(find_task(task).baseline, train, verbose=0)
        _show(
            pd.DataFrame(
                {each.card.name: each.evaluate(records, until).metrics for each in (predictor, naive)}
            ).T
        )
        _say(f"Scored from {until} on, beside the naive baseline: {NAIVE[task]}.")
    if forecast:
        _write(_call(predictor.predict, records, **asking), records, forecast)
        _say(f"Saved {forecast}")


def tune(model: str, data: list[str], out: str, space: Any = (), **options: Any) -> None:
    records = _read(zoo.find(model).task, data, _reader_options(options))
    searched = {name: literal(values) for name, values in space} or None
    (best := kst.tune(model, records, space=searched, **_model_options(options))).save(out)
    print(best.trials.to_string())
    _say(f"Saved {out}")


def update(saved: str, data: list[str], out: str, **options: Any) -> None:
    predictor, records = _open(saved, data, options)
    predictor.update(records, **options).save(out)
    _say(f"Saved {out}")


def predict(saved: str, recent: Any = (), out: str | None = None, **options: Any) -> None:
    predictor, records = _open(saved, recent, options)
    if predictor.card.name == PRETRAINED and not options.keys() & {"groups", "window", "net"}:
        # One call does not repay tracing a graph.
        predictor.estimator.eager = True
    _write(_call(predictor.predict, records, **options), records, out)


def matrix(saved: str, recent: Any = (), out: str | None = None, **options: Any) -> None:
    predictor, records = _open(saved, recent, options)
    write_table(_method(predictor, "matrix")(records, **options).reset_index(), out)


def similar(saved: str, out: str | None = None, **options: Any) -> None:
    write_table(_method(_load(saved), "similar")(**options), out)


def evaluate(saved: str, data: list[str], by: str = "", fail_above: Any = (), **options: Any) -> None:
    out, report = (options.pop(name, None) for name in ("out", "report"))
    limits = {name: literal(value) for name, value in fail_above}
    for name, limit in limits.items():
        check_number(f"--fail-above {name}", limit)
    predictor, records = _open(saved, data, options)
    result = _call(predictor.evaluate, records, **options)
    _show(result.by(by.split(",")) if by else pd.DataFrame(result.metrics, [predictor.card.name]))
    if out:
        write_table(result.frame, out)
    if report:
        result.report(report)
    for name, limit in limits.items():
        check_choice("metric", name, result.metrics)
        if not abs(result.metrics[name]) <= limit:
            sys.exit(f"keras-st: {name} is {result.metrics[name]:.4g}, past the limit of {limit:g}.")


def compare(models: str, data: list[str], out: str | None = None, **options: Any) -> None:
    names = [name.strip() for name in models.split(",")]
    records = _read(zoo.find(names[0]).task, data, _reader_options(options))
    _show(table := kst.compare(names, records, **_model_options(options)))
    if out:
        write_table(table.reset_index(), out)


def export(saved: str, folder: str) -> None:
    print(_load(saved).export(folder))


def serve(served: list[str], data: list[str] | None = None, **options: Any) -> None:
    from keras_st.serving import server

    names = [Path(path).stem for path in served if Path(path).is_file()]
    by_model: dict[str, list[str]] = {}
    for item in data or ():
        name, _, path = item.partition("=")
        sources = {name: path} if path and name in names else dict.fromkeys(names, item)
        for model, source in sources.items():
            by_model.setdefault(model, []).append(source)
    server.serve(served, data=by_model or data, **_reader_options(options), **options)


def _method(predictor: Any, name: str) -> Callable[..., Any]:
    if not hasattr(predictor, name):
        raise InputError(f"{predictor.card.name!r} is a {predictor.card.task} model, and has no {name}.")
    return getattr(predictor, name)


def _load(saved: str) -> Any:
    return kst.pretrained() if saved == PRETRAINED else kst.load(saved)


def _write(rows: pd.DataFrame, records: Any, out: Any) -> None:
    if not out:
        write_table(rows, None)
    elif isinstance(records, kst.Demand):
        kst.write_forecast(rows, records, out)
    else:
        from keras_st.plots.forecast import MAP_SUFFIXES

        if Path(out).suffix.lower() in MAP_SUFFIXES:
            raise InputError(f"Only a demand forecast has a map. End the name {out} in .csv or .parquet.")
        write_table(rows, out)


def _open(saved: str, data: list[str], options: dict[str, Any]) -> tuple[Any, Any]:
    """A saved predictor, and the data read as its own was, unless other regions are named."""
    predictor, reading = _load(saved), _reader_options(options)
    if not data:
        if predictor.card.task != "travel_time" or reading:
            raise InputError("Give the data's files after the predictor's.")
        return predictor, None
    if saved != PRETRAINED and not reading.keys() & {"regions", "bounds", "shape", "cell_size"}:
        reading["like"] = predictor
    return predictor, _read(predictor.card.task, data, reading)


def _read(task: str, data: list[Any], reading: dict[str, Any]) -> Any:
    records = _call(find_task(task).reader, _source(data), **reading)
    _say(f"{records}\n{records.report}")
    return records


def _source(data: list[Any]) -> Any:
    return data[0] if len(data) == 1 else data


def _reader_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take the reader's arguments out of `options`, whose `weather` is then the forecast."""
    reading = {name: options.pop(name) for flag in READING if (name := flag.replace("-", "_")) in options}
    if "weather_forecast" in options:
        options["weather"] = options.pop("weather_forecast")
    if "column" in reading:
        reading["columns"] = {role: column or None for role, column in reading.pop("column")}
    return {name: literal(value) for name, value in reading.pop("read", ())} | reading


def _model_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: literal(value) for name, value in options.pop("set", ())} | options


def _call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Flags serve three tasks, so one that this task's function lacks, or needs, is the user's error."""
    try:
        introspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"For this model, {function.__name__} {error}. See --help.") from error
    return function(*arguments, **options)


def _show(table: pd.DataFrame) -> None:
    print(
        table.to_string(float_format=lambda value: f"{value:.0f}" if value.is_integer() else f"{value:.3f}")
    )


def _say(message: str) -> None:
    print(message, file=sys.stderr)
