"""The one fit routine. `recipe` and `run` need no Keras; the other modules do."""
