"""The size of the Earth, taken as a sphere."""

EARTH_KM = 6371.0
METRES_PER_DEGREE = 111_195.0
