"""Trips counted per region and step."""
