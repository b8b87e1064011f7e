"""One folder a paper: its builder, presets, private layers and trainer. Presets need no Keras."""
