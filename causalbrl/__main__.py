"""`python -m causalbrl` is the `causalbrl` command."""

import sys

from causalbrl.cli import main

sys.exit(main())
