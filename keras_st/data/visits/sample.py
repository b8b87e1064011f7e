"""A synthetic city's check-ins, for trying things out. No real person is in it."""

import numpy as np
import pandas as pd

from keras_st.data.report import Report
from keras_st.data.visits.filters import Filters
from keras_st.data.visits.visits import Visits

START = pd.Timestamp("2024-03-04")
CENTRE = (40.75, -73.98)
CATEGORIES = ("Home", "Office", "Cafe", "Restaurant", "Gym", "Bar", "Park", "Shop")
# The hour of each stop, its category, and the chance that it is made.
WORKDAY = (
    (7, "Home", 0.8), (8, "Cafe", 0.5), (9, "Office", 0.95), (12.5, "Restaurant", 0.7), (14, "Office", 0.6),
    (18, "Gym", 0.3), (20, "Bar", 0.25), (22, "Home", 0.9),
)  # fmt: skip
DAY_OFF = (
    (9, "Home", 0.8), (11, "Cafe", 0.5), (13, "Park", 0.6), (16, "Shop", 0.6), (19, "Restaurant", 0.5),
    (21, "Bar", 0.4), (22.5, "Home", 0.9),
)  # fmt: skip
HABITS = (0.65, 0.2, 0.1, 0.05)


def sample_visits(users: int = 60, days: int = 28, places: int = 160, seed: int = 0) -> Visits:
    """Synthetic people who keep a home and an office, and favour the other places near one of the two."""
    rng = np.random.default_rng(seed)
    points = rng.normal(CENTRE, 0.02, (places, 2))
    kinds = np.resize(CATEGORIES, places)
    pieces = []
    for user in range(users):
        home, office = (rng.choice(np.flatnonzero(kinds == kind)) for kind in ("Home", "Office"))
        for routine, anchor, off in ((WORKDAY, office, False), (DAY_OFF, home, True)):
            dates = np.flatnonzero((np.arange(days) % 7 >= 5) == off)
            nearest = np.argsort(np.linalg.norm(points - points[anchor], axis=1))
            for hour, kind, chance in routine:
                made = dates[rng.random(len(dates)) < chance]
                options = {"Home": [home], "Office": [office]}.get(kind, nearest[kinds[nearest] == kind])
                place = np.take(options, rng.choice(len(HABITS), len(made), p=HABITS), mode="clip")
                minutes = (made * 24 + hour) * 60 + rng.integers(-25, 25, len(made))
                pieces.append(np.stack([np.full(len(made), user), minutes, place]).astype(int))
    person, minutes, place = np.concatenate(pieces, axis=1)
    frame = pd.DataFrame(
        {
            "user": [f"user-{number:03d}" for number in person],
            "time": START + pd.to_timedelta(minutes, unit="min"),
            "place": [f"{kinds[number].lower()}-{number:03d}" for number in place],
            "lat": points[place, 0],
            "lon": points[place, 1],
            "category": kinds[place],
        }
    )
    ordered, dropped = Filters(sessions="day").apply(frame)
    return Visits(ordered, report=Report(len(frame), dropped, notes=("Synthetic data.",)))
