"""The names that trip files give their columns."""

import re

from keras_st.data.tables import LAT, LON, TIME, Role

WHEN = "(date)?time(stamp)?(ms)?|at|ts|dt|on"
PLACE = (
    "(station(complex)?|emplacement|estacion|location|zone|region|area|dock|kiosk|stop|cell|hub|taz|hex|h3)"
)
KEY = "(id|code|number|no|index|pk)"
TRIPS = "(trip|ride|pickup|order|request|rental|departure|booking)s?"


def _end_roles(words: str, letters: str, foreign: str) -> dict[str, list[str]]:
    """Patterns for one end of a trip. `words` are clear anywhere in a name; `letters` only at its front."""
    end = f"(tpep|lpep|trip|ride|rental)?({words}|{letters}|{foreign})"

    def coordinate(name: str) -> list[str]:
        return [f"{end}({PLACE}|centroid|point|position)?({name})|({name}){end}", f".*({words}).*({name})"]

    return {
        "time": [
            f"local{end}({WHEN})|{end}({WHEN})local",
            f"{end}(hour)?({WHEN}|일시|时间)|({WHEN}){end}",
            f".*({words})({WHEN})(utc)?",
            f"{end}(date|day)|fecha{end}",
            f"{end}(hour)?",
        ],
        "name": [f"{end}{PLACE}name", f"{end}{PLACE}"],
        "lat": coordinate(LAT),
        "lon": coordinate(LON),
        "region": [
            f"{end}({PLACE}{KEY}|대여소id)|{KEY}?{PLACE}{KEY}?{end}|.*({words}){PLACE}{KEY}|{KEY}{end}{PLACE}"
            f"|ciclo{PLACE}{end}(id)?",
            f"{end}({PLACE}|communityarea|censustract|geohash|대여소번호)",
            f"{end}({PLACE}name|id)",
        ],
    }


_START = _end_roles(
    "pickup|start|started|starting|origin|departure|checkout",
    "pu|from|begin|source|o",
    "unplug|retiro|origen|대여|开始|上车",
)
_END = _end_roles(
    "dropoff|localend|rentalend|ended|ending|destination|arrival|return",
    "end|stop|do|to|dest|finish|d",
    "plug|arribo|destino|반납|结束|下车",
)

ROLES = {
    "time": Role(
        "time",
        *_START["time"][:3],
        f"local({TIME})|({TIME})local",
        f"({TIME})(utc)?|utc({TIME})",
        f"(request|order|booking|created|event)(ed)?({WHEN})",
        *_START["time"][3:],
        "date|day|dteday|ds|datum|fecha",
        "hour|(time|hour)?(period|bucket|slot|bin|interval|window)(start)?",
        required=True,
    ),
    "lat": Role("lat", *_START["lat"], f"{PLACE}?({LAT})"),
    "lon": Role("lon", *_START["lon"], f"{PLACE}?({LON})"),
    "region": Role("id", *_START["region"], f"({PLACE}|entity){KEY}", f"{PLACE}|geohash", f"{PLACE}name"),
    "end_time": Role("time", *_END["time"]),
    "end_lat": Role("lat", *_END["lat"]),
    "end_lon": Role("lon", *_END["lon"]),
    "end_region": Role("id", *_END["region"]),
    "row": Role("id", "rowid|gridrow"),
    "col": Role("id", "col(umn)?id|gridcol(umn)?"),
    "count": Role(
        "count",
        f"(n|num|numberof|total|count)?{TRIPS}(count|cnt)|(n|num|numberof|total|count){TRIPS}",
        "counts?|cnt|countstar|demand|(trip|ride|pickup|order|request|rental|departure|booking)s",
        "n",
    ),
    "end_count": Role("count", "(n|num|total)?(dropoffs|arrivals|dropoffs?count)"),
    "user": Role("id"),
    "trip_id": Role("id", "tripid", "rideid", ".*rentalid", "orderid", "bookingid", "requestid", "uniquekey"),
}

# Read only to find the id of a station that another column has by name.
NAME_ROLES = {
    f"{end}region_name": Role("text", *names["name"]) for end, names in (("", _START), ("end_", _END))
}

# These names mean counts and their series only where the times are regular.
LIKELY_COUNT = Role(
    "count",
    "y|target(value)?|.*ridership|(total|daily|hourly)?(boardings|entries|pedestrians)",
    "(traffic)?(volume|flow)|(hourly|daily|total|rentedbike|bike|cycle|vehicle|pedestrian)counts?",
)
# A trip may have these too.
POSSIBLE_COUNT = Role("count", "(total|daily|hourly)?(riders|passengers|visitors)|anzahl", "values?|total")
SERIES = Role(
    "id",
    "(unique|item|series|timeseries)id",
    f"(sensor|counter|detector|site|series|item|route|line){KEY}",
    "(sensor|counter|detector|site|series|item)(name)?",
)

_CALENDAR = (
    "year|yr|month|mnth|week|weekofyear|day|dayof(week|month|year)|dow|hour((of)?day)?|hr|minute|season|quarter"
    "|(is)?(weekday|weekend|holiday|workingday)"
)
_WEATHER = (
    "weather.*|a?temp(erature)?[cf]?|hum(idity)?|wind(speed)?|rain(fall)?|snow(fall)?|precip(itation)?|prcp"
)
COVARIATE = re.compile(
    f"{_CALENDAR}|{_WEATHER}|.*(temperature|precipitation|humidity|(high|low|min|max|mean)temp[cf]?$).*"
    f"|id|index|instant|unnamed\\d*"
)
NO_COUNT = re.compile(
    f"{COVARIATE.pattern}|[xy]|age|.*({KEY}|type|year|zip)|(is|has)(member|[a-z]+ed)"
    "|.*(duration|seconds|minutes|time|distance|miles|km|fare|price|amount|tips?|tolls?|speed|capacity).*"
)

REGION_ROLES = {
    "region_id": Role("id", f"{PLACE}{KEY}|대여소id", "id|geoid", f"{PLACE}|{KEY}", f"{PLACE}?name"),
    "region_lat": Role("lat", f"({PLACE}|centroid)?({LAT})"),
    "region_lon": Role("lon", f"({PLACE}|centroid)?({LON})"),
    "region_geometry": Role("other", "(the)?geom(etry)?|wkt|(multi)?polygon"),
}
