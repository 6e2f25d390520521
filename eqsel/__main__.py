"""`python -m eqsel`."""

import sys

from .cli import main

sys.exit(main())
