"""The versions of saved predictors and exports, and the way from each released one to the next."""

import json
from importlib.resources import files
from typing import Any

from keras_st.errors import InputError
from keras_st.tasks.estimator import State

FORMAT_VERSION = 3

Fields = dict[str, Any]


def upgraded(fields: Fields, members: State) -> Fields:
    """A description in the current format. The file's other `members`, if any, are changed to match."""
    version = fields["format_version"]
    if version != FORMAT_VERSION and version not in MIGRATIONS:
        mend = "Upgrade keras_st" if version > FORMAT_VERSION else "Fit the model again"
        raise InputError(
            f"It has format {version}; this version reads {min(MIGRATIONS)} to {FORMAT_VERSION}. {mend}."
        )
    for older in range(version, FORMAT_VERSION):
        fields = MIGRATIONS[older](fields, members) | {"format_version": older + 1}
    return fields


def format_2_defaults(task: str) -> dict[str, dict[str, Fields]]:
    """Every option's value in format 2, by model and preset. A new option adds its value of then."""
    return json.loads(files(__package__).joinpath(task, "format_2_defaults.json").read_text())


def _from_2(fields: Fields, members: State) -> Fields:
    """Format 2 kept only the options that the user gave."""
    defaults, given, schema = format_2_defaults(fields["task"]), fields["options"], fields["schema"]
    # Of a registered model, the schema is all that tells the defaults of its day.
    task_options = schema.get("window", schema.get("history", {}))
    resolved = defaults.get(fields["name"], {}).get(fields["preset"], task_options) | given
    if fields["name"] == "auto":
        blended = [_member_from_2(member, fields, resolved, defaults) for member in resolved["members"]]
        members["options.json"] = json.dumps(blended).encode()
    if fields["task"] == "demand":
        from keras_st.tasks.demand.format_2 import upgraded_demand

        fields = upgraded_demand(fields, members)
    return fields | {"resolved": resolved}


def _member_from_2(member: Any, fields: Fields, blend: Fields, defaults: Fields) -> Fields:
    own = dict(member) if isinstance(member, dict) else {"model": member}
    usual, scaled = defaults["auto"]["default"], ("epochs", "learning_rate")
    given = {name: value for name, value in fields["options"].items() if name not in (*scaled, "members")}
    start = defaults.get(own.pop("model"), {}).get("default") or {name: usual[name] for name in scaled}
    options = start | given | own | fields["schema"]["window"]
    epochs, rate = (options[name] * blend[name] / usual[name] for name in scaled)
    return options | {"epochs": max(round(epochs), 1), "learning_rate": rate}


MIGRATIONS = {2: _from_2}
