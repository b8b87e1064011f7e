"""A served model, used as its predictor is. Nothing here imports TensorFlow."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson
import pandas as pd
import urllib3

from keras_st.errors import InputError
from keras_st.inputs.batches import Arrays
from keras_st.serving.conventions import MAX_BATCH_ROWS, cause, fingerprint
from keras_st.tasks.predictor import Predictor, from_description

DTYPES = {
    "DT_FLOAT": np.float32,
    "DT_DOUBLE": np.float64,
    "DT_INT32": np.int32,
    "DT_INT64": np.int64,
    "DT_BOOL": bool,
    "DT_STRING": str,
}
JSON = {"Content-Type": "application/json"}
ATTEMPTS = 3


class _NotServed(InputError):
    """The server has no such model or version, or no longer has it."""


@dataclass(frozen=True)
class _Served:
    """A predictor with no estimator, its description's fingerprint, and its signatures' metadata."""

    predictor: Predictor
    fingerprint: str
    signatures: dict[str, Any]


class Client:
    """Asks TF Serving or `keras-st serve` for what the exported predictor would give.

    Each call uses one version throughout: the newest, or `version` if given. Threads may share a client.
    A request that the server refuses raises `InputError`; a server that fails, `ConnectionError`.

    Args:
        url: The server, such as `"http://localhost:8501"`.
        name: The model's name, which is its folder's.
        version: Use this version only.
        timeout: The seconds to wait for each reply.
    """

    def __init__(self, url: str, name: str, *, version: int | None = None, timeout: float = 60) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self.name, self.version = name, version
        # A prediction changes nothing, so one whose idle connection the server has closed can be sent again.
        retries = urllib3.Retry(1, allowed_methods=None, redirect=False)
        self._pool = urllib3.PoolManager(maxsize=32, timeout=timeout, retries=retries)
        self._served: _Served | None = None

    def predict(self, data: Any, *arguments: Any, **options: Any) -> pd.DataFrame:
        """What `predictor.predict` returns for the same arguments."""
        return self._on_one_version(lambda predictor: predictor.predict(data, *arguments, **options))

    @property
    def layout(self) -> Any:
        """A demand model's regions and step, for `read_demand(like=client)`."""
        return self._on_one_version(lambda predictor: predictor.layout)

    @property
    def reading(self) -> dict[str, Any]:
        """The options that a reader applies when it is given this client as `like=`."""
        return self._on_one_version(lambda predictor: predictor.reading)

    def usual_totals(self, minutes: np.ndarray) -> np.ndarray:
        """The city's routine, by which `read_demand(like=client)` finds outages."""
        return self._on_one_version(lambda predictor: predictor.usual_totals(minutes))

    def aligned(self, visits: Any) -> Any:
        """Stays from GPS at the model's places, for `read_visits(like=client)`."""
        return self._on_one_version(lambda predictor: predictor.aligned(visits))

    def __repr__(self) -> str:
        return f"Client({self.url!r}, {self.name!r})"

    def _on_one_version(self, use: Any) -> Any:
        """Starts over if the version is retired meanwhile, since the next may have other ids and lags."""
        for _ in range(ATTEMPTS - 1):
            try:
                return use(self._predictor())
            except _NotServed:
                continue
        return use(self._predictor())

    def _predictor(self) -> Predictor:
        path = f"/versions/{self._newest() if self.version is None else self.version}"
        served = self._served
        if not served or self._describe(path, served.fingerprint):
            signatures = self._call(f"{path}/metadata")["metadata"]["signature_def"]["signature_def"]
            if "describe" not in signatures:
                raise InputError(f"{self.name!r} at {self.url} is not a model that keras_st exported.")
            description = self._describe(path, "")
            served = self._served = _Served(
                from_description(description), fingerprint(description), signatures
            )
        return replace(served.predictor, server=partial(self._ask, path, served.signatures))

    def _newest(self) -> int:
        statuses = self._call("")["model_version_status"]
        if available := [int(status["version"]) for status in statuses if status["state"] == "AVAILABLE"]:
            return max(available)
        states = "; ".join(
            f"{one['version']} is {one['state']} {one['status']['error_message']}".strip() for one in statuses
        )
        raise ConnectionError(f"No version of {self.name!r} is available at {self.url}: {states}")

    def _describe(self, path: str, known: str) -> str:
        return self._call(f"{path}:predict", {"signature_name": "describe", "inputs": [known]})["outputs"][0]

    def _ask(self, path: str, signatures: dict[str, Any], request: Arrays, signature: str) -> Arrays:
        takes, gives = signatures[signature]["inputs"], signatures[signature]["outputs"]
        inputs = {name: _compact(request[name], DTYPES[info["dtype"]]) for name, info in takes.items()}
        parts = []
        for first in range(0, max(map(len, inputs.values())), MAX_BATCH_ROWS):
            rows = {name: array[first : first + MAX_BATCH_ROWS] for name, array in inputs.items()}
            reply = self._call(f"{path}:predict", {"signature_name": signature, "inputs": rows})["outputs"]
            parts.append(reply if len(gives) > 1 else dict.fromkeys(gives, reply))
        return {
            name: _joined([np.array(part[name], DTYPES[info["dtype"]]) for part in parts])
            for name, info in gives.items()
        }

    def _call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        address = f"{self.url}/v1/models/{quote(self.name, safe='')}{path}"
        # orjson writes arrays of numbers itself, and leaves those of text to `tolist`.
        content = orjson.dumps(body, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY) if body else None
        try:
            response = self._pool.request("POST" if body else "GET", address, content, headers=JSON)
            reply = response.json()
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(f"No answer from {self.url}: {getattr(error, 'reason', error)}") from error
        except ValueError as error:
            raise ConnectionError(
                f"{self.url} is not a model server: it answered {response.status}, not in JSON."
            ) from error
        if response.status == 200:
            return reply
        kind = {400: InputError, 404: _NotServed, 413: InputError}.get(response.status, ConnectionError)
        raise kind(f"{self.name!r} at {self.url}: {cause(str(reply.get('error', reply)))}")


def _compact(array: np.ndarray, dtype: Any) -> np.ndarray:
    """Whole counts go as integers, which take half as long to write and to parse."""
    is_whole = dtype is np.float32 and ((array == np.rint(array)) & (np.abs(array) < 2**24)).all()
    return array.astype(np.int32 if is_whole else dtype, "C")


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """A batching server makes each reply as wide as its batch's widest row, so the parts may differ."""
    shape = sum(map(len, parts)), *np.max([part.shape for part in parts], axis=0)[1:]
    whole, first = np.zeros(shape, np.result_type(*parts)), 0
    for part in parts:
        whole[first:][tuple(map(slice, part.shape))] = part
        first += len(part)
    return whole
