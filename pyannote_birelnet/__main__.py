import sys

from pyannote_birelnet.cli import main

sys.exit(main())
