import sys

from keras_st.cli import main

sys.exit(main())
