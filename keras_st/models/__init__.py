"""One functional builder per paper. Builders compose layers; they neither read nor train."""

import keras_st.backend  # noqa: F401
