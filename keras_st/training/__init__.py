"""The one fit routine. `recipe` needs no Keras; the other modules do."""
