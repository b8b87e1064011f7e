"""Time and peak memory to build DuETA's graph and tables on a synthetic city of a million links."""

import resource
import time

import keras_st as kst
from keras_st.data.routes.sample import sample_routes

if __name__ == "__main__":
    routes = sample_routes(days=4, trips_per_day=40_000, size=501)
    print(routes)
    start = time.process_time()
    model = kst.build("dueta", data=routes)
    print(
        f"graph, tables and model of {model.count_params():,} values: {time.process_time() - start:.0f} CPU s"
    )
    print(f"peak memory, data included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
