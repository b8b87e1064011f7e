"""Trips over a road network: their reader, the map matcher and a synthetic city."""
