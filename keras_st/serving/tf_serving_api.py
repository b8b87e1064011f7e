"""TF Serving's REST routes, over a folder of SavedModels."""

import re
from collections.abc import Callable

from keras_st.serving.protocol import HTTPError, encode
from keras_st.serving.repository import Model

ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>\w+))?"
    r"(?P<action>|/metadata|:predict|:classify|:regress)"
)


def route(models: dict[str, Model], method: str, path: str) -> bytes | Callable[[bytes], bytes]:
    """The reply to a GET; or for a prediction, the function from its body to its reply."""
    found = ROUTE.fullmatch(path)
    if method == "GET" and path.rstrip("/") == "/v1/models":
        raise HTTPError("Missing model name in request.")
    if not found or method != ("POST" if found["action"].startswith(":") else "GET"):
        raise HTTPError(f"Malformed request: {method} {path}")
    name, action = found["name"], found["action"]
    version, model = int(found["version"]) if found["version"] else None, models.get(name, Model())
    if not action:
        if not (statuses := [each for number, each in model.statuses().items() if version in (None, number)]):
            which = "any versions" if version is None else f"version {version}"
            raise HTTPError(f"Could not find {which} of model {name}", 404)
        return encode({"model_version_status": statuses})
    if found["label"]:
        raise HTTPError(f"Unrecognized servable version label: {found['label']}")
    if not (servable := model.servable) or version not in (None, servable.version):
        wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
        raise HTTPError(f"Servable not found for request: {wanted}", 404)
    if action == "/metadata":
        spec = {"name": name, "signature_name": "", "version": str(servable.version)}
        return encode(
            {"model_spec": spec, "metadata": {"signature_def": {"signature_def": servable.metadata}}}
        )
    if action != ":predict":
        raise HTTPError(f"This server does not answer {action}. Use :predict.", 501)
    return servable.predict
